//! One case as a subject meets it: make a fetcher, then hand it to one of two judges.

use std::cell::Cell;

use dissent_core::fetch::{FetchError, FetchInstructionResult, FetchRules, InstructionFetcher};
use dissent_core::interp::{Exit, Fetcher, State, run_match};
use dissent_core::memory::{Memory, PAGE_SIZE, Permissions};

use super::Fetchable;
use super::case::{Call, Case, Code};
use super::checked::{Checked, Ledger};
use super::model::{Answer, CONTINUE, Model, Phase, Step};

/// How many times in a row a fetcher may answer `Continue`.
const PATIENCE: usize = 64;
/// How many instructions a dispatcher runs.
const BUDGET: u64 = 40;

/// A broken promise.
#[derive(Debug)]
pub struct Breach {
    pub(super) rule: String,
    pub(super) detail: String,
}

fn breach<T>(rule: &str, detail: String) -> Result<T, Breach> {
    Err(Breach { rule: rule.to_owned(), detail })
}

/// What a subject builds its fetcher from.
pub struct Trial<'a, I: Fetchable> {
    /// The instruction set and the return trap.
    pub rules: FetchRules<I>,
    /// The code, which is the fetcher's memory too.
    pub code: &'a Code,
    /// The first pc. It need not be a valid one.
    pub start: u64,
    case: &'a Case,
    pub(super) steps: Vec<Step<I>>,
    /// Kept from case to case, as a new one is costly.
    memory: &'a Cell<Option<Memory>>,
}

/// A fetcher and its token, each in an allocation of its own so that a sanitizer sees stale uses.
struct Held<F, Peeked> {
    fetcher: Box<F>,
    token: Option<Box<Peeked>>,
}

impl<'a, I: Fetchable> Trial<'a, I> {
    pub(super) fn new(isa: I::Isa, case: &'a Case, memory: &'a Cell<Option<Memory>>) -> Self {
        let rules = FetchRules { isa, return_trap: case.return_trap };
        let steps = Model::new(isa, case).plan();
        Self { rules, code: &case.code, start: case.start, case, steps, memory }
    }

