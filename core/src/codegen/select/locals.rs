//! Places locals, and selects run-time allocations.
//!
//! Locals that need more than the stack's own alignment share one run-time allocation at the
//! entry. Realignment thereby gets its probes, and mixes with other allocations, for free.

use std::cmp::Reverse;

use super::{Address, Selector, VReg};
use crate::codegen::frame::STACK_ALIGN;
use crate::codegen::{Error, MAX_FRAME_BYTES};
use crate::ir::{Local, Type};
use crate::target::{Area, Opcode, RegClass};

#[derive(Debug, Default)]
pub struct Placement {
    /// Each local's offset in its group.
    offsets: Vec<i32>,
    /// The address, size and alignment of the over-aligned group.
    aligned: Option<(VReg, u64, u32)>,
    scratch_word: Option<i32>,
}

impl Selector<'_> {
    pub(super) fn place_locals(&mut self) -> Result<(), Error> {
        let locals = &self.function.locals;
        let mut order: Vec<_> = (0..locals.len()).collect();
        // Strictly aligned ones first, which wastes least, and then small ones, which stay in reach.
        order.sort_by_key(|&index| (Reverse(locals[index].align), locals[index].size));
        self.locals.offsets = vec![0; locals.len()];
        let mut ends = [0u64; 2];
        for &index in &order {
            let end = &mut ends[usize::from(locals[index].align > STACK_ALIGN)];
            let start = end.next_multiple_of(locals[index].align.into());
            (self.locals.offsets[index], *end) =
                (start as i32, start.saturating_add(locals[index].size.max(1)));
            let total = ends[0].saturating_add(ends[1]);
            if total > MAX_FRAME_BYTES {
                return Err(Error::FrameTooLarge(total));
            }
        }
        self.needs.locals = ends[0];
        if let Some(align) =
            order.first().map(|&first| locals[first].align).filter(|&a| a > STACK_ALIGN)
        {
            self.locals.aligned = Some((self.fresh(RegClass::Int), ends[1], align));
        }
        Ok(())
    }

    pub(super) fn allocate_aligned_locals(&mut self) {
        if let Some((base, size, align)) = self.locals.aligned {
            let size = (self.target.selection.constant)(self, Type::I64, size);
            self.allocate(base, size, align);
        }
    }

    pub(super) fn local_address(&self, local: Local, disp: i32) -> Address {
        let offset = self.locals.offsets[local.index()] + disp;
        match self.locals.aligned.filter(|_| self.function[local].align > STACK_ALIGN) {
            Some((base, ..)) => Address::at(base, offset),
            None => Address::within(Area::Locals, offset),
        }
    }

    /// Eight bytes of the frame, for use within one instruction's sequence.
    pub fn scratch_word(&mut self) -> Address {
        let offset = *self.locals.scratch_word.get_or_insert_with(|| {
            self.needs.locals = self.needs.locals.next_multiple_of(8) + 8;
            self.needs.locals as i32 - 8
        });
        Address::within(Area::Locals, offset)
    }

    pub(super) fn allocate(&mut self, result: VReg, size: VReg, align: u32) {
        self.needs.dynamic = true;
        let regs = [result, self.fresh(RegClass::Int), self.fresh(RegClass::Int), size];
        self.emit(Opcode::ALLOCATE.imm(align.max(STACK_ALIGN).into()), &regs);
    }
}
