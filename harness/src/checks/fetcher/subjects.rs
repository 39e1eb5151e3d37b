//! What the check judges: fetchers against the model, and dispatchers through the wrapper.

use dissent_core::fetch::{BasicEagerInstructions, BasicInstructionFetcher};
use dissent_core::interp::{run_match, run_threaded};

use super::{Breach, Fetchable, Trial};

/// A fetcher, or a dispatcher on a fetcher.
pub struct Subject<I: Fetchable> {
    /// The start of its findings' titles.
    pub name: &'static str,
    /// Constructs the fetcher, and calls [`Trial::drive`] or [`Trial::dispatch`].
    pub run: fn(&Trial<I>) -> Result<(), Breach>,
}

fn stream<I: Fetchable>(trial: &Trial<I>) -> BasicEagerInstructions<I> {
    // SAFETY: `Interpret` promises what `decode` demands.
    unsafe { BasicEagerInstructions::decode(trial.rules, trial.code.base, &trial.code.bytes) }
}

impl<I: Fetchable> Subject<I> {
    /// Both stock fetchers, alone and under both dispatchers.
    pub fn stock() -> Vec<Self> {
        type Lazy<'a, I> = BasicInstructionFetcher<'a, I>;
        let subject = |name, run| Self { name, run };
        // SAFETY: each fetcher is passed on straight from its constructor.
        unsafe {
            vec![
                subject("lazy fetcher", |t| t.drive(Lazy::new(&t.rules, t.code, t.start))),
                subject("eager fetcher", |t| t.drive(stream(t).fetcher(t.start))),
                subject("match", |t| {
                    t.dispatch(
                        |memory| Lazy::new(&t.rules, memory, t.start),
                        |s, f, limit| run_match(s, f, limit),
                    )
                }),
                subject("threaded-lazy", |t| {
                    t.dispatch(
                        |memory| Lazy::new(&t.rules, memory, t.start),
                        |s, f, limit| run_threaded(s, f, limit),
                    )
                }),
                subject("match-eager", |t| {
                    let stream = stream(t);
                    t.dispatch(|_| stream.fetcher(t.start), |s, f, limit| run_match(s, f, limit))
                }),
                subject("threaded", |t| {
                    let stream = stream(t);
                    t.dispatch(|_| stream.fetcher(t.start), |s, f, limit| run_threaded(s, f, limit))
                }),
            ]
        }
    }
}
