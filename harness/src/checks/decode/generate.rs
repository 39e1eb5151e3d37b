//! Words to decode: all of them in turn, or random ones near the instructions.

use dissent_core::guest::riscv::TABLE;

use crate::entropy::Entropy;

/// The number of 16-bit encodings. A sweep takes them first.
pub const SHORT_ENCODINGS: u64 = 3 << 14;
/// The number of 16-bit and 32-bit encodings.
pub const ALL_ENCODINGS: u64 = SHORT_ENCODINGS + (1 << 30);

/// The encoding that a sweep takes after `index` others.
pub fn nth(index: u64) -> u32 {
    match index.checked_sub(SHORT_ENCODINGS) {
        None => (index / 3 * 4 + index % 3) as u32,
        Some(long) => (long as u32) << 2 | 3,
    }
}

/// Any word, or an instruction of any extension with extreme operands, or a near miss of one.
pub fn random(entropy: &mut Entropy) -> u32 {
    let noise = entropy.bits() as u32;
    if entropy.one_in(4) {
        return noise;
    }
    let row = &TABLE[entropy.below(TABLE.len())];
    let mut word = noise & !row.mask | row.bits;
    for operand in row.operands {
        let field = operand.masks().0;
        match entropy.below(8) {
            0 => word &= !field,
            1 => word |= field,
            2 => word = word & !field | field & field.wrapping_neg(),
            _ => {}
        }
    }
    for _ in 0..entropy.below(3) {
        word ^= 1 << entropy.below(8 * usize::from(row.op.size()));
    }
    word
}
