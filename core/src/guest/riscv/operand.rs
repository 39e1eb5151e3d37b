//! The operands that rows of the table are made of: where their bits lie, and what they may be.

use super::{Inst, Isa, Reg};
use crate::guest::alu::sign_extend;

/// How an operand reads in assembly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// An integer register.
    X,
    /// A floating-point register.
    F,
    /// An integer register in parentheses: the base of an address.
    Base,
    /// A number that is added to the base that follows it.
    Offset,
    /// A number.
    Number,
    /// The upper 20 bits of a number.
    Upper,
    /// A distance in bytes from the instruction's own address.
    Target,
    /// A control and status register.
    Csr,
    /// A rounding mode, left out when it is dynamic.
    Rounding,
    /// The acquire and release bits, as a suffix of the mnemonic.
    Ordering,
    /// The accesses on one side of a fence.
    FenceSet,
    /// A register that the mnemonic implies.
    Implied,
    /// Bits that hardware ignores and assembly cannot express.
    Ignored,
}

/// The fields of [`Inst`] that hold an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The destination.
    Rd,
    /// The first source.
    Rs1,
    /// The second source.
    Rs2,
    /// The destination, which is the first source too.
    RdRs1,
    /// The immediate, from the given bit upwards.
    Imm(u8),
}

/// Values that fit an operand's bits, but are reserved or mean another instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Except {
    Nothing,
    Zero,
    StackPointer,
    XlenOrMore,
    ReservedRounding,
}

/// One operand of an opcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// How it is written.
    pub syntax: Syntax,
    /// Where a decoded instruction keeps it.
    pub slot: Slot,
    /// Runs of bits: the lowest in the instruction, the lowest in the value, and their number.
    runs: &'static [(u8, u8, u8)],
    signed: bool,
    bias: u8,
    except: Except,
}

impl Operand {
    const fn new(syntax: Syntax, slot: Slot, runs: &'static [(u8, u8, u8)]) -> Self {
        Self { syntax, slot, runs, signed: false, bias: 0, except: Except::Nothing }
    }

    const fn number(syntax: Syntax, runs: &'static [(u8, u8, u8)]) -> Self {
        Self::new(syntax, Slot::Imm(0), runs)
    }

    const fn signed(self) -> Self {
        Self { signed: true, ..self }
    }

    const fn plus(self, bias: u8) -> Self {
        Self { bias, ..self }
    }

    const fn except(self, except: Except) -> Self {
        Self { except, ..self }
    }

    const fn written(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }

    const fn in_slot(self, slot: Slot) -> Self {
        Self { slot, ..self }
    }

    /// The bits that the operand takes in the instruction, and those that they set in its value.
    #[inline(always)]
    pub const fn masks(&self) -> (u32, u32) {
        let (mut word, mut value, mut index) = (0, 0, 0);
        while index < self.runs.len() {
            let (from, to, len) = self.runs[index];
            word |= ((1 << len) - 1) << from;
            value |= ((1 << len) - 1) << to;
            index += 1;
        }
        (word, value)
    }

    /// The lowest and highest values that fit, and the distance between neighbours.
    #[inline(always)]
    pub const fn range(&self) -> (i32, i32, i32) {
        let mask = self.masks().1;
        let step = if mask == 0 { 1 } else { 1 << mask.trailing_zeros() };
        if self.signed {
            let top = 1u32 << mask.ilog2();
            (top.wrapping_neg() as i32, (mask - top) as i32, step)
        } else {
            (self.bias as i32, self.bias as i32 + mask as i32, step)
        }
    }

    /// True for operands that name an integer register.
    #[inline(always)]
    pub const fn is_x(&self) -> bool {
        matches!(self.syntax, Syntax::X | Syntax::Base | Syntax::Implied)
    }

    /// True if an instruction of `isa` can have `value` here.
    pub fn admits(&self, isa: Isa, value: i32) -> bool {
        let (low, high, step) = self.range();
        (low..=high).contains(&value) && value % step == 0 && self.is_legal(isa, value)
    }

