//! Single x86-64 instructions.

use crate::target::Width;

/// The numbers of the integer registers.
#[allow(missing_docs)]
pub mod registers {
    pub const RAX: u8 = 0;
    pub const RCX: u8 = 1;
    pub const RDX: u8 = 2;
    pub const RBX: u8 = 3;
    pub const RSP: u8 = 4;
    pub const RBP: u8 = 5;
    pub const RSI: u8 = 6;
    pub const RDI: u8 = 7;
    pub const R8: u8 = 8;
    pub const R9: u8 = 9;
    pub const R10: u8 = 10;
    pub const R11: u8 = 11;
    pub const R12: u8 = 12;
    pub const R13: u8 = 13;
    pub const R14: u8 = 14;
    pub const R15: u8 = 15;
}

/// A condition code, under its name in the manuals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Cond { O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G }

impl Cond {
    /// The condition whose code is the low four bits of `code`.
    pub const fn from_code(code: u8) -> Self {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G][code as usize % 16]
    }
}

/// A mnemonic without its size suffix. The float ones also lack their last letter, `s` or `d`.
///
/// `Movzx` and `Movsx` carry the source's width, and the conversions that of their float. `Cvts2s`
/// has the width of its source, and `Cwd` stands for `cbtw`, `cwtd`, `cltd` and `cqto`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Mnemonic {
    Add, Or, And, Sub, Xor, Cmp, Test,
    Mov, Movabs, Movzx(Width), Movsx(Width), Lea, Push, Pop,
    Not, Neg, Mul, Imul, Div, Idiv, Cwd,
    Rol, Ror, Shl, Shr, Sar, Shlx, Shrx, Sarx,
    Bswap, Bsf, Bsr, Lzcnt, Tzcnt, Popcnt,
    Set(Cond), Cmov(Cond), J(Cond), Jmp, Call, Ret, Nop, Endbr64, Ud2,
    Movs, Movaps, Movd, Andps, Xorps, Adds, Subs, Muls, Divs, Sqrts, Ucomis, Vfmadd231s,
    Cvts2s, Cvtsi2s(Width), Cvts2si(Width), Cvtts2si(Width), Ldmxcsr, Stmxcsr,
}

/// What an address counts from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Base {
    /// Zero.
    #[default]
    None,
    /// A register.
    Reg(u8),
    /// The end of the instruction.
    Rip,
    /// The thread's own storage.
    Fs,
}

/// A memory operand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Addr {
    /// The base.
    pub base: Base,
    /// A register, and what it is multiplied by.
    pub index: Option<(u8, u8)>,
    /// The constant part.
    pub disp: i32,
}

/// An operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// The instruction has no more.
    None,
    /// The low part of an integer register.
    Reg(u8, Width),
    /// The second byte of one of the first four registers.
    High(u8),
    /// A vector register.
    Xmm(u8),
    /// A constant, which may be signed or unsigned at the instruction's width.
    Imm(i64),
    /// Memory.
    Mem(Addr),
    /// A place at this distance from the instruction's start, reached in the fewest bytes.
    Relative(i32),
    /// The same, always with a field of 32 bits that a linker can fill.
    Far(i32),
}

/// An instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub mnemonic: Mnemonic,
    /// The size that its suffix names. Instructions with only one size ignore it.
    pub width: Width,
    /// Its operands, in AT&T's order: the destination comes last.
    pub operands: [Value; 3],
}

impl Instruction {
    /// An instruction with at most three operands.
    pub fn new(mnemonic: Mnemonic, width: Width, given: &[Value]) -> Self {
        let mut operands = [Value::None; 3];
        operands[..given.len()].copy_from_slice(given);
        Self { mnemonic, width, operands }
    }
}
