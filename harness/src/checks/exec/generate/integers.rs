//! Integers at the boundaries where implementations go wrong.

use crate::entropy::Entropy;

const EDGES: [u64; 32] = [
    0,
    0,
    0,
    1,
    1,
    2,
    u64::MAX,
    u64::MAX,
    u64::MAX,
    u64::MAX - 1,
    1 << 63,
    1 << 63,
    (1 << 63) + 1,
    u64::MAX >> 1,
    1 << 31,
    (1 << 31) - 1,
    u64::MAX << 31,
    u64::MAX << 31,
    1 << 32,
    (1 << 32) - 1,
    u64::MAX << 32,
    31,
    32,
    33,
    63,
    64,
    0x7f,
    0x80,
    0xff,
    0x7fff,
    0x8000,
    0xffff,
];

/// A 64-bit value, about half of them boundaries. It may be related to one of `near`.
#[inline]
pub fn integer(entropy: &mut Entropy, near: &[u64]) -> u64 {
    let (junk, choice) = (entropy.bits(), entropy.bits());
    let edge = EDGES[(choice >> 8) as usize % EDGES.len()];
    let (bit, other) = ((choice >> 16) as u32 % 64, (choice >> 24) as u32 % 64);
    let nudge = ((choice >> 32) % 3).wrapping_sub(1);
    let sign = ((choice >> 40) & 1).wrapping_neg();
    let relative = near.get(((choice >> 48) as usize * near.len()) >> 16).copied().unwrap_or(junk);
    // Rounding to a float turns on the bits just below its 24 or 53.
    let tie = 1u64 << bit
        | (1u64 << bit) >> [24, 53][(choice >> 41) as usize & 1]
        | junk & (1u64 << bit) >> [23, 52][(choice >> 41) as usize & 1];
    let byte_mask = (junk >> 7 & 0x0101_0101_0101_0101) * 0xff;
    // All are computed, because a mispredicted branch would cost more than any of them.
    let values = [
        edge,
        edge,
        edge,
        edge,
        edge,
        edge,
        edge,
        edge.wrapping_add(nudge),
        junk,
        junk,
        junk,
        junk,
        junk,
        junk as i32 as u64,
        junk as u32 as u64,
        junk << 32 | edge & 0xffff_ffff,
        junk << 32 | edge & 0xffff_ffff,
        edge << 32 | (junk & sign) >> 32,
        (1u64 << bit).wrapping_add(nudge) ^ sign,
        1 << bit,
        (u64::MAX >> bit) << other,
        (junk >> bit) ^ sign,
        (junk % 64) ^ sign,
        junk % 130,
        junk & byte_mask,
        (tie.wrapping_add(nudge) ^ sign).wrapping_sub(sign),
        relative,
        relative,
        relative.wrapping_add(nudge),
        relative.wrapping_neg().wrapping_add(nudge),
        relative ^ 1 << bit,
        relative ^ if sign == 0 { junk << 32 } else { 1 << 63 },
    ];
    values[choice as usize % values.len()]
}

/// One of the few values at which nearly every operation has a special case.
pub fn corner(entropy: &mut Entropy) -> u64 {
    const MIN: u64 = 1 << 63;
    const WORD_MIN: u64 = u64::MAX << 31;
    entropy.pick(&[
        0,
        1,
        u64::MAX,
        u64::MAX,
        MIN,
        !MIN,
        WORD_MIN,
        !WORD_MIN,
        1 << 31,
        !0 >> 32,
        1 << 32,
    ])
}

/// `value` for a 32-bit register.
pub fn narrow(value: u64) -> u64 {
    // A boundary that lies in the upper half would otherwise become one more zero.
    let folded = if value as u32 == 0 { value >> 32 } else { value };
    folded as u32 as u64
}
