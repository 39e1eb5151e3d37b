//! Threaded dispatch: each handler ends by calling the next.
//!
//! An optimising build turns those calls into jumps. Rust does not promise that, so a chain of
//! handlers also carries fuel, which bounds the stack in any build and meters the budget exactly.

use super::step::run_steps;
use super::{Exit, Fetcher, Interpret, State, Step, Stop};
use crate::fetch::{FetchInstructionResult, InstructionFetcher};
use crate::guest::Trap;
use crate::memory::Memory;

/// The most handlers in one chain. Unoptimised frames take kilobytes; others take tens of bytes
/// where they exist at all, and a short chain would cost a mispredicted return too often.
const CHAIN: u64 = if cfg!(optimised) { 1024 } else { 16 };

/// Executes the peeked instruction and up to `fuel - 1` more. It returns a fetcher on which
/// fetching is allowed, and takes the unused fuel off `state.retired`.
pub type Handler<I, F> = unsafe fn(
    state: &mut State<<I as Interpret>::Hart>,
    fetcher: F,
    peeked: <F as InstructionFetcher<I, Memory>>::Peeked,
    fuel: u64,
) -> F;

/// One opcode of `I`, known at compile time.
pub trait Opcode<I: Interpret> {
    /// The size of its instructions.
    const SIZE: u8;

    /// [`Interpret::interpret`], for an instruction that has this opcode.
    fn interpret<F: Fetcher<I>>(instruction: &I, step: &mut Step<I, F, true>) -> Result<(), Trap>;
}

/// The [`Handler`] of the opcode `O`.
///
/// # Safety
///
/// `peeked` must come from the last peek of `fetcher`, for an instruction with that opcode.
pub unsafe fn handler<I: Interpret, O: Opcode<I>, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    fetcher: F,
    peeked: F::Peeked,
    fuel: u64,
) -> F {
    // Only the copy moves, so `fetcher` still stands on this instruction if it has to be repeated.
    let mut next = fetcher;
    // SAFETY: the caller vouches for the token and the size.
    let instruction = unsafe {
        next.advance(O::SIZE);
        fetcher.peeked_instruction(&peeked)
    };
    let mut step = Step::new(state, next, O::SIZE);
    if O::interpret(instruction, &mut step).is_err() {
        return end_chain(state, fetcher, fuel);
    }
    let next = step.into_fetcher();
    if fuel == 1 {
        return end_chain(state, next, 0);
    }
    // SAFETY: the instruction fell through, or its jump continued.
    unsafe { dispatch::<I, F>(state, next, fuel - 1) }
}

/// # Safety
///
/// Fetching must be allowed on `fetcher`.
#[inline(always)]
unsafe fn dispatch<I: Interpret, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    fetcher: F,
    fuel: u64,
) -> F {
    let mut peeking = fetcher;
    // SAFETY: the peek is allowed, and its token goes to the handler of the peeked instruction.
    unsafe {
        let FetchInstructionResult::Instruction(peeked) = peeking.peek_instruction(&state.memory)
        else {
            return end_chain(state, fetcher, fuel);
        };
        let handler = peeking.peeked_instruction(&peeked).handler::<F>();
        handler(state, peeking, peeked, fuel)
    }
}

#[cold]
#[inline(never)]
fn end_chain<Hart, F>(state: &mut State<Hart>, fetcher: F, unused_fuel: u64) -> F {
    state.retired -= unused_fuel;
    // Were the result known to be the argument, callers would keep it across a real call.
    std::hint::black_box(fetcher)
}

/// Runs by threaded dispatch until `state.retired` reaches `limit`, or something else ends the run.
///
/// # Safety
///
/// Fetching must be allowed on `fetcher`.
pub unsafe fn run_threaded<I: Interpret, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    mut fetcher: F,
    limit: u64,
) -> Exit {
    while state.retired < limit {
        let fuel = CHAIN.min(limit - state.retired);
        state.retired += fuel;
        let planned = state.retired;
        // SAFETY: chains and steps that return no exit both leave fetching allowed.
        unsafe {
            fetcher = dispatch::<I, F>(state, fetcher, fuel);
            if state.retired < planned
                && let Some(exit) = run_steps(state, &mut fetcher, state.retired + 1)
            {
                return exit;
            }
        }
    }
    Exit { pc: fetcher.get_pc(), stop: Some(Stop::OutOfBudget) }
}