    #[inline(always)]
    pub(super) fn is_legal(&self, isa: Isa, value: i32) -> bool {
        let excepted = match self.except {
            Except::Nothing => false,
            Except::Zero => value == 0,
            Except::StackPointer => value == Reg::Sp as i32,
            Except::XlenOrMore => value >= isa.width().bits() as i32,
            Except::ReservedRounding => matches!(value, 5 | 6),
        };
        !(excepted || self.is_x() && value >= isa.registers().into())
    }

    #[inline(always)]
    pub(super) fn extract(&self, word: u32) -> i32 {
        let mut value = 0;
        for &(from, to, len) in self.runs {
            value |= (word >> from & ((1 << len) - 1)) << to;
        }
        match self.signed {
            true => sign_extend(value.into(), self.masks().1.ilog2() + 1) as i32,
            false => (value + u32::from(self.bias)) as i32,
        }
    }

    pub(super) fn insert(&self, value: i32) -> u32 {
        let value = (value as u32).wrapping_sub(self.bias.into());
        self.runs.iter().map(|&(from, to, len)| (value >> to & ((1 << len) - 1)) << from).sum()
    }

    /// The bits of the immediate that belong to an operand at `shift`.
    #[inline(always)]
    fn imm_mask(&self, shift: u8) -> i32 {
        match self.syntax {
            Syntax::Offset | Syntax::Number | Syntax::Upper | Syntax::Target | Syntax::Csr => -1,
            _ => (self.masks().1 << shift) as i32,
        }
    }

    /// The operand's value in `inst`; for a register, its number.
    #[inline(always)]
    pub fn get(&self, inst: &Inst) -> i32 {
        match self.slot {
            Slot::Rd | Slot::RdRs1 => inst.rd as i32,
            Slot::Rs1 => inst.rs1 as i32,
            Slot::Rs2 => inst.rs2 as i32,
            Slot::Imm(shift) => (inst.imm & self.imm_mask(shift)) >> shift,
        }
    }

    /// Gives the operand `value` in `inst`.
    #[inline(always)]
    pub fn set(&self, inst: &mut Inst, value: i32) {
        let reg = Reg::new(value as u32);
        match self.slot {
            Slot::Rd => inst.rd = reg,
            Slot::Rs1 => inst.rs1 = reg,
            Slot::Rs2 => inst.rs2 = reg,
            Slot::RdRs1 => (inst.rd, inst.rs1) = (reg, reg),
            Slot::Imm(shift) => inst.imm = inst.imm & !self.imm_mask(shift) | value << shift,
        }
    }
}

/// The operands by name. `C_` marks those of compressed instructions, and `3` a three-bit register.
pub(super) mod named {
    use super::Except::{ReservedRounding, StackPointer, XlenOrMore, Zero};
    use super::Operand as O;
    use super::Slot::*;
    use super::Syntax::*;

    pub const RD: O = O::new(X, Rd, &[(7, 0, 5)]);
    pub const RS1: O = O::new(X, Rs1, &[(15, 0, 5)]);
    pub const RS2: O = O::new(X, Rs2, &[(20, 0, 5)]);
    pub const BASE: O = RS1.written(Base);
    pub const FD: O = RD.written(F);
    pub const FS1: O = RS1.written(F);
    pub const FS2: O = RS2.written(F);
    pub const FS3: O = O::new(F, Imm(3), &[(27, 0, 5)]);
    pub const RM: O = O::number(Rounding, &[(12, 0, 3)]).except(ReservedRounding);
    pub const IMM: O = O::number(Number, &[(20, 0, 12)]).signed();
    pub const LOAD: O = IMM.written(Offset);
    pub const STORE: O = O::number(Offset, &[(7, 0, 5), (25, 5, 7)]).signed();
    pub const UPPER: O = O::number(Upper, &[(12, 12, 20)]).signed();
    pub const SHIFT: O = O::number(Number, &[(20, 0, 6)]).except(XlenOrMore);
    pub const SHIFT5: O = O::number(Number, &[(20, 0, 5)]);
    pub const BRANCH: O =
        O::number(Target, &[(8, 1, 4), (25, 5, 6), (7, 11, 1), (31, 12, 1)]).signed();
    pub const JUMP: O =
        O::number(Target, &[(21, 1, 10), (20, 11, 1), (12, 12, 8), (31, 20, 1)]).signed();
    pub const CSR: O = O::number(Csr, &[(20, 0, 12)]);
    pub const UIMM: O = RS1.written(Number);
    pub const AQRL: O = O::number(Ordering, &[(25, 0, 2)]);
    pub const PRED: O = O::new(FenceSet, Imm(4), &[(24, 0, 4)]);
    pub const SUCC: O = O::number(FenceSet, &[(20, 0, 4)]);
    pub const NO_FM: O = O::new(Ignored, Imm(8), &[(28, 0, 4)]);
    pub const NO_IMM: O = O::number(Ignored, &[(20, 0, 12)]);
    pub const NO_RD: O = RD.written(Ignored);
    pub const NO_RS1: O = RS1.written(Ignored);

