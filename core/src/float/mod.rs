//! Exact IEEE 754 arithmetic in software.
//!
//! Values are raw bits in the low [`Format::BITS`] of a `u64`, whose other bits must be zero.
//! Where the standard leaves a choice, RISC-V's is taken: every NaN result is the canonical one,
//! tininess is detected after rounding, and conversions to integers saturate.

mod arithmetic;
mod compare;
mod convert;
mod format;
mod round;

pub use arithmetic::{add, div, mul, mul_add, sqrt, sub};
pub use compare::{classify, eq, le, lt, max, min};
pub use convert::{convert, from_int, to_int};
pub use format::{F32, F64, Format};

/// A rounding mode. The discriminants are RISC-V's encodings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Rounding {
    /// To the nearest value, and to the even one of two equally near.
    #[default]
    NearestEven,
    /// Toward zero.
    TowardZero,
    /// Toward negative infinity.
    Down,
    /// Toward positive infinity.
    Up,
    /// To the nearest value, and to the larger magnitude of two equally near.
    NearestAway,
}

impl Rounding {
    /// Every mode, indexed by its discriminant.
    pub const ALL: [Self; 5] =
        [Self::NearestEven, Self::TowardZero, Self::Down, Self::Up, Self::NearestAway];
}

bitflags::bitflags! {
    /// Exception flags, at the bits that they have in RISC-V's `fflags`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// The result was rounded.
        const INEXACT = 1;
        /// The result is tiny and was rounded.
        const UNDERFLOW = 2;
        /// The rounded result exceeds the largest finite value.
        const OVERFLOW = 4;
        /// A finite number other than zero was divided by zero.
        const DIVIDE_BY_ZERO = 8;
        /// The operation has no meaningful result, or an operand is a signalling NaN.
        const INVALID = 16;
    }
}

/// The rounding mode that operations obey, and the flags that they accumulate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Env {
    /// How inexact results are rounded.
    pub rounding: Rounding,
    /// Operations set flags, and never clear them.
    pub flags: Flags,
}

impl Env {
    /// An environment with no flag set.
    pub const fn new(rounding: Rounding) -> Self {
        Self { rounding, flags: Flags::empty() }
    }

    /// The result of an invalid operation.
    fn invalid<F: Format>(&mut self) -> u64 {
        self.flags |= Flags::INVALID;
        F::CANONICAL_NAN
    }

    /// Whether any operand is a NaN. A signalling one raises the invalid flag.
    fn any_nan<F: Format>(&mut self, operands: &[u64]) -> bool {
        if operands.iter().any(|&operand| F::is_signalling(operand)) {
            self.flags |= Flags::INVALID;
        }
        operands.iter().any(|&operand| F::is_nan(operand))
    }
}
