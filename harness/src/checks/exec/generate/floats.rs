//! Floating-point values that make ties, subnormals, overflows and cancellations on purpose.

use dissent_core::float::{self, Env, F32, F64, Format, Rounding};

use crate::entropy::Entropy;

fn env() -> Env {
    Env::new(Rounding::NearestEven)
}

struct Fields<F>(std::marker::PhantomData<F>);

impl<F: Format> Fields<F> {
    const PRECISION: i64 = F::FRACTION_BITS as i64 + 1;
    const TOP: i64 = (1 << F::EXPONENT_BITS) - 1;
    const BIAS: i64 = Self::TOP / 2;
    const FRACTION: u64 = (1 << F::FRACTION_BITS) - 1;

    fn exponent(value: u64) -> i64 {
        (value >> F::FRACTION_BITS) as i64 & Self::TOP
    }

    /// A finite value; one too small for `exponent` becomes subnormal.
    fn compose(exponent: i64, fraction: u64) -> u64 {
        match exponent {
            ..=0 => (fraction | 1 << F::FRACTION_BITS) >> (1 - exponent).min(63),
            _ => (exponent.min(Self::TOP - 1) as u64) << F::FRACTION_BITS | fraction,
        }
    }

    fn fraction(entropy: &mut Entropy) -> u64 {
        let (junk, bit) = (entropy.bits(), entropy.below(F::FRACTION_BITS as usize));
        let (all, half) = (Self::FRACTION, 1 << (F::FRACTION_BITS - 1));
        all & entropy.pick(&[
            0,
            0,
            0,
            1,
            all,
            all,
            all - 1,
            half,
            half | 1,
            1 << bit,
            all << bit,
            all >> bit,
            junk << bit,
            junk << (F::FRACTION_BITS / 2),
            junk,
            junk,
        ])
    }

    /// A positive value of its own.
    fn fresh(entropy: &mut Entropy) -> u64 {
        let (infinity, quiet) =
            ((Self::TOP as u64) << F::FRACTION_BITS, 1 << (F::FRACTION_BITS - 1));
        let fraction = Self::fraction(entropy);
        let exponent = match entropy.below(20) {
            0 | 1 => return 0,
            2 => return infinity,
            3 => return infinity | quiet | entropy.pick(&[0, fraction]),
            4 => return infinity | (fraction & !quiet).max(1),
            5 => return fraction,
            6 => entropy.between(0, 2),
            7 => Self::TOP - entropy.between(1, 2),
            8 | 9 => Self::BIAS + entropy.pick(&[30, 31, 31, 32, 62, 63, 63, 64]),
            // Halfway between two integers.
            10 | 11 => {
                let odd = (entropy.bits() >> entropy.between(64 - Self::PRECISION, 63)) | 1;
                let odd =
                    entropy.pick(&[odd, odd, 1, 3, 5, (1 << 32) - 1, (1 << 32) + 1, (1 << 33) - 1]);
                return float::from_int::<F>(odd.into(), &mut env()) - (1 << F::FRACTION_BITS);
            }
            12 => return float::from_int::<F>(entropy.between(1, 20).into(), &mut env()),
            // Square roots of the extremes, whose products are the extremes.
            13 => entropy.pick(&[Self::BIAS / 2, 3 * Self::BIAS / 2]) + entropy.between(-1, 2),
            14 => entropy.between(1, Self::TOP - 1),
            15 => Self::BIAS + entropy.between(-Self::PRECISION - 2, Self::PRECISION + 2),
            _ => Self::BIAS + entropy.between(-2, 2),
        };
        Self::compose(exponent, fraction)
    }

    /// A positive value that does something notable together with `last`, and the one before.
    fn related(entropy: &mut Entropy, before: u64, last: u64) -> u64 {
        let (exponent, fraction) = (Self::exponent(last), Self::fraction(entropy));
        let magnitude = last & !F::SIGN;
        let extreme =
            entropy.pick(&[1, 1, 0, 2 - Self::PRECISION, Self::TOP - 1]) + entropy.between(-1, 0);
        let product = float::mul::<F>(before, last, &mut env()) & !F::SIGN;
        let edge = entropy.pick(&[F::MIN_NORMAL, F::MIN_NORMAL, F::INFINITY - 1, 1]);
        let nudged = |value: u64, by: i64| value.wrapping_add_signed(by) & (F::SIGN - 1);
        match entropy.below(16) {
            // The product, quotient or sum misses an edge by less than it is rounded.
            12 | 13 => nudged(float::div::<F>(edge, last, &mut env()), entropy.between(-1, 1)),
            14 => nudged(float::div::<F>(last, edge, &mut env()), entropy.between(-1, 1)),
            15 => nudged(float::sub::<F>(edge, magnitude, &mut env()), entropy.between(-1, 1)),
            0 | 1 => magnitude,
            2 => nudged(magnitude, entropy.between(-2, 2)),
            // Around half a unit in the last place: a tie for addition.
            3 | 4 => Self::compose(exponent - Self::PRECISION, 0),
            5 => Self::compose(exponent - Self::PRECISION + entropy.between(-2, 2), fraction),
            // The product, or the quotient, lands at the edge of the range.
            6 => Self::compose(extreme - exponent + Self::BIAS, fraction),
            7 => Self::compose(exponent - extreme + Self::BIAS, fraction),
            8 => float::mul::<F>(last, last, &mut env()),
            // What a fused multiply-add cancels against, or ties with.
            9 | 10 => product,
            _ => Self::compose(
                Self::exponent(product) + entropy.pick(&[-Self::PRECISION, Self::PRECISION]),
                fraction,
            ),
        }
    }
}

/// One of the few values at which nearly every operation has a special case.
pub fn special<F: Format>(entropy: &mut Entropy) -> u64 {
    let one = Fields::<F>::compose(Fields::<F>::BIAS, 0);
    let (infinity, normal) = (F::INFINITY, F::MIN_NORMAL);
    let magnitude = entropy.pick(&[
        0,
        0,
        infinity,
        infinity,
        F::CANONICAL_NAN,
        infinity + 1,
        infinity - 1,
        one,
        one - 1,
        one + 1,
        normal,
        normal - 1,
        1,
    ]);
    magnitude | entropy.pick(&[0, F::SIGN])
}

/// A value of format `F`. `recent` holds the last two, and is brought up to date.
pub fn float<F: Format>(entropy: &mut Entropy, recent: &mut [Option<u64>; 2]) -> u64 {
    let magnitude = match *recent {
        [before, Some(last)] if entropy.one_in(2) => {
            Fields::<F>::related(entropy, before.unwrap_or(last), last)
        }
        _ if F::BITS == 64 && entropy.one_in(8) => {
            // On or beside a tie between two singles.
            let single = float::convert::<F32, F64>(Fields::<F32>::fresh(entropy), &mut env());
            let spare_bits = F64::FRACTION_BITS - F32::FRACTION_BITS;
            let half = 1 << (spare_bits - 1);
            single.wrapping_add_signed(entropy.pick(&[
                0,
                half,
                half,
                half + 1,
                half - 1,
                -half,
                -half / 2,
                -1,
            ])) & !F::SIGN
        }
        _ => Fields::<F>::fresh(entropy),
    };
    let value = magnitude | if entropy.one_in(2) { F::SIGN } else { 0 };
    *recent = [recent[1], Some(value)];
    value
}
