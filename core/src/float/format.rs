//! The binary interchange formats.

/// The layout of a binary format of at most 64 bits.
pub trait Format: Copy + 'static {
    /// The width of the exponent field.
    const EXPONENT_BITS: u32;
    /// The width of the fraction field, without the implicit bit.
    const FRACTION_BITS: u32;
    /// The width of a value.
    const BITS: u32 = 1 + Self::EXPONENT_BITS + Self::FRACTION_BITS;
    /// The sign bit.
    const SIGN: u64 = 1 << (Self::BITS - 1);
    /// Positive infinity, which is also the mask of the exponent field.
    const INFINITY: u64 = Self::SIGN - Self::MIN_NORMAL;
    /// The smallest positive normal number.
    const MIN_NORMAL: u64 = 1 << Self::FRACTION_BITS;
    /// The positive quiet NaN with no payload.
    const CANONICAL_NAN: u64 = Self::INFINITY | Self::MIN_NORMAL >> 1;
    /// The exponent field of 1.0.
    const BIAS: i32 = (1 << (Self::EXPONENT_BITS - 1)) - 1;

    /// `value` without its sign. Magnitudes order as the integers do.
    #[inline]
    fn magnitude(value: u64) -> u64 {
        value & (Self::SIGN - 1)
    }

    /// Whether the sign bit is set.
    #[inline]
    fn is_negative(value: u64) -> bool {
        value & Self::SIGN != 0
    }

    /// Whether `value` is a zero of either sign.
    #[inline]
    fn is_zero(value: u64) -> bool {
        Self::magnitude(value) == 0
    }

    /// Whether `value` is an infinity of either sign.
    #[inline]
    fn is_infinite(value: u64) -> bool {
        Self::magnitude(value) == Self::INFINITY
    }

    /// Whether `value` is a NaN of either kind.
    #[inline]
    fn is_nan(value: u64) -> bool {
        Self::magnitude(value) > Self::INFINITY
    }

    /// Whether `value` is a signalling NaN.
    #[inline]
    fn is_signalling(value: u64) -> bool {
        Self::is_nan(value) && Self::magnitude(value) < Self::CANONICAL_NAN
    }

    /// Whether `value` is finite and not zero.
    #[inline]
    fn is_regular(value: u64) -> bool {
        Self::magnitude(value).wrapping_sub(1) < Self::INFINITY - 1
    }

    /// `magnitude` with a sign.
    #[inline]
    fn signed(negative: bool, magnitude: u64) -> u64 {
        u64::from(negative) << (Self::BITS - 1) | magnitude
    }
}

/// Single precision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct F32;

impl Format for F32 {
    const EXPONENT_BITS: u32 = 8;
    const FRACTION_BITS: u32 = 23;
}

/// Double precision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct F64;

impl Format for F64 {
    const EXPONENT_BITS: u32 = 11;
    const FRACTION_BITS: u32 = 52;
}
