//! The one frame builder. It knows a target only through its [`FrameInsts`] and its registers.
//!
//! From high addresses to low, a frame holds: stack arguments, the return address and the frame
//! pointer, saved integer registers, saved float registers, the canary, locals, spills, run-time
//! allocations, and outgoing arguments.

mod entry_exit;
mod plan;
mod stack;

pub use plan::{FrameLayout, MAX_FRAME_BYTES, Needs, STACK_ALIGN};

use super::allocate::Body;
use super::{Error, MachineCode, Options};
use crate::target::{Area, Flow, FrameInsts, Inst, Mem, Opcode, Registers, Target};

/// A change to the rules that find the caller's registers. Numbers are DWARF's, and the frame
/// address is the caller's stack pointer before its call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unwind {
    /// The frame address is a register plus this.
    FrameAddress(u16, u32),
    /// A register is saved this far below the frame address.
    Saved(u16, u32),
    /// A register holds the caller's value again.
    Restored(u16),
    /// An epilogue starts.
    Remember,
    /// It has ended, and the rules are as they were before it.
    Recall,
}

struct Builder<'a> {
    insts: &'a FrameInsts,
    registers: &'a Registers,
    target: &'a Target,
    layout: FrameLayout,
    code: MachineCode,
    /// How far the stack pointer lies below the frame address, without run-time allocations.
    depth: u32,
    /// Whether unwinding counts from the frame pointer at this point.
    anchored: bool,
}

pub fn build(
    body: &Body,
    needs: &Needs,
    target: &Target,
    options: &Options,
) -> Result<MachineCode, Error> {
    let layout = FrameLayout::plan(body, needs, target, options)?;
    let insts = Vec::with_capacity(body.insts.len() + 64);
    let mut builder = Builder {
        insts: &target.frame,
        registers: &target.registers,
        target,
        layout,
        code: MachineCode { insts, unwind: Vec::new(), labels: body.labels, frame: layout },
        depth: target.registers.return_address_bytes(),
        anchored: false,
    };
    builder.prologue(options);
    for &inst in body.insts {
        if inst.opcode == Opcode::ALLOCATE {
            builder.allocate(inst);
        } else if target.family(inst.opcode).flow == Flow::Leave {
            builder.epilogue(inst);
        } else {
            builder.addressed(inst);
        }
    }
    Ok(builder.code)
}

impl Builder<'_> {
    fn push(&mut self, inst: Inst) {
        self.code.insts.push(inst);
    }

    fn emit(&mut self, opcode: Opcode, regs: &[u8], imm: i64) {
        self.push(Inst::new(opcode, regs).imm(imm));
    }

    fn unwind(&mut self, change: Unwind) {
        self.push(Opcode::UNWIND.imm(self.code.unwind.len() as i64));
        self.code.unwind.push(change);
    }

    fn new_label(&mut self) -> u32 {
        self.code.labels += 1;
        self.code.labels - 1
    }

    /// The base register and displacement of the start of an area.
    fn origin(&self, area: Area) -> Option<(u8, i64)> {
        let (layout, registers) = (&self.layout, self.registers);
        let below = match area {
            Area::Incoming => 0,
            Area::Canary => layout.canary,
            Area::Locals => layout.locals,
            Area::Spills => layout.spills,
            Area::Outgoing => return Some((registers.sp, 0)),
            Area::None | Area::Register | Area::Label | Area::Symbol => return None,
        };
        let (base, depth) = if layout.dynamic {
            (registers.fp, plan::RECORD_BYTES)
        } else {
            (registers.sp, layout.depth)
        };
        Some((base, i64::from(depth) - i64::from(below)))
    }

    /// Appends `inst` with a real address, by way of the scratch register if it cannot reach it.
    #[inline]
    fn addressed(&mut self, mut inst: Inst) {
        if let Some((base, start)) = self.origin(inst.mem.area) {
            let disp = (start + i64::from(inst.mem.disp)) as i32;
            inst.mem = Mem { area: Area::Register, base, disp, ..inst.mem };
        }
        let Mem { area, base, disp, .. } = inst.mem;
        if area == Area::Register
            && self.insts.reaches.is_some_and(|reaches| !reaches(inst.opcode, disp))
        {
            let scratch = self.registers.scratch[0];
            self.emit(self.insts.imm, &[scratch], disp.unsigned_abs().into());
            self.emit(
                if disp < 0 { self.insts.grow } else { self.insts.sum },
                &[scratch, base, scratch],
                0,
            );
            inst.mem = Mem { base: scratch, disp: 0, ..inst.mem };
        }
        self.push(inst);
    }

    fn lea(&mut self, result: u8, base: u8, disp: i64) {
        self.addressed(Inst::new(self.insts.lea, &[result]).mem(Mem::at(base, disp as i32)));
    }
}
