//! Numbers at the edges of types, fields and conversions.

use dissent_core::float::{F32, F64};
use dissent_core::ir::Type;

use crate::checks::exec::generate::{floats, integers};
use crate::entropy::Entropy;

/// Bits for a value of type `ty`.
pub fn any(entropy: &mut Entropy, ty: Type) -> u64 {
    let bits = match (ty, entropy.below(8)) {
        (Type::F32 | Type::F64, 0) => {
            let limit = 2f64.powi(entropy.pick(&[0, 7, 8, 15, 16, 31, 32, 63, 64]));
            let near = (limit + entropy.pick(&[-1.0, -0.5, 0.0, 0.0, 0.5, 1.0]))
                * entropy.pick(&[1.0, -1.0]);
            ty.float_bits(near).wrapping_add_signed(entropy.between(-1, 1))
        }
        (Type::F32, _) => floats::float::<F32>(entropy, &mut [None; 2]),
        (Type::F64, _) => floats::float::<F64>(entropy, &mut [None; 2]),
        (_, 0) => entropy.pick(&[0, 1, u64::MAX, ty.sign(), ty.sign() - 1]),
        (_, 1) => entropy.between(-3, 10) as u64,
        (_, 2) => mask(entropy),
        // One quarter that differs from the rest, as a move of 16 bits makes them.
        (_, 3) => {
            (entropy.bits() & 0xffff) << (16 * entropy.below(4)) ^ entropy.pick(&[0, u64::MAX])
        }
        _ => integers::integer(entropy, &[]),
    };
    bits & ty.mask()
}

/// A run of ones, rotated and perhaps repeated.
fn mask(entropy: &mut Entropy) -> u64 {
    let period = entropy.pick(&[64, 64, 32, 32, 16, 8, 4, 2]);
    let run = (1 << entropy.between(1, period - 1)) - 1u64;
    let rotation = if entropy.one_in(2) { 0 } else { entropy.below(64) as u32 };
    (0..64).step_by(period as usize).fold(0, |all, at| all | run << at).rotate_left(rotation)
}
