//! Instructions that use what their neighbours have just made, which is where translators carry
//! knowledge from one instruction to the next.

use dissent_core::guest::riscv::{Inst, Op, Reg, Slot, Syntax};

use super::builder::Builder;
use super::catalog::{Family, Regs, only};
use super::memory::{LOADS, STORES};
use crate::checks::exec::field::{Field, destination, is_atomic};

/// The opcodes that compilers emit most, and so that translators have most shortcuts for.
const COMMON: &[Op] = &[
    Op::Addi,
    Op::Addi,
    Op::Addi,
    Op::Add,
    Op::Add,
    Op::Addiw,
    Op::Addiw,
    Op::Sub,
    Op::Andi,
    Op::Or,
    Op::Xor,
    Op::Slli,
    Op::Srli,
];
const COMPARISONS: &[Op] = &[Op::Slt, Op::Sltu, Op::Slti, Op::Sltiu, Op::Andi, Op::Xor, Op::Sub];
const CONSTANTS: &[Op] = &[Op::Lui, Op::Lui, Op::Addi, Op::Addi, Op::Auipc];

/// What writes an integer register. Translators handle each in a place of its own.
#[derive(Clone, Copy)]
enum Unit {
    Integer,
    Constant,
    Float,
    Load,
    Atomic,
    Reservation,
    Csr,
}

const UNITS: [(Unit, u32); 7] = [
    (Unit::Integer, 10),
    (Unit::Constant, 2),
    (Unit::Float, 6),
    (Unit::Load, 6),
    (Unit::Atomic, 4),
    (Unit::Reservation, 1),
    (Unit::Csr, 1),
];

impl Builder<'_, '_> {
    /// A result of any unit, and straight after it an instruction of any unit that reads it.
    pub fn chain(&mut self) -> Option<()> {
        let into = if self.entropy.one_in(8) { Reg::Zero } else { self.temporary(Regs::MAX)? };
        if self.entropy.one_in(4) {
            // What is known on one path does not hold where two paths meet.
            let branch = self.unaimed(Family::Branch)?;
            self.scoped(|builder| match builder.entropy.one_in(2) {
                true if into != Reg::Zero => builder.constant(into),
                _ => builder.produce(into),
            })?;
            self.aim(branch, self.here)?;
        } else {
            self.produce(into)?;
        }
        self.consume(into)
    }

    /// A comparison, and a branch on its result.
    pub fn compare_and_branch(&mut self) -> Option<()> {
        let op = self.pick_among(COMPARISONS)?;
        let comparison = self.fill(op)?;
        self.emit(comparison)?;
        self.branch_on(comparison.rd)
    }

    /// A value, another unit's write to the same register, and a use that must see the second.
    pub fn redefinition(&mut self) -> Option<()> {
        if self.entropy.one_in(2) {
            return self.plainest_redefinition();
        }
        let is_constant = self.entropy.one_in(2);
        let op = self.pick_among(if is_constant { CONSTANTS } else { COMMON })?;
        let mut first = Inst { rd: self.temporary(Regs::MAX)?, ..self.fill(op)? };
        match op {
            Op::Addi if is_constant => first.rs1 = Reg::Zero,
            Op::Addi | Op::Addiw => first.imm = 0,
            _ => {}
        }
        self.emit(first)?;
        // What is known of a copy also ends when its source changes.
        let source_changes = first.rs1 != Reg::Zero && self.entropy.one_in(2);
        self.produce(if source_changes { first.rs1 } else { first.rd })?;
        self.consume(first.rd)
    }

    /// The form that constant propagation meets most, so that each opcode gets its turn in it.
    fn plainest_redefinition(&mut self) -> Option<()> {
        let (op, rd) = (self.pick_among(&[Op::Lui, Op::Addi])?, self.temporary(Regs::MAX)?);
        let constant = Inst { rd, rs1: Reg::Zero, ..self.fill(op)? };
        self.emit(constant)?;
        let unit = self.entropy.pick(&[
            Unit::Float,
            Unit::Float,
            Unit::Float,
            Unit::Load,
            Unit::Atomic,
            Unit::Csr,
        ]);
        self.produce_by(unit, rd)?;
        let op = self.pick_among(&[Op::Addi, Op::Addi, Op::Add])?;
        self.emit_reading(op, rd).map(drop)
    }

    /// Reads x0 if the last instruction wrote it.
    pub fn read_x0(&mut self) -> Option<()> {
        let wrote = destination(&self.code.last()?.inst) == Some(Field::X(Reg::Zero));
        (wrote && self.entropy.one_in(2)).then_some(())?;
        let op = self.pick_among(COMMON)?;
        self.emit_reading(op, Reg::Zero).map(drop)
    }

