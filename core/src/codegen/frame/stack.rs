//! Moves the stack pointer, and touches the pages on the way.

use super::Builder;
use super::plan::Probing;
use crate::ir::Symbol;
use crate::target::{Inst, Mem, Opcode, Probe, Width};

/// The most that a function leaves untouched above its stack pointer. A callee's first push then
/// still lies within a page of the last touch. gcc keeps to the same figure on AArch64.
const UNPROBED_BYTES: u32 = 1024;

impl Builder<'_> {
    pub(super) fn move_sp_to(&mut self, depth: u32) {
        if depth == self.depth {
            return;
        }
        let (sp, down) = (self.registers.sp, depth > self.depth);
        for step in self.insts.steps(depth.abs_diff(self.depth)) {
            self.emit(if down { self.insts.sub } else { self.insts.add }, &[sp, sp], step.into());
            self.moved_to(if down { self.depth + step } else { self.depth - step });
        }
    }

    fn probe(&self) -> Option<Probe> {
        self.insts.probe.filter(|_| self.layout.probing != Probing::Off)
    }

    fn touch(&mut self, probe: Probe) {
        self.push(Inst::from(probe.touch).mem(Mem::at(self.registers.sp, 0)));
    }

    /// Takes everything beneath the saves. The word at the stack pointer has been touched.
    pub(super) fn take_frame(&mut self) {
        let (sp, depth) = (self.registers.sp, self.layout.depth);
        let bytes = i64::from(depth - self.depth);
        let Some(probe) = self.probe() else { return self.move_sp_to(depth) };
        match self.layout.probing {
            Probing::Routine(size) => {
                self.emit(self.insts.imm, &[size], bytes);
                self.push(Inst::from(self.insts.call).symbol(Symbol::CHKSTK));
                self.emit(self.insts.grow, &[sp, sp, size], 0);
                self.moved_to(depth);
            }
            Probing::Looped => {
                let [rest, temporary] = self.registers.scratch;
                self.emit(self.insts.imm, &[rest], bytes);
                self.walk_down(probe, rest, temporary);
                self.moved_to(depth);
            }
            _ => {
                while self.depth < depth {
                    let step = probe.interval.min(depth - self.depth);
                    self.move_sp_to(self.depth + step);
                    if step > UNPROBED_BYTES || self.layout.dynamic {
                        self.touch(probe);
                    }
                }
            }
        }
    }

    /// Lowers the stack pointer by the bytes in `rest`, a page at a time. It counts rather than
    /// comparing addresses, so that even a size that wraps around runs into the guard.
    fn walk_down(&mut self, probe: Probe, rest: u8, more: u8) {
        let (sp, page, control) = (self.registers.sp, probe.interval.into(), &self.target.control);
        let (step, test) = (self.new_label(), self.new_label());
        self.push(control.jump.label(test));
        self.push(Opcode::LABEL.label(step));
        self.emit(self.insts.sub, &[sp, sp], page);
        self.touch(probe);
        self.emit(self.insts.sub, &[rest, rest], page);
        self.push(Opcode::LABEL.label(test));
        self.emit(self.insts.imm, &[more], page);
        self.emit(self.insts.above, &[more, rest, more], 0);
        self.push(Inst::new(control.br_cond.at(Width::W8), &[more]).label(step));
        self.emit(self.insts.grow, &[sp, sp, rest], 0);
        self.touch(probe);
    }

    /// A run-time allocation. It takes over the outgoing arguments' room, which moves beneath it.
    pub(super) fn allocate(&mut self, inst: Inst) {
        let [result, rest, temporary, size] = inst.regs;
        let (sp, outgoing) = (self.registers.sp, i64::from(self.layout.outgoing));
        self.lea(result, sp, outgoing);
        self.emit(self.insts.grow, &[result, result, size], 0);
        self.emit(self.insts.align, &[result, result], -inst.imm);
        let Some(probe) = self.probe() else { return self.lea(sp, result, -outgoing) };
        self.lea(rest, sp, outgoing);
        self.emit(self.insts.grow, &[rest, rest, result], 0);
        self.walk_down(probe, rest, temporary);
    }
}
