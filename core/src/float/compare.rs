//! Comparison, selection and classification, none of which round.

use super::{Env, Flags, Format};

/// An integer that orders as `value` does, with both zeros equal. NaNs have no place in it.
#[inline]
fn rank<F: Format>(value: u64) -> i64 {
    let magnitude = F::magnitude(value) as i64;
    if F::is_negative(value) { -magnitude } else { magnitude }
}

/// Whether neither operand is a NaN. Even a quiet one raises the invalid flag.
#[inline]
fn ordered<F: Format>(a: u64, b: u64, env: &mut Env) -> bool {
    let unordered = F::is_nan(a) || F::is_nan(b);
    if unordered {
        env.flags |= Flags::INVALID;
    }
    !unordered
}

/// `a == b`. Only a signalling NaN is invalid.
#[inline]
pub fn eq<F: Format>(a: u64, b: u64, env: &mut Env) -> bool {
    !env.any_nan::<F>(&[a, b]) && rank::<F>(a) == rank::<F>(b)
}

/// `a < b`. Any NaN is invalid.
#[inline]
pub fn lt<F: Format>(a: u64, b: u64, env: &mut Env) -> bool {
    ordered::<F>(a, b, env) && rank::<F>(a) < rank::<F>(b)
}

/// `a <= b`. Any NaN is invalid.
#[inline]
pub fn le<F: Format>(a: u64, b: u64, env: &mut Env) -> bool {
    ordered::<F>(a, b, env) && rank::<F>(a) <= rank::<F>(b)
}

/// IEEE 754's minimumNumber: a NaN loses to a number, and -0 is less than +0.
pub fn min<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    sorted::<F>(a, b, env).0
}

/// IEEE 754's maximumNumber: a NaN loses to a number, and -0 is less than +0.
pub fn max<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    sorted::<F>(a, b, env).1
}

/// The smaller and the larger number among `a` and `b`.
#[inline]
fn sorted<F: Format>(a: u64, b: u64, env: &mut Env) -> (u64, u64) {
    if env.any_nan::<F>(&[a, b]) {
        let only = [a, b].into_iter().find(|&value| !F::is_nan(value)).unwrap_or(F::CANONICAL_NAN);
        return (only, only);
    }
    let key = |value| (rank::<F>(value), !F::is_negative(value));
    if key(a) < key(b) { (a, b) } else { (b, a) }
}

/// The mask of RISC-V's `fclass`, with one bit set.
///
/// Bits 0 to 3 are negative infinity, normal, subnormal and zero; bits 4 to 7 are the positive
/// classes in the opposite order; bit 8 is a signalling NaN and bit 9 a quiet one.
pub fn classify<F: Format>(a: u64) -> u64 {
    if F::is_nan(a) {
        return if F::is_signalling(a) { 1 << 8 } else { 1 << 9 };
    }
    let bounds = [1, F::MIN_NORMAL, F::INFINITY];
    let size = bounds.iter().filter(|&&bound| F::magnitude(a) >= bound).count();
    if F::is_negative(a) { 1 << (3 - size) } else { 1 << (4 + size) }
}