    /// Gives `rd` a value that a translator can know.
    pub fn constant(&mut self, rd: Reg) -> Option<()> {
        (self.writable() & only(rd) != 0).then_some(())?;
        let op = self.pick_among(&[Op::Addi, Op::Addi, Op::Addi, Op::Lui, Op::CLi])?;
        let mut constant = Inst { rd, rs1: Reg::Zero, ..self.fill(op)? };
        if op == Op::Addi && self.entropy.one_in(3) {
            // Multiplications and divisions by these become shifts.
            constant.imm = self.entropy.pick(&[1, 1, 1, -1]) << self.entropy.below(11);
        }
        self.emit(constant).map(drop)
    }

    /// Writes `into`, by one unit or another.
    fn produce(&mut self, into: Reg) -> Option<()> {
        let unit = UNITS[self.entropy.weighted(&UNITS.map(|(_, weight)| weight))].0;
        self.produce_by(unit, into)
    }

    fn produce_by(&mut self, unit: Unit, into: Reg) -> Option<()> {
        let start = self.code.len();
        self.regs.wished_destination = Some(into);
        match unit {
            Unit::Integer => drop(self.plain(Family::Integer)?),
            Unit::Constant => self.constant(into)?,
            Unit::Float => {
                let writes_x =
                    |op: &Op| matches!(destination(&Inst::blank(*op)), Some(Field::X(_)));
                let op = (0..12).find_map(|_| self.pick_op(Family::Float).filter(writes_x))?;
                let conversion = self.fill(op)?;
                self.emit(conversion)?;
            }
            Unit::Load => {
                let op = self.pick_among(LOADS)?;
                self.access_with(op)?;
            }
            Unit::Atomic => {
                let is_update = |op: &Op| is_atomic(op.row().meaning);
                let op = (0..8).find_map(|_| self.pick_op(Family::Access).filter(is_update))?;
                self.access_with(op)?;
            }
            Unit::Reservation => self.reservation()?,
            Unit::Csr => self.control_register()?,
        }
        let mut written = self.code[start..].iter().filter_map(|placed| destination(&placed.inst));
        written.any(|field| field == Field::X(into)).then_some(())
    }

    fn consume(&mut self, reg: Reg) -> Option<()> {
        let op = match self.entropy.below(14) {
            // A result that is never read still has its other effects.
            12 | 13 => return self.constant(reg),
            0 | 1 => return self.branch_on(reg),
            2 => {
                let op = self.pick_among(STORES)?;
                self.regs.wished_source = Some(reg);
                return self.access_with(op).map(drop);
            }
            3 => self.pick_among(&[Op::FcvtSW, Op::FcvtDWu, Op::FcvtDL, Op::FmvWX, Op::FmvDX])?,
            4..=6 => self.pick_op(Family::Integer)?,
            _ => self.pick_among(COMMON)?,
        };
        self.emit_reading(op, reg).map(drop)
    }

    /// An instruction of `op` with `reg` as one of its sources, and often as its destination.
    fn emit_reading(&mut self, op: Op, reg: Reg) -> Option<usize> {
        let mut reader = self.fill(op)?;
        let has =
            |slot| op.row().operands.iter().any(|one| one.slot == slot && one.syntax == Syntax::X);
        if has(Slot::Rs2) && (!has(Slot::Rs1) || self.entropy.one_in(2)) {
            reader.rs2 = reg;
        } else if has(Slot::Rs1) {
            reader.rs1 = reg;
        }
        let may_overwrite = reg != Reg::Zero && self.writable() & only(reg) != 0;
        if has(Slot::Rd) && may_overwrite && self.entropy.one_in(3) {
            reader.rd = reg;
        }
        // A move, or a sign extension.
        if matches!(op, Op::Addi | Op::Addiw) && self.entropy.one_in(3) {
            reader.imm = 0;
        }
        self.emit(reader)
    }

    /// A branch on `reg`, over one instruction.
    fn branch_on(&mut self, reg: Reg) -> Option<()> {
        let op =
            self.pick_among(&[Op::Beq, Op::Bne, Op::Beq, Op::Bne, Op::Blt, Op::Bge, Op::Bltu])?;
        let mut branch = Inst { rs1: reg, ..self.fill(op)? };
        if !self.entropy.one_in(4) {
            branch.rs2 = Reg::Zero;
        }
        let branch = self.emit(branch)?;
        self.scoped(|builder| builder.plain(Family::Integer))?;
        self.aim(branch, self.here)
    }
}