    pub const C_RD_NZ: O = RD.except(Zero);
    pub const C_RD_NSP: O = RD.except(StackPointer);
    pub const C_RDRS1: O = RD.in_slot(RdRs1);
    pub const C_RDRS1_NZ: O = C_RDRS1.except(Zero);
    pub const C_RS1_NZ: O = C_RD_NZ.in_slot(Rs1);
    pub const C_RS2: O = O::new(X, Rs2, &[(2, 0, 5)]);
    pub const C_RS2_NZ: O = C_RS2.except(Zero);
    pub const C_FS2: O = C_RS2.written(F);
    pub const C_RD3: O = O::new(X, Rd, &[(2, 0, 3)]).plus(8);
    pub const C_FD3: O = C_RD3.written(F);
    pub const C_RS2_3: O = C_RD3.in_slot(Rs2);
    pub const C_FS2_3: O = C_RS2_3.written(F);
    pub const C_RS1_3: O = O::new(X, Rs1, &[(7, 0, 3)]).plus(8);
    pub const C_RDRS1_3: O = C_RS1_3.in_slot(RdRs1);
    pub const C_BASE3: O = C_RS1_3.written(Base);
    pub const C_SP: O = O::new(X, Rs1, &[]).plus(2);
    pub const C_SPSP: O = C_SP.in_slot(RdRs1);
    pub const C_BASE_SP: O = C_SP.written(Base);
    pub const C_RA: O = O::new(Implied, Rd, &[]).plus(1);
    pub const C_IMM: O = O::number(Number, &[(2, 0, 5), (12, 5, 1)]).signed();
    pub const C_SHIFT: O = O::number(Number, &[(2, 0, 5), (12, 5, 1)]).except(XlenOrMore);
    pub const C_UPPER: O = O::number(Upper, &[(2, 12, 5), (12, 17, 1)]).signed().except(Zero);
    pub const C_IMM4: O =
        O::number(Number, &[(6, 2, 1), (5, 3, 1), (11, 4, 2), (7, 6, 4)]).except(Zero);
    pub const C_IMM16: O =
        O::number(Number, &[(6, 4, 1), (2, 5, 1), (5, 6, 1), (3, 7, 2), (12, 9, 1)])
            .signed()
            .except(Zero);
    pub const C_WORD: O = O::number(Offset, &[(6, 2, 1), (10, 3, 3), (5, 6, 1)]);
    pub const C_DOUBLE: O = O::number(Offset, &[(10, 3, 3), (5, 6, 2)]);
    pub const C_LWSP: O = O::number(Offset, &[(4, 2, 3), (12, 5, 1), (2, 6, 2)]);
    pub const C_LDSP: O = O::number(Offset, &[(5, 3, 2), (12, 5, 1), (2, 6, 3)]);
    pub const C_SWSP: O = O::number(Offset, &[(9, 2, 4), (7, 6, 2)]);
    pub const C_SDSP: O = O::number(Offset, &[(10, 3, 3), (7, 6, 3)]);
    pub const C_BRANCH: O =
        O::number(Target, &[(3, 1, 2), (10, 3, 2), (2, 5, 1), (5, 6, 2), (12, 8, 1)]).signed();
    pub const C_JUMP: O = O::number(
        Target,
        &[
            (3, 1, 3),
            (11, 4, 1),
            (2, 5, 1),
            (7, 6, 1),
            (6, 7, 1),
            (9, 8, 2),
            (8, 10, 1),
            (12, 11, 1),
        ],
    )
    .signed();
}