    fn model(&self) -> Model<'a, I> {
        Model::new(self.rules.isa, self.case)
    }

    /// Makes the case's calls on a fetcher, and compares each answer and pc with the model's.
    ///
    /// # Safety
    ///
    /// `constructed` must come straight from the fetcher's constructor.
    pub unsafe fn drive<F>(&self, constructed: Result<F, FetchError>) -> Result<(), Breach>
    where
        F: InstructionFetcher<I, Code> + Clone,
    {
        let expected = self.model().admit(self.start).and(Ok(self.start));
        let actual = constructed.as_ref().map(F::get_pc).map_err(|error| *error);
        if actual != expected {
            return breach(
                "construction: wrong answer",
                format!("model:   {expected:x?}\nsubject: {actual:x?}"),
            );
        }
        let Ok(fetcher) = constructed else { return Ok(()) };
        let mut held = Held { fetcher: Box::new(fetcher), token: None };
        let mut aside = None;
        for (index, step) in self.steps.iter().enumerate() {
            // SAFETY: the model allows the call, and the fetcher has agreed with it so far.
            let done = unsafe { self.perform(step, &mut held, &mut aside) };
            done.and_then(|()| expect_pc(&*held.fetcher, step.pc)).map_err(
                |Breach { rule, detail }| Breach {
                    rule: format!("{}: {rule}", step.call.name()),
                    detail: format!("call {}: {step}\n{detail}", index + 1),
                },
            )?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The contract must allow the step's call.
    unsafe fn perform<F: InstructionFetcher<I, Code> + Clone>(
        &self,
        step: &Step<I>,
        held: &mut Held<F, F::Peeked>,
        aside: &mut Option<Held<F, F::Peeked>>,
    ) -> Result<(), Breach> {
        let (fetcher, code) = (&mut *held.fetcher, self.code);
        let mut answer = Answer::Nothing;
        match step.call {
            Call::Peek | Call::Fetch => {
                // SAFETY: passed on from the caller.
                return unsafe { self.fetch(step, held) };
            }
            Call::Read => {
                if let Some(token) = &held.token {
                    // SAFETY: the token is this fetcher's, and the pc has not moved.
                    answer = Answer::Instruction(*unsafe { fetcher.peeked_instruction(token) });
                }
            }
            Call::Advance => {
                if let Phase::Peeked(instruction) = step.before {
                    // SAFETY: this is the peeked instruction's size.
                    unsafe { fetcher.advance(instruction.size()) };
                }
            }
            Call::SetPc(target) => answer = Answer::Moved(fetcher.set_pc(code, target)),
            Call::Recover => answer = Answer::Moved(fetcher.set_pc(code, fetcher.get_pc())),
            Call::Relative(size, offset) => {
                answer = Answer::Moved(fetcher.set_pc_relative(code, size, offset))
            }
            Call::TryRelative(size, offset) => {
                // The way back from a refused target may be off the fast path.
                let astray = matches!(step.before, Phase::Refused | Phase::Stopped);
                let stored = fetcher.try_set_pc_relative(code, size, offset)
                    || astray
                        && step.answer == Answer::Tried(true)
                        && fetcher.failed_branch(code) == CONTINUE;
                answer = Answer::Tried(stored);
            }
            Call::FailedBranch => answer = Answer::Moved(fetcher.failed_branch(code)),
            Call::Copy => {
                let copy = Held { fetcher: held.fetcher.clone(), token: None };
                *aside = Some(std::mem::replace(held, copy));
            }
            Call::Swap => aside.iter_mut().for_each(|aside| std::mem::swap(held, aside)),
            Call::Move => {
                // A copy fills the old place for the moment, and is freed with it.
                let stand_in = fetcher.clone();
                let elsewhere = Box::new(std::mem::replace(fetcher, stand_in));
                held.fetcher = elsewhere;
                held.token = held.token.take().map(|token| Box::new(*token));
            }
        }
        expect("wrong answer", step.answer, answer)
    }

    /// Peeks or fetches. Where the code is cut off a fetcher may give an error or the sentinel,
    /// which leave it in different states, so that is tried on a copy.
    ///
    /// # Safety
    ///
    /// Fetching must be allowed.
    unsafe fn fetch<F: InstructionFetcher<I, Code> + Clone>(
        &self,
        step: &Step<I>,
        held: &mut Held<F, F::Peeked>,
    ) -> Result<(), Breach> {
        let cut_off = matches!(step.answer, Answer::CutOff(_));
        let mut copy = cut_off.then(|| held.fetcher.clone());
        let fetcher = &mut **copy.as_mut().unwrap_or(&mut held.fetcher);
        // SAFETY: fetching stays allowed after `Continue`, and the token is used at once.
        let fetched = unsafe {
            if step.call == Call::Fetch {
                persist(|| fetcher.fetch_instruction(self.code))?
            } else {
                persist(|| fetcher.peek_instruction(self.code))?
                    .map(|token| *fetcher.peeked_instruction(held.token.insert(Box::new(token))))
            }
        };
        match fetched {
            Ok(sentinel) if cut_off && sentinel == I::SENTINEL => {
                if step.call == Call::Peek {
                    // SAFETY: this is the peeked instruction's size.
                    unsafe { fetcher.advance(sentinel.size()) };
                }
                let pc = step.pc.wrapping_add(sentinel.size().into()) & I::ADDRESS_MASK;
                expect_pc(fetcher, pc)?;
                let recovered = Answer::<I>::Moved(fetcher.set_pc(self.code, pc));
                expect(
                    "wrong answer past the sentinel",
                    Answer::Moved(self.model().jump(pc)),
                    recovered,
                )
            }
            Ok(instruction) => {
                expect("wrong answer", step.answer, Answer::Instruction(instruction))
            }
            Err(FetchError::NotFetchable(address)) => {
                expect("wrong answer", step.answer, Answer::CutOff(address))
                    .and(expect_pc(fetcher, step.pc))
            }
            Err(error) => expect("wrong answer", step.answer, Answer::Moved(Err(error))),
        }
    }

    /// Runs the code under `dispatcher` with a [`Checked`] fetcher. It must keep the caller's
    /// promises, and end as match dispatch does on the bare fetcher.
    ///
    /// # Safety
    ///
    /// `construct` must give what the fetcher's constructor gives.
    pub unsafe fn dispatch<F: Fetcher<I>>(
        &self,
        construct: impl FnOnce(&Memory) -> Result<F, FetchError>,
        dispatcher: impl FnOnce(&mut State<I::Hart>, Checked<I, F>, u64) -> Exit,
    ) -> Result<(), Breach> {
        let mut state = State { hart: self.hart(), memory: self.mapped_code(), retired: 0 };
        let ledger = Ledger::default();
        let ends = construct(&state.memory).map(|fetcher| {
            // SAFETY: both runs start on a newly constructed fetcher.
            unsafe {
                let exit = run_match(&mut state, fetcher, BUDGET);
                let hart = std::mem::replace(&mut state.hart, self.hart());
                let expected = (exit, std::mem::take(&mut state.retired), hart);
                (expected, dispatcher(&mut state, Checked::new(fetcher, &ledger), BUDGET))
            }
        });
        self.memory.set(Some(state.memory));
        let Ok((expected, exit)) = ends else { return Ok(()) };
        let actual = (exit, state.retired, state.hart);
        match ledger.breach() {
            Some(rule) => breach(rule, format!("the run ended with {exit:x?}")),
            None if actual != expected => {
                breach("wrong end", format!("match:   {expected:x?}\nsubject: {actual:x?}"))
            }
            None => Ok(()),
        }
    }

    /// Registers that hold the addresses which the calls visit.
    fn hart(&self) -> I::Hart {
        let mut hart = I::hart(self.rules.isa);
        let visited = self.steps.iter().map(|step| step.pc);
        I::aim(&mut hart, visited.chain(self.rules.return_trap).chain([self.start]).cycle());
        hart
    }

    /// Memory with the code in read-only pages, or empty if it lies in the page that cannot be mapped.
    fn mapped_code(&self) -> Memory {
        let mut memory = self.memory.take().unwrap_or_else(|| Memory::new(I::ADDRESS_MASK));
        let Code { base, bytes, .. } = self.code;
        let page = |address: u64| address - address % PAGE_SIZE;
        let pages = page(*base)..page(base.saturating_add(bytes.len() as u64 + PAGE_SIZE - 1));
        let _ = memory.unmap(0..page(I::ADDRESS_MASK));
        let _ = memory.map(pages, Permissions::READ | Permissions::EXECUTE);
        let _ = memory.write(*base, bytes);
        memory
    }
}

/// Fetches again for as long as the answer is `Continue`.
fn persist<T>(
    fetch: impl FnMut() -> FetchInstructionResult<T>,
) -> Result<Result<T, FetchError>, Breach> {
    for fetched in std::iter::repeat_with(fetch).take(PATIENCE) {
        match fetched {
            FetchInstructionResult::Instruction(fetched) => return Ok(Ok(fetched)),
            FetchInstructionResult::Err(error) => return Ok(Err(error)),
            FetchInstructionResult::Break => {
                return breach("wrong answer", "subject: break".into());
            }
            FetchInstructionResult::Continue => {}
        }
    }
    breach("never stops giving Continue", format!("subject: Continue, {PATIENCE} times"))
}

fn expect<I: Fetchable>(rule: &str, model: Answer<I>, subject: Answer<I>) -> Result<(), Breach> {
    if model == subject {
        return Ok(());
    }
    breach(rule, format!("model:   {model:x?}\nsubject: {subject:x?}"))
}

fn expect_pc(
    fetcher: &impl dissent_core::fetch::ProgramCounter<Code>,
    pc: u64,
) -> Result<(), Breach> {
    match [fetcher.get_pc(), fetcher.get_pc()] {
        [first, _] if first != pc => {
            breach("wrong pc", format!("model:   pc {pc:#x}\nsubject: pc {first:#x}"))
        }
        [_, second] if second != pc => {
            breach("get_pc moves the pc", format!("subject: pc {pc:#x}, then {second:#x}"))
        }
        _ => Ok(()),
    }
}
