//! Prologues and epilogues, with unwind rules that hold at every instruction.

use smallvec::SmallVec;

use super::plan::RECORD_BYTES;
use super::{Builder, Unwind};
use crate::codegen::Options;
use crate::target::{Inst, Mem, Opcode, RegClass};

/// The registers of one push, from the lowest address up.
type Group = SmallVec<[u8; 2]>;

impl Builder<'_> {
    pub(super) fn prologue(&mut self, options: &Options) {
        self.code
            .insts
            .extend(self.insts.landing.filter(|_| options.cf_protection).map(Inst::from));
        if let Some(pad) = self.insts.pad {
            self.code.insts.extend((0..options.patchable_entry).map(|_| Inst::from(pad)));
        }
        let (sp, fp) = (self.registers.sp, self.registers.fp);
        if let Some(record) = self.record() {
            self.save(&record);
            self.emit(self.insts.classes[RegClass::Int as usize].copy, &[fp, sp], 0);
            self.unwind(Unwind::FrameAddress(self.dwarf(fp), RECORD_BYTES));
            self.anchored = true;
        }
        self.groups().iter().for_each(|group| self.save(group));
        self.move_sp_to(self.layout.saves);
        self.float_saves(true);
        self.take_frame();
    }

    /// Gives the frame back, and then leaves with `exit`.
    pub(super) fn epilogue(&mut self, exit: Inst) {
        let (depth, anchored) = (self.depth, self.anchored);
        if depth == self.registers.return_address_bytes() {
            return self.push(exit);
        }
        self.unwind(Unwind::Remember);
        if self.layout.dynamic {
            self.depth = self.layout.saves;
            self.lea(
                self.registers.sp,
                self.registers.fp,
                i64::from(RECORD_BYTES) - i64::from(self.depth),
            );
        }
        self.move_sp_to(self.layout.saves);
        self.float_saves(false);
        self.move_sp_to(self.layout.pushes);
        self.groups().iter().rev().for_each(|group| self.restore(group));
        if let Some(record) = self.record() {
            self.anchored = false;
            self.restore(&record);
        }
        self.push(exit);
        self.unwind(Unwind::Recall);
        (self.depth, self.anchored) = (depth, anchored);
    }

    fn dwarf(&self, register: u8) -> u16 {
        (self.registers.dwarf)(RegClass::Int, register)
    }

    /// Notes that the stack pointer has just moved.
    pub(super) fn moved_to(&mut self, depth: u32) {
        self.depth = depth;
        if !self.anchored {
            self.unwind(Unwind::FrameAddress(self.dwarf(self.registers.sp), depth));
        }
    }

    fn record(&self) -> Option<Group> {
        self.layout
            .record
            .then(|| [self.registers.fp].into_iter().chain(self.registers.link).collect())
    }

    fn groups(&self) -> SmallVec<[Group; 8]> {
        let saved: SmallVec<[u8; 16]> = self.layout.saved.iter(RegClass::Int).collect();
        saved.chunks(self.push_bytes() as usize / 8).map(Group::from_slice).collect()
    }

    fn push_bytes(&self) -> u32 {
        if self.insts.pair.is_some() { 16 } else { 8 }
    }

    /// The push and the pop of `group`.
    fn opcodes(&self, group: &[u8]) -> (Opcode, Opcode) {
        let pair = self.insts.pair.filter(|_| group.len() == 2);
        pair.map_or((self.insts.push, self.insts.pop), |pair| (pair.push, pair.pop))
    }

    fn save(&mut self, group: &[u8]) {
        self.emit(self.opcodes(group).0, group, 0);
        self.moved_to(self.depth + self.push_bytes());
        for (slot, &register) in (0..).zip(group) {
            self.unwind(Unwind::Saved(self.dwarf(register), self.depth - 8 * slot));
        }
    }

    fn restore(&mut self, group: &[u8]) {
        self.emit(self.opcodes(group).1, group, 0);
        self.moved_to(self.depth - self.push_bytes());
        group.iter().for_each(|&register| self.unwind(Unwind::Restored(self.dwarf(register))));
    }

    /// Saves or restores the float registers, which start at the stack pointer.
    fn float_saves(&mut self, saving: bool) {
        let Some(moves) = self.insts.moves(RegClass::Float) else { return };
        for (slot, register) in (0..).zip(self.layout.saved.iter(RegClass::Float)) {
            let (offset, number) =
                (slot * moves.bytes, (self.registers.dwarf)(RegClass::Float, register));
            let opcode = if saving { moves.spill } else { moves.reload };
            self.addressed(
                Inst::new(opcode, &[register]).mem(Mem::at(self.registers.sp, offset as i32)),
            );
            self.unwind(if saving {
                Unwind::Saved(number, self.depth - offset)
            } else {
                Unwind::Restored(number)
            });
        }
    }
}
