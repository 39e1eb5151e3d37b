//! Single AArch64 instructions.

use crate::target::Width;

/// The stack pointer. It and [`ZR`] share a number in the encoding, but never a position.
pub const SP: u8 = 31;

/// The zero register.
pub const ZR: u8 = 32;

/// A condition code, under its name in the manual.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Cond { Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le }

impl Cond {
    /// The condition with this code, which is below 14.
    pub const fn from_code(code: u8) -> Self {
        use Cond::*;
        [Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le][code as usize % 14]
    }
}

/// A mnemonic, or one of the manual's aliases. Loads and stores carry the size of their access,
/// and become their unscaled kin where the offset needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Mnemonic {
    Add, Sub, Cmp, Cmn, Neg, And, Orr, Eor, Tst, Mvn, Mov, Movz, Movn, Movk,
    Lsl, Lsr, Asr, Ror, Mul, Madd, Msub, Umulh, Smulh, Udiv, Sdiv, Clz, Rbit, Rev,
    Sxtb, Sxth, Sxtw, Uxtb, Uxth, Csel, Cset,
    Ldr(Width), Ldrs(Width), Str(Width), Ldp, Stp, Adr, Adrp,
    B, BCond(Cond), Bl, Br, Blr, Ret, Cbz, Cbnz, Tbz, Tbnz, Udf, Nop, Bti, Mrs, Msr,
    Fmov, Fadd, Fsub, Fmul, Fdiv, Fneg, Fabs, Fsqrt, Frintx, Fmadd, Fcmp, Fcsel, Fcvt,
    Scvtf, Ucvtf, Fcvtzs, Fcvtzu,
}

/// A memory operand. Each starts with its base register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Addr {
    /// The base plus a constant.
    Offset(u8, i32),
    /// The base plus a register times a scale.
    Indexed(u8, u8, u8),
    /// The base, after it has moved by a constant.
    PreIndexed(u8, i32),
    /// The base, which then moves by a constant.
    PostIndexed(u8, i32),
}

/// An operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// The instruction has no more.
    None,
    /// An integer register of 32 or 64 bits, [`SP`] or [`ZR`].
    Reg(u8, Width),
    /// A float register.
    Float(u8, Width),
    /// A constant.
    Imm(i64),
    /// A left shift of the operand before it.
    Lsl(i64),
    /// A condition.
    Cond(Cond),
    /// Memory.
    Mem(Addr),
    /// A place at this distance from the instruction, or for `adrp` from its page.
    Relative(i32),
    /// The float control register.
    Fpcr,
    /// The float status register.
    Fpsr,
    /// What may land on a `bti`: a jump if true, and a call if false.
    Jumps(bool),
}

/// An instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub mnemonic: Mnemonic,
    /// Its operands, in the manual's order.
    pub operands: [Value; 4],
}

impl Instruction {
    /// An instruction with at most four operands.
    pub fn new(mnemonic: Mnemonic, given: &[Value]) -> Self {
        let mut operands = [Value::None; 4];
        operands[..given.len()].copy_from_slice(given);
        Self { mnemonic, operands }
    }
}
