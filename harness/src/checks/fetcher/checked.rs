//! A wrapper that holds a fetcher's caller to the contract.

use std::cell::Cell;
use std::ops::ControlFlow;

use dissent_core::fetch::{FetchInstructionResult, InstructionFetcher, MoveResult, ProgramCounter};

use super::Fetchable;
use super::model::Phase;

/// What a [`Checked`] fetcher and all of its copies have seen.
#[derive(Debug, Default)]
pub struct Ledger {
    breach: Cell<Option<&'static str>>,
    peeks: Cell<u64>,
    advances: Cell<u64>,
}

impl Ledger {
    /// The first promise that the caller broke. Ask once it has finished.
    pub fn breach(&self) -> Option<&'static str> {
        let unpaired = self.peeks != self.advances;
        self.breach.get().or(unpaired.then_some("peeks and advances do not pair up"))
    }

    /// Records `breach` unless `kept`, and says whether the caller's record is still clean.
    fn require(&self, kept: bool, breach: &'static str) -> bool {
        self.breach.update(|first| first.or((!kept).then_some(breach)));
        self.breach.get().is_none()
    }
}

/// Passes on the calls that the contract allows. After any other, nothing unsafe reaches the
/// inner fetcher and every fetch gives `Break`.
///
/// At some addresses it gives `Continue` before the instruction, as the stock fetchers never do.
#[derive(Debug, Clone, Copy)]
pub struct Checked<'a, I, F> {
    inner: F,
    phase: Phase<I>,
    hesitated: bool,
    ledger: &'a Ledger,
}

impl<'a, I, F> Checked<'a, I, F> {
    /// Wraps `inner`.
    ///
    /// # Safety
    ///
    /// Fetching must be allowed on `inner`.
    pub unsafe fn new(inner: F, ledger: &'a Ledger) -> Self {
        Self { inner, phase: Phase::Arrived, hesitated: false, ledger }
    }
}

/// The token of a [`Checked`] fetcher.
pub struct Token<I, Peeked> {
    inner: Peeked,
    instruction: I,
    pc: u64,
}

const EARLY_JUMP: &str = "jumps before it advances";

// Out of line, because threaded dispatch would copy these into every handler.
impl<I: Fetchable, M, F: ProgramCounter<M>> ProgramCounter<M> for Checked<'_, I, F> {
    #[inline(never)]
    fn get_pc(&self) -> u64 {
        self.inner.get_pc()
    }

    #[inline(never)]
    fn set_pc(&mut self, memory: &M, target: u64) -> MoveResult {
        self.ledger.require(self.phase.may_jump(), EARLY_JUMP);
        self.phase.jumped(self.inner.set_pc(memory, target), self.phase)
    }

    #[inline(never)]
    fn try_set_pc_relative(&mut self, memory: &M, instruction_size: u8, offset: i32) -> bool {
        self.ledger.require(self.phase.may_jump(), EARLY_JUMP);
        if let Phase::Passed(instruction) = self.phase {
            self.ledger.require(instruction.size() == instruction_size, "jumps with a wrong size");
        }
        let stored = self.inner.try_set_pc_relative(memory, instruction_size, offset);
        self.phase = if stored { Phase::Arrived } else { Phase::Refused };
        stored
    }

    #[inline(never)]
    fn failed_branch(&mut self, memory: &M) -> MoveResult {
        if !self
            .ledger
            .require(self.phase == Phase::Refused, "calls failed_branch without a refusal")
        {
            return Ok(ControlFlow::Break(()));
        }
        self.phase.jumped(self.inner.failed_branch(memory), Phase::Stopped)
    }
}

// SAFETY: the inner fetcher keeps the promises, and gets only calls that are allowed.
unsafe impl<I: Fetchable, M, F: InstructionFetcher<I, M>> InstructionFetcher<I, M>
    for Checked<'_, I, F>
{
    type Peeked = Token<I, F::Peeked>;

    #[inline(never)]
    unsafe fn peek_instruction(&mut self, memory: &M) -> FetchInstructionResult<Self::Peeked> {
        if !self.ledger.require(self.phase.may_fetch(), "fetches when it is not allowed") {
            return FetchInstructionResult::Break;
        }
        let pc = self.inner.get_pc();
        self.hesitated = !self.hesitated && pc.is_multiple_of(5);
        if self.hesitated {
            return FetchInstructionResult::Continue;
        }
        // SAFETY: the phase allows the peek, and its token is used at once.
        let (instruction, inner) = unsafe {
            match self.inner.peek_instruction(memory) {
                FetchInstructionResult::Instruction(inner) => {
                    (*self.inner.peeked_instruction(&inner), inner)
                }
                FetchInstructionResult::Continue => return FetchInstructionResult::Continue,
                FetchInstructionResult::Break => return FetchInstructionResult::Break,
                FetchInstructionResult::Err(error) => return FetchInstructionResult::Err(error),
            }
        };
        self.phase = Phase::Peeked(instruction);
        self.ledger.peeks.update(|peeks| peeks + 1);
        FetchInstructionResult::Instruction(Token { inner, instruction, pc })
    }

    #[inline(never)]
    unsafe fn peeked_instruction<'a>(&'a self, token: &'a Self::Peeked) -> &'a I {
        let fresh =
            self.phase == Phase::Peeked(token.instruction) && self.inner.get_pc() == token.pc;
        if !self.ledger.require(fresh, "uses a token after the pc has moved") {
            return &token.instruction;
        }
        // SAFETY: the pc stands where the token was given.
        unsafe { self.inner.peeked_instruction(&token.inner) }
    }

    #[inline(never)]
    unsafe fn advance(&mut self, instruction_size: u8) {
        let Phase::Peeked(instruction) = self.phase else {
            self.ledger.require(false, "advances without a peek");
            return;
        };
        if self.ledger.require(instruction.size() == instruction_size, "advances by a wrong size") {
            // SAFETY: this is the one advance for the peek, with its size.
            unsafe { self.inner.advance(instruction_size) };
            self.phase = Phase::Passed(instruction);
            self.ledger.advances.update(|advances| advances + 1);
        }
    }
}
