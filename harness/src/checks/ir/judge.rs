//! Compares compiled code with the evaluator.

use dissent_core::codegen::Compiler;
use dissent_core::ir::eval::Machine;

use super::case::FLAGS_OFFSET;
use super::{Backend, Case, Ending, Ir, Outcome, Route, linked};
use crate::Result;
use crate::check::{Divergence, Tally, Verdict};
use crate::oracles::backend::calling::Caller;
use crate::oracles::backend::gcc::Gcc;
use crate::oracles::backend::{
    self as oracles, DATA_BYTES, PAGE, Processor, STACK_END, State, runtime,
};

/// Excuses an input on which the program has no one outcome. Only shrinking makes such programs.
const OPEN: &str = "ir-open-outcome";

/// The compiler and the processors of one thread.
pub struct Judge {
    /// What runs code from memory.
    pub processors: Vec<Box<dyn Processor>>,

    compiler: Option<Compiler>,
}

/// What one runner made of all the inputs of a case.
pub struct Run {
    pub runner: &'static str,
    pub outcomes: Vec<Outcome>,
    pub flags_erratum: Option<&'static str>,
}

/// The runs of a case, or why it could not be built.
pub type Runs = Result<Vec<Run>, String>;

impl Judge {
    pub(super) fn open(check: &Ir) -> Result<Self> {
        Ok(Self { processors: oracles::processors(&check.backend.target)?, compiler: None })
    }

    pub(super) fn all(
        &mut self,
        backend: &Backend,
        cases: &[Case],
        tally: &mut Tally,
    ) -> Result<Vec<Verdict>> {
        let machine = backend.target.machine;
        let evaluate = |case: &Case| {
            Vec::from_iter(case.inputs.iter().map(|input| case.evaluate(input, machine, 0)))
        };
        let references = Vec::from_iter(cases.iter().map(evaluate));
        let mut runs = Vec::new();
        for group in cases.chunk_by(|a, b| a.route == b.route && a.route.is_linked_by_gcc()) {
            match group[0].route {
                Route::Gcc | Route::Assembly | Route::C => runs.extend(linked::run(
                    &Gcc::new(&backend.target)?,
                    backend,
                    &mut self.compiler,
                    group,
                )?),
                // Code that has nothing to be compared with may well hang.
                _ if references[runs.len()].iter().all(Option::is_none) => {
                    runs.push(Ok(Vec::new()))
                }
                Route::Memory | Route::Far => {
                    runs.push(self.run_from_memory(backend, &group[0], tally)?)
                }
            }
        }
        let judged = cases.iter().zip(references).zip(runs);
        Ok(judged
            .map(|((case, references), runs)| verdict(case, machine, &references, runs, tally))
            .collect())
    }

    pub(in crate::checks) fn run_from_memory(
        &mut self,
        backend: &Backend,
        case: &Case,
        tally: &mut Tally,
    ) -> Result<Runs> {
        let unit = backend.compile(&mut self.compiler, &case.module, case.settings.options(true));
        let link = if case.route == Route::Far { runtime::link_far } else { runtime::link };
        let (image, code) =
            match unit.and_then(|unit| link(&unit).map_err(|error| error.to_string())) {
                Ok(linked) => linked,
                Err(message) => return Ok(Err(message)),
            };
        let (entry, signature) = case.entry();
        let (caller, pc) = (
            Caller::new(&backend.target, signature.convention),
            image.address(entry).unwrap_or_default(),
        );
        let starts = Vec::from_iter(case.inputs.iter().map(|input| {
            // The junk follows from the input, so that it stays the same as a case shrinks.
            let seed = input.args.iter().fold(0u64, |seed, arg| seed.rotate_left(7) ^ arg);
            let mut state = State { data: input.data, ..State::junk(seed, pc, STACK_END - PAGE) };
            caller.enter(&mut state, signature, &input.args);
            state
        }));
        let mut runs = Vec::new();
        for processor in &mut self.processors {
            let mut states = starts.clone();
            processor.run(&code, &mut states, tally)?;
            let observe =
                |(before, after)| Outcome::observed(&caller, signature, &image, before, after);
            let outcomes = starts.iter().zip(&mut states).map(observe).collect();
            runs.push(Run {
                runner: processor.name(),
                outcomes,
                flags_erratum: processor.flags_erratum(),
            });
        }
        Ok(Ok(runs))
    }
}

fn verdict(
    case: &Case,
    machine: Machine,
    references: &[Option<Outcome>],
    runs: Runs,
    tally: &mut Tally,
) -> Verdict {
    let runs = match runs {
        Ok(runs) => runs,
        Err(message) => return diverged(case, 0, "not compiled", message),
    };
    let mut verdict = Verdict::Agree;
    for (index, (input, reference)) in case.inputs.iter().zip(references).enumerate() {
        if let Some(stored) = &input.expected {
            let difference = reference
                .as_ref()
                .map_or(Some(("no outcome", String::new())), |r| stored.difference(r, DATA_BYTES));
            if let Some((kind, detail)) = difference {
                return diverged(case, index, kind, format!("in the evaluator\n{detail}"));
            }
        }
        let mut open = reference.is_none();
        for (run, expected) in runs.iter().filter_map(|run| Some((run, reference.as_ref()?))) {
            let found = &run.outcomes[index];
            let Some(difference) = expected.difference(found, DATA_BYTES) else { continue };
            match run.flags_erratum {
                Some(erratum) if expected.difference(found, FLAGS_OFFSET).is_none() => {
                    tally.repair(erratum)
                }
                _ if !case.is_determined(input, machine) => open = true,
                _ => {
                    return diverged(
                        case,
                        index,
                        difference.0,
                        format!("run by {}\n{}", run.runner, difference.1),
                    );
                }
            }
        }
        if open {
            tally.excuse(OPEN);
            verdict = Verdict::Excused(OPEN);
        } else if let Some(Outcome { ending: Ending::Trapped(_), .. }) = reference {
            tally.count("cases that trap", 1);
        }
    }
    for run in &runs {
        let counter = match run.runner {
            "the host" => "cases run on the host",
            "Unicorn" => "cases run in Unicorn",
            linked::THROUGH_C => "cases emitted as C",
            linked::ASSEMBLED => "cases assembled by gcc",
            _ => "cases linked with gcc",
        };
        tally.count(counter, run.outcomes.len() as u64);
    }
    verdict
}

fn diverged(case: &Case, input: usize, kind: &str, detail: String) -> Verdict {
    let keywords = case.keywords();
    let named = if keywords.len() <= 4 { keywords.join(" ") } else { "program".to_owned() };
    let suspects = if keywords.len() <= 2 {
        keywords.iter().map(|&name| name.to_owned()).collect()
    } else {
        Vec::new()
    };
    let (title, instructions) = (format!("{named}: {kind}"), case.instructions());
    Divergence { title, detail, instructions, suspects, input, ..Divergence::default() }.into()
}
