//! The fetcher that decodes each instruction as it is reached.

use std::ops::ControlFlow;

use super::{
    FetchError, FetchInstructionResult, FetchRules, InstructionFetcher, MoveResult, ProgramCounter,
    VirtualMemory,
};
use crate::guest::Instruction;

/// Decodes on the fly, and so always sees the bytes that memory holds now.
#[derive(Debug, Clone, Copy)]
pub struct BasicInstructionFetcher<'a, I: Instruction> {
    pc: u64,
    // Borrowed, so that the fetcher fits in two registers.
    rules: &'a FetchRules<I>,
}

impl<'a, I: Instruction> BasicInstructionFetcher<'a, I> {
    /// A fetcher at `pc`. Starting at the return trap is no jump to it.
    pub fn new(
        rules: &'a FetchRules<I>,
        memory: &impl VirtualMemory,
        pc: u64,
    ) -> Result<Self, FetchError> {
        rules.admit(pc, !memory.code(pc).is_empty()).map(|()| Self { pc, rules })
    }
}

/// The instruction at `pc`.
#[inline(always)]
pub(crate) fn decode_at<I: Instruction>(
    isa: I::Isa,
    memory: &impl VirtualMemory,
    pc: u64,
) -> Result<I, FetchError> {
    // Out of line, with a result that fits a register, so that handlers keep their tail calls.
    #[inline(never)]
    fn decode_whole<I: Instruction>(
        isa: I::Isa,
        memory: &impl VirtualMemory,
        pc: u64,
    ) -> Option<I> {
        I::decode(isa, memory.code(pc))
    }
    decode_whole(isa, memory, pc).map_or_else(|| decode_pieces(isa, memory, pc), Ok)
}

/// Decodes an instruction whose bytes `memory` gives in several pieces.
#[cold]
fn decode_pieces<I: Instruction>(
    isa: I::Isa,
    memory: &impl VirtualMemory,
    pc: u64,
) -> Result<I, FetchError> {
    let address = |index: usize| pc.wrapping_add(index as u64) & I::ADDRESS_MASK;
    let bytes: smallvec::SmallVec<[u8; 8]> = (0..usize::from(I::MAX_SIZE))
        .map_while(|index| memory.code(address(index)).first().copied())
        .collect();
    I::decode(isa, &bytes).ok_or(FetchError::NotFetchable(address(bytes.len())))
}

impl<I: Instruction, Memory: VirtualMemory> ProgramCounter<Memory>
    for BasicInstructionFetcher<'_, I>
{
    #[inline(always)]
    fn get_pc(&self) -> u64 {
        self.pc
    }

    #[inline(always)]
    fn set_pc(&mut self, memory: &Memory, target: u64) -> MoveResult {
        let flow = self.rules.jump(target, !memory.code(target).is_empty())?;
        if flow.is_continue() {
            self.pc = target;
        }
        Ok(flow)
    }

    #[inline(always)]
    fn try_set_pc_relative(&mut self, memory: &Memory, instruction_size: u8, offset: i32) -> bool {
        let distance = i64::from(offset) - i64::from(instruction_size);
        self.pc = self.pc.wrapping_add_signed(distance) & I::ADDRESS_MASK;
        self.set_pc(memory, self.pc) == Ok(ControlFlow::Continue(()))
    }
}

// SAFETY: every read is checked, the pc is a plain field, and the token is the instruction itself.
unsafe impl<I: Instruction, Memory: VirtualMemory> InstructionFetcher<I, Memory>
    for BasicInstructionFetcher<'_, I>
{
    type Peeked = I;

    #[inline(always)]
    unsafe fn peek_instruction(&mut self, memory: &Memory) -> FetchInstructionResult<I> {
        decode_at(self.rules.isa, memory, self.pc)
            .map_or_else(FetchInstructionResult::Err, FetchInstructionResult::Instruction)
    }

    #[inline(always)]
    unsafe fn peeked_instruction<'a>(&'a self, peeked: &'a I) -> &'a I {
        peeked
    }

    #[inline(always)]
    unsafe fn advance(&mut self, instruction_size: u8) {
        self.pc = self.pc.wrapping_add(instruction_size.into()) & I::ADDRESS_MASK;
    }
}
