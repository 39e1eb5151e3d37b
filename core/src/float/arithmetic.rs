//! The operations that round: each computes enough of the exact result, and rounds once.

use super::round::{Number, POINT, shift_sticky};
use super::{Env, Flags, Format, Rounding};

/// `a + b`.
pub fn add<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if !(F::is_regular(a) && F::is_regular(b)) {
        return add_special::<F>(a, b, env);
    }
    let (large, small) = if F::magnitude(a) < F::magnitude(b) { (b, a) } else { (a, b) };
    let (large, small) = (Number::unpack::<F>(large), Number::unpack::<F>(small));
    let distance = (large.exponent - small.exponent).min(63) as u32;
    let lost = small.significand.trailing_zeros() < distance;
    let aligned = small.significand >> distance | u64::from(lost);
    let sum = if large.negative == small.negative {
        large.significand + aligned
    } else {
        large.significand - aligned
    };
    if sum == 0 {
        return cancelled::<F>(env);
    }
    Number::normalize(large.negative, large.exponent, sum).round::<F>(env)
}

/// A sum with a zero, an infinity or a NaN in it.
fn add_special<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if env.any_nan::<F>(&[a, b]) {
        F::CANONICAL_NAN
    } else if a ^ b == F::SIGN {
        if F::is_zero(a) { cancelled::<F>(env) } else { env.invalid::<F>() }
    } else if F::magnitude(a) < F::magnitude(b) {
        b
    } else {
        a
    }
}

/// The zero that is left when equal magnitudes of opposite signs are added.
fn cancelled<F: Format>(env: &Env) -> u64 {
    F::signed(env.rounding == Rounding::Down, 0)
}

/// `a - b`.
#[inline]
pub fn sub<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    add::<F>(a, b ^ F::SIGN, env)
}

/// `a * b`.
pub fn mul<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if !(F::is_regular(a) && F::is_regular(b)) {
        return mul_special::<F>(a, b, env);
    }
    let product = Wide::product::<F>(a, b);
    let significand = shift_sticky(product.significand, 64) as u64;
    let exponent = product.scale + 64 + POINT as i32;
    Number::normalize(product.negative, exponent, significand).round::<F>(env)
}

/// A product with a zero, an infinity or a NaN in it, which is exact.
fn mul_special<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if env.any_nan::<F>(&[a, b]) {
        return F::CANONICAL_NAN;
    }
    let sign = (a ^ b) & F::SIGN;
    match (F::is_infinite(a) || F::is_infinite(b), F::is_zero(a) || F::is_zero(b)) {
        (true, true) => env.invalid::<F>(),
        (true, false) => sign | F::INFINITY,
        (false, _) => sign,
    }
}

/// `a * b + c`, rounded once. Infinity times zero is invalid even if `c` is a quiet NaN.
pub fn mul_add<F: Format>(a: u64, b: u64, c: u64, env: &mut Env) -> u64 {
    if !(F::is_regular(a) && F::is_regular(b)) {
        return add_special::<F>(mul_special::<F>(a, b, env), c, env);
    }
    if !F::is_regular(c) {
        // Beside an infinity or a NaN, any finite number stands for the product.
        return if F::is_zero(c) { mul::<F>(a, b, env) } else { add_special::<F>(0, c, env) };
    }
    let (product, addend) = (Wide::product::<F>(a, b), Wide::from(Number::unpack::<F>(c)));
    let (high, low) =
        if product.scale < addend.scale { (addend, product) } else { (product, addend) };
    // Bits are lost only at distances where at most one leading bit can cancel.
    let aligned = shift_sticky(low.significand, (high.scale - low.scale) as u32);
    let (negative, sum) = if high.negative == low.negative {
        (high.negative, high.significand + aligned)
    } else {
        (high.negative != (high.significand < aligned), high.significand.abs_diff(aligned))
    };
    if sum == 0 {
        return cancelled::<F>(env);
    }
    Number::scaled(negative, sum, high.scale).round::<F>(env)
}

/// `significand * 2^scale` exactly, with bit 124 or 125 as the highest and the low 20 bits clear.
#[derive(Clone, Copy)]
struct Wide {
    negative: bool,
    scale: i32,
    significand: u128,
}

impl Wide {
    #[inline(always)]
    fn product<F: Format>(a: u64, b: u64) -> Self {
        let (a, b) = (Number::unpack::<F>(a), Number::unpack::<F>(b));
        Self {
            negative: a.negative != b.negative,
            scale: a.exponent + b.exponent - 2 * POINT as i32,
            significand: u128::from(a.significand) * u128::from(b.significand),
        }
    }
}

impl From<Number> for Wide {
    #[inline(always)]
    fn from(number: Number) -> Self {
        Self {
            negative: number.negative,
            scale: number.exponent - 2 * POINT as i32,
            significand: u128::from(number.significand) << POINT,
        }
    }
}

/// `a / b`.
pub fn div<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if !(F::is_regular(a) && F::is_regular(b)) {
        return div_special::<F>(a, b, env);
    }
    let (a, b) = (Number::unpack::<F>(a), Number::unpack::<F>(b));
    let (dividend, divisor) = (Wide::from(a).significand, u128::from(b.significand));
    let quotient = (dividend / divisor) as u64;
    let inexact = u128::from(quotient) * divisor != dividend;
    let negative = a.negative != b.negative;
    Number::normalize(negative, a.exponent - b.exponent, quotient | u64::from(inexact))
        .round::<F>(env)
}

/// A quotient with a zero, an infinity or a NaN in it.
fn div_special<F: Format>(a: u64, b: u64, env: &mut Env) -> u64 {
    if env.any_nan::<F>(&[a, b]) {
        return F::CANONICAL_NAN;
    }
    if F::magnitude(a) == F::magnitude(b) {
        return env.invalid::<F>();
    }
    if F::is_regular(a) && F::is_zero(b) {
        env.flags |= Flags::DIVIDE_BY_ZERO;
    }
    (a ^ b) & F::SIGN | if F::magnitude(a) > F::magnitude(b) { F::INFINITY } else { 0 }
}

/// The square root of `a`.
pub fn sqrt<F: Format>(a: u64, env: &mut Env) -> u64 {
    if env.any_nan::<F>(&[a]) {
        return F::CANONICAL_NAN;
    }
    if F::is_zero(a) || a == F::INFINITY {
        return a;
    }
    if F::is_negative(a) {
        return env.invalid::<F>();
    }
    let a = Number::unpack::<F>(a);
    // An odd exponent moves a factor of two into the radicand, so that it can be halved.
    let radicand = Wide::from(a).significand << (a.exponent & 1);
    let root = radicand.isqrt();
    let significand = root as u64 | u64::from(root * root != radicand);
    Number { negative: false, exponent: a.exponent >> 1, significand }.round::<F>(env)
}
