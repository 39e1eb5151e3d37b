//! Words to decode: all of them in turn, or random ones near the instructions.

use dissent_core::guest::{Isa, Op, TABLE};

use crate::entropy::Entropy;

/// The number of RISC-V's 16-bit encodings. A sweep takes them first.
pub const SHORT_ENCODINGS: u64 = 3 << 14;
/// The number of its 16-bit and 32-bit encodings.
pub const ALL_ENCODINGS: u64 = SHORT_ENCODINGS + (1 << 30);

/// The encoding that a sweep takes after `index` others.
pub fn nth(isa: Isa, index: u64) -> u32 {
    match index.checked_sub(SHORT_ENCODINGS) {
        _ if isa.is_mips() => index as u32,
        None => (index / 3 * 4 + index % 3) as u32,
        Some(long) => (long as u32) << 2 | 3,
    }
}

/// Any word, or an instruction of any extension with extreme operands, or a near miss of one.
pub fn random(isa: Isa, entropy: &mut Entropy) -> u32 {
    let noise = entropy.bits() as u32;
    if entropy.one_in(4) {
        return noise;
    }
    let (riscv, mips) = TABLE.split_at(Op::MipsAdd as usize);
    let rows = if isa.is_mips() { mips } else { riscv };
    let row = &rows[entropy.below(rows.len())];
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
    // Few random words have the same register in two fields, as `clz` needs.
    if row.operands.first().is_some_and(|operand| operand.masks().0 == 0x1f_f800) {
        word = word & !0xf800 | word >> 5 & 0xf800;
    }
    for _ in 0..entropy.below(3) {
        word ^= 1 << entropy.below(8 * usize::from(row.op.size()));
    }
    word
}
