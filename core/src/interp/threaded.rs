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

/// Executes up to `fuel` instructions, starting with the peeked one. It returns a fetcher on which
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
    // SAFETY: the caller vouches for the token, and a completed instruction allows fetching.
    unsafe {
        if fuel == 0 {
            return decline::<I, O, F>(state, fetcher, fuel);
        }
        if let Some((next, _)) = execute::<I, O, F>(state, fetcher, peeked) {
            return dispatch::<I, F>(state, next, fuel - 1);
        }
        end_chain(state, fetcher, fuel)
    }
}

/// The [`Handler`] of the opcode `A` where `B` follows it, which saves the dispatch between them.
///
/// # Safety
///
/// As for [`handler`] with `A`, and the next instruction that `fetcher` gives must be a `B`.
pub unsafe fn pair_handler<I: Interpret, A: Opcode<I>, B: Opcode<I>, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    fetcher: F,
    peeked: F::Peeked,
    fuel: u64,
) -> F {
    // SAFETY: the caller vouches for both opcodes, and a completed instruction allows fetching.
    unsafe {
        if fuel < 2 {
            return decline::<I, A, F>(state, fetcher, fuel);
        }
        let second = match execute::<I, A, F>(state, fetcher, peeked) {
            Some((second, false)) => second,
            Some((target, true)) => return dispatch::<I, F>(state, target, fuel - 1),
            None => return end_chain(state, fetcher, fuel),
        };
        let mut peeking = second;
        if let FetchInstructionResult::Instruction(peeked) = peeking.peek_instruction(&state.memory)
            && let Some((next, _)) = execute::<I, B, F>(state, peeking, peeked)
        {
            return dispatch::<I, F>(state, next, fuel - 2);
        }
        end_chain(state, second, fuel - 1)
    }
}

/// Ends the chain before the peeked instruction. A copy takes the advance that each peek is owed.
///
/// # Safety
///
/// The last peek of `fetcher` must have given an `O`.
#[cfg_attr(optimised, inline(always))]
unsafe fn decline<I: Interpret, O: Opcode<I>, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    fetcher: F,
    unused_fuel: u64,
) -> F {
    let mut copy = fetcher;
    // SAFETY: the caller vouches for the peek and the size.
    unsafe { copy.advance(O::SIZE) };
    end_chain(state, fetcher, unused_fuel)
}

/// The fetcher after the peeked instruction and whether it jumped, or `None` off the fast path.
///
/// # Safety
///
/// As for [`handler`].
#[cfg_attr(optimised, inline(always))]
unsafe fn execute<I: Interpret, O: Opcode<I>, F: Fetcher<I>>(
    state: &mut State<I::Hart>,
    fetcher: F,
    peeked: F::Peeked,
) -> Option<(F, bool)> {
    // Only the copy moves, so `fetcher` still stands on this instruction if it has to be repeated.
    let mut next = fetcher;
    // SAFETY: the caller vouches for the token and the size.
    let instruction = unsafe {
        next.advance(O::SIZE);
        fetcher.peeked_instruction(&peeked)
    };
    let mut step = Step::new(state, next, O::SIZE);
    O::interpret(instruction, &mut step).ok()?;
    Some(step.finish())
}

/// # Safety
///
/// Fetching must be allowed on `fetcher`.
#[cfg_attr(optimised, inline(always))]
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
/// Fetching must be allowed on `fetcher`. If decoding an `I` looks ahead, the fetcher's instructions
/// must not change during the run, as those of a decoded stream do not.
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
