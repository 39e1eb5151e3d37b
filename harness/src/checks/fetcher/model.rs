//! The contract as a plain model: an address, a phase, and a fresh decode for every fetch.

use std::fmt;
use std::ops::ControlFlow;

use dissent_core::fetch::{FetchError, MoveResult};

use super::Fetchable;
use super::case::{Call, Case};

/// What last happened to the pc, which decides the calls that may follow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase<I> {
    /// Construction, or a jump that continued.
    Arrived,
    /// This instruction awaits its `advance`.
    Peeked(I),
    /// The pc has moved past this instruction.
    Passed(I),
    /// `try_set_pc_relative` gave false.
    Refused,
    /// A relative jump has been refused for good.
    Stopped,
}

impl<I: Fetchable> Phase<I> {
    pub fn may_fetch(&self) -> bool {
        match self {
            Self::Arrived | Self::Peeked(_) => true,
            Self::Passed(passed) => *passed != I::SENTINEL && passed.falls_through(),
            Self::Refused | Self::Stopped => false,
        }
    }

    pub fn may_jump(&self) -> bool {
        !matches!(self, Self::Peeked(_))
    }

    /// Notes the answer to a jump, which leads to `otherwise` unless it continued.
    pub fn jumped(&mut self, answer: MoveResult, otherwise: Self) -> MoveResult {
        *self = if answer == CONTINUE { Self::Arrived } else { otherwise };
        answer
    }
}

pub const CONTINUE: MoveResult = Ok(ControlFlow::Continue(()));

/// What a call gives.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer<I> {
    Nothing,
    Instruction(I),
    /// No whole instruction lies at the pc, for want of the byte at this address.
    CutOff(u64),
    Moved(MoveResult),
    Tried(bool),
}

impl<I: Fetchable> fmt::Display for Answer<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("done"),
            Self::Instruction(instruction) => write!(f, "{} bytes", instruction.size()),
            Self::CutOff(address) => write!(f, "cut off at {address:#x}"),
            Self::Moved(Ok(ControlFlow::Continue(()))) => f.write_str("continue"),
            Self::Moved(Ok(ControlFlow::Break(()))) => f.write_str("break"),
            Self::Moved(Err(FetchError::Misaligned(address))) => {
                write!(f, "misaligned {address:#x}")
            }
            Self::Moved(Err(FetchError::NotFetchable(address))) => {
                write!(f, "no code at {address:#x}")
            }
            Self::Tried(stored) => write!(f, "{stored}"),
        }
    }
}

/// An allowed call, with what it must give and where it must leave the pc.
pub struct Step<I> {
    pub call: Call,
    pub before: Phase<I>,
    pub answer: Answer<I>,
    pub pc: u64,
}

impl<I: Fetchable> fmt::Display for Step<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} => {}, pc {:#x}", self.call, self.answer, self.pc)
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<I> {
    pub pc: u64,
    pub phase: Phase<I>,
    has_token: bool,
}

pub struct Model<'a, I: Fetchable> {
    isa: I::Isa,
    case: &'a Case,
    pub cursor: Cursor<I>,
    aside: Option<Cursor<I>>,
}

impl<'a, I: Fetchable> Model<'a, I> {
    pub fn new(isa: I::Isa, case: &'a Case) -> Self {
        let cursor = Cursor { pc: case.start, phase: Phase::Arrived, has_token: false };
        Self { isa, case, cursor, aside: None }
    }

    /// The steps of the calls that are allowed: none if no fetcher can be constructed.
    pub fn plan(mut self) -> Vec<Step<I>> {
        let calls = if self.admit(self.case.start).is_ok() { &self.case.calls[..] } else { &[] };
        calls.iter().filter_map(|&call| self.step(call)).collect()
    }

    /// Whether a fetcher may stand at `address`.
    pub fn admit(&self, address: u64) -> Result<(), FetchError> {
        if !address.is_multiple_of(I::alignment(self.isa).into()) {
            Err(FetchError::Misaligned(address))
        } else if self.case.code.from(address).is_empty() {
            Err(FetchError::NotFetchable(address))
        } else {
            Ok(())
        }
    }

    /// The answer to any jump to `target`.
    pub fn jump(&self, target: u64) -> MoveResult {
        if self.case.return_trap == Some(target) {
            Ok(ControlFlow::Break(()))
        } else {
            self.admit(target).map(ControlFlow::Continue)
        }
    }

    /// Makes `call`, unless the contract does not allow it now.
    pub fn step(&mut self, call: Call) -> Option<Step<I>> {
        let Cursor { pc, phase, has_token } = self.cursor;
        let mut next = self.cursor;
        let by = |distance: i64| pc.wrapping_add_signed(distance) & I::ADDRESS_MASK;
        let answer = match (call, phase) {
            (Call::Peek | Call::Fetch, _) if phase.may_fetch() => {
                let bytes = self.case.code.from(pc);
                match I::decode(self.isa, bytes) {
                    Some(instruction) if call == Call::Peek => {
                        (next.phase, next.has_token) = (Phase::Peeked(instruction), true);
                        Answer::Instruction(instruction)
                    }
                    Some(instruction) => {
                        (next.phase, next.pc) =
                            (Phase::Passed(instruction), by(instruction.size().into()));
                        Answer::Instruction(instruction)
                    }
                    None => Answer::CutOff(by(bytes.len() as i64)),
                }
            }
            (Call::Read, Phase::Peeked(instruction)) if has_token => {
                Answer::Instruction(instruction)
            }
            (Call::Advance, Phase::Peeked(instruction)) => {
                (next.phase, next.pc) = (Phase::Passed(instruction), by(instruction.size().into()));
                Answer::Nothing
            }
            (Call::SetPc(_) | Call::Recover, _) if phase.may_jump() => {
                let target = if let Call::SetPc(target) = call { target } else { pc };
                let answer = next.phase.jumped(self.jump(target), phase);
                if answer == CONTINUE {
                    next.pc = target;
                }
                Answer::Moved(answer)
            }
            (Call::Relative(size, offset), _) if phase.may_jump() => {
                next.pc = by(i64::from(offset) - i64::from(size));
                Answer::Moved(next.phase.jumped(self.jump(next.pc), Phase::Stopped))
            }
            (Call::TryRelative(size, offset), _) if phase.may_jump() => {
                next.pc = by(i64::from(offset) - i64::from(size));
                Answer::Tried(next.phase.jumped(self.jump(next.pc), Phase::Refused) == CONTINUE)
            }
            (Call::FailedBranch, Phase::Refused) => {
                Answer::Moved(next.phase.jumped(self.jump(pc), Phase::Stopped))
            }
            (Call::Copy, _) => {
                // A token serves only the fetcher that gave it.
                (self.aside, next.has_token) = (Some(next), false);
                Answer::Nothing
            }
            (Call::Swap, _) => {
                std::mem::swap(&mut next, self.aside.as_mut()?);
                Answer::Nothing
            }
            (Call::Move, _) => Answer::Nothing,
            _ => return None,
        };
        self.cursor = next;
        Some(Step { call, before: phase, answer, pc: next.pc })
    }
}
