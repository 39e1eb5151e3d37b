//! The working form of a number, and the one place where results are rounded.

use super::{Env, Flags, Format, Rounding};

/// The bit of a significand that is worth one. The bit above it is room for a carry.
pub const POINT: u32 = 62;

/// A finite number other than zero: `significand * 2^(exponent - POINT)`.
///
/// Bit [`POINT`] is the highest that is set. Bit 0 is sticky: it is set if anything was dropped
/// below it, which is all that rounding needs to know of the dropped part.
#[derive(Clone, Copy)]
pub struct Number {
    pub negative: bool,
    pub exponent: i32,
    pub significand: u64,
}

impl Number {
    /// The number in `value`, which must be [regular](Format::is_regular).
    #[inline(always)]
    pub fn unpack<F: Format>(value: u64) -> Self {
        let negative = F::is_negative(value);
        let field = (F::magnitude(value) >> F::FRACTION_BITS) as i32;
        let fraction = (value & (F::MIN_NORMAL - 1)) << (POINT - F::FRACTION_BITS);
        if field == 0 {
            std::hint::cold_path();
            return Self::normalize(negative, 1 - F::BIAS, fraction);
        }
        Self { negative, exponent: field - F::BIAS, significand: 1 << POINT | fraction }
    }

    /// `significand * 2^(exponent - POINT)`, for any significand but zero.
    #[inline(always)]
    pub fn normalize(negative: bool, exponent: i32, significand: u64) -> Self {
        let zeros = significand.leading_zeros();
        let top = significand << zeros;
        Self { negative, exponent: exponent + 1 - zeros as i32, significand: top >> 1 | top & 1 }
    }

    /// `integer * 2^scale`, for any integer but zero.
    #[inline(always)]
    pub fn scaled(negative: bool, integer: u128, scale: i32) -> Self {
        let zeros = integer.leading_zeros();
        let significand = shift_sticky(integer << zeros, 127 - POINT) as u64;
        Self { negative, exponent: scale + 127 - zeros as i32, significand }
    }

    /// The nearest value of `F` under the rounding mode.
    #[inline(always)]
    pub fn round<F: Format>(self, env: &mut Env) -> u64 {
        if self.exponent < 1 - F::BIAS || self.exponent >= F::BIAS {
            return self.round_extreme::<F>(env);
        }
        F::signed(self.negative, self.round_magnitude::<F>(env))
    }

    /// The implicit bit adds one to the exponent field, and so does a carry out of the fraction.
    #[inline(always)]
    fn round_magnitude<F: Format>(self, env: &mut Env) -> u64 {
        let kept = round_off(self.negative, self.significand, POINT - F::FRACTION_BITS, env);
        (((self.exponent + F::BIAS - 1) as u64) << F::FRACTION_BITS) + kept
    }

    /// Rounds a number that may overflow or underflow.
    #[cold]
    fn round_extreme<F: Format>(self, env: &mut Env) -> u64 {
        let magnitude =
            if self.exponent < 0 { self.round_small::<F>(env) } else { self.round_large::<F>(env) };
        F::signed(self.negative, magnitude)
    }

    fn round_large<F: Format>(self, env: &mut Env) -> u64 {
        if self.exponent == F::BIAS {
            let magnitude = self.round_magnitude::<F>(env);
            if magnitude < F::INFINITY {
                return magnitude;
            }
        }
        env.flags |= Flags::OVERFLOW | Flags::INEXACT;
        let stays_finite = match env.rounding {
            Rounding::NearestEven | Rounding::NearestAway => false,
            Rounding::TowardZero => true,
            Rounding::Down => !self.negative,
            Rounding::Up => self.negative,
        };
        F::INFINITY - u64::from(stays_finite)
    }

    fn round_small<F: Format>(self, env: &mut Env) -> u64 {
        let dropped = POINT - F::FRACTION_BITS;
        let shortfall = (1 - F::BIAS - self.exponent) as u32;
        // Tininess is judged on the result that an unbounded exponent would give.
        let unbounded = round_off(self.negative, self.significand, dropped, &mut env.clone());
        let tiny = shortfall > 1 || unbounded < 2 * F::MIN_NORMAL;
        let subnormal = shift_sticky(self.significand.into(), shortfall) as u64;
        if tiny && subnormal.trailing_zeros() < dropped {
            env.flags |= Flags::UNDERFLOW;
        }
        round_off(self.negative, subnormal, dropped, env)
    }
}

/// Shifts right by any amount, and sets bit 0 if a set bit is lost.
#[inline(always)]
pub fn shift_sticky(value: u128, amount: u32) -> u128 {
    value >> amount.min(127) | u128::from(value.trailing_zeros() < amount.min(127))
}

/// Rounds away the low `dropped` bits, 1 to 63, of a magnitude below 2^63.
#[inline(always)]
pub fn round_off(negative: bool, magnitude: u64, dropped: u32, env: &mut Env) -> u64 {
    let mask = (1 << dropped) - 1;
    let increment = match env.rounding {
        Rounding::NearestEven => (mask >> 1) + (magnitude >> dropped & 1),
        Rounding::NearestAway => (mask >> 1) + 1,
        Rounding::Down if negative => mask,
        Rounding::Up if !negative => mask,
        Rounding::TowardZero | Rounding::Down | Rounding::Up => 0,
    };
    if magnitude & mask != 0 {
        env.flags |= Flags::INEXACT;
    }
    (magnitude + increment) >> dropped
}
