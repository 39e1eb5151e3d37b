//! RV32 and RV64 in user mode: IMAFDC or E, with Zicsr, Zifencei, Zicond, Zba, Zbb, Zbc and Zbs.

mod fpu;
mod fpu_host;
mod fused;
mod hart;
mod inst;
mod interpret;
mod isa;
mod meaning;
mod operand;
mod row;
mod table;
mod text;
mod translate;
mod translate_float;

pub use fpu::{DYNAMIC_ROUNDING, FloatOp};
pub use fused::Fused;
pub use hart::{Hart, NAN_BOX, Reg};
pub use inst::Inst;
pub use isa::{Isa, IsaError};
pub use meaning::{BitOp, CsrOp, Executor, Meaning};
pub use operand::{Operand, Slot, Syntax};
pub use row::Row;
pub use table::{Op, TABLE};
pub use text::ParseError;

use super::Instruction;
use super::alu::Width;

/// The number of the control and status register that holds the accrued floating-point flags.
pub const FFLAGS: i32 = 1;
/// The number of the one that holds the dynamic rounding mode.
pub const FRM: i32 = 2;
/// The number of the one that holds both.
pub const FCSR: i32 = 3;

/// An instruction of a guest whose integer registers have `XLEN` bits, whatever its [`Isa`] says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rv<const XLEN: u32>(pub Inst);

/// The 32-bit guest.
pub type Rv32 = Rv<32>;
/// The 64-bit guest.
pub type Rv64 = Rv<64>;

impl<const XLEN: u32> Rv<XLEN> {
    /// The width of the integer registers.
    pub const WIDTH: Width = match XLEN {
        32 => Width::W32,
        64 => Width::W64,
        _ => panic!("XLEN is 32 or 64"),
    };
}

impl<const XLEN: u32> Instruction for Rv<XLEN> {
    type Isa = Isa;

    const STEP: u8 = 2;
    const MAX_SIZE: u8 = 4;
    const ADDRESS_MASK: u64 = Self::WIDTH.unsigned(u64::MAX);
    const SENTINEL: Self = Self(Inst::blank(Op::Sentinel));

    #[inline(always)]
    fn alignment(isa: Isa) -> u8 {
        isa.alignment()
    }

    #[inline]
    fn decode(isa: Isa, bytes: &[u8]) -> Option<Self> {
        Inst::decode(isa.with_width(Self::WIDTH), bytes).map(Self)
    }

    #[inline(always)]
    fn size(&self) -> u8 {
        self.0.size()
    }
}
