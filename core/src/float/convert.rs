//! Conversions between formats, and to and from integers.

use super::round::{Number, POINT, round_off, shift_sticky};
use super::{Env, Flags, Format};

/// `a` in another format.
pub fn convert<From: Format, To: Format>(a: u64, env: &mut Env) -> u64 {
    if From::is_regular(a) {
        Number::unpack::<From>(a).round::<To>(env)
    } else if env.any_nan::<From>(&[a]) {
        To::CANONICAL_NAN
    } else {
        To::signed(From::is_negative(a), if From::is_zero(a) { 0 } else { To::INFINITY })
    }
}

/// The value nearest to an integer.
#[inline]
pub fn from_int<F: Format>(value: i128, env: &mut Env) -> u64 {
    if value == 0 {
        return 0;
    }
    Number::scaled(value < 0, value.unsigned_abs(), 0).round::<F>(env)
}

/// `a` rounded to an integer of 1 to 64 `bits`, in two's complement with the higher bits clear.
///
/// A result out of range is invalid rather than inexact, and saturates. A NaN gives the maximum.
#[inline]
pub fn to_int<F: Format>(a: u64, bits: u32, signed: bool, env: &mut Env) -> u64 {
    let lowest: i128 = if signed { -(1 << (bits - 1)) } else { 0 };
    let highest = lowest + (1 << bits) - 1;
    let mut rounding = *env;
    let magnitude = integer_magnitude::<F>(a, &mut rounding);
    let value = if F::is_negative(a) && !F::is_nan(a) { -magnitude } else { magnitude };
    let clamped = value.clamp(lowest, highest);
    env.flags |= if clamped == value { rounding.flags } else { Flags::INVALID };
    clamped as u64 & u64::MAX >> (64 - bits)
}

/// The magnitude of `a` rounded to an integer, or one beyond 64 bits if it is no smaller.
#[inline]
fn integer_magnitude<F: Format>(a: u64, env: &mut Env) -> i128 {
    if !F::is_regular(a) {
        return if F::is_zero(a) { 0 } else { 1 << 64 };
    }
    let Number { negative, exponent, significand } = Number::unpack::<F>(a);
    if exponent >= POINT as i32 {
        return i128::from(significand) << (exponent as u32 - POINT).min(2);
    }
    let fraction_bits = (POINT as i32 - exponent) as u32;
    let dropped = fraction_bits.min(POINT);
    let significand = shift_sticky(significand.into(), fraction_bits - dropped) as u64;
    round_off(negative, significand, dropped, env).into()
}
