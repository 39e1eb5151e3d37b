//! Which constants fit AArch64's fields.

use std::ops::Range;

use crate::target::Width;

/// The offsets of an unscaled, pre-indexed or post-indexed access.
pub const UNSCALED: Range<i32> = -256..256;

/// The field of `add` and `sub`: twelve bits, and above them a bit that shifts them by twelve.
pub fn arithmetic(constant: i64) -> Option<u32> {
    match constant {
        0..0x1000 => Some(constant as u32),
        0x1000..0x100_0000 if constant % 0x1000 == 0 => Some(0x1000 | (constant >> 12) as u32),
        _ => None,
    }
}

/// The field of a load or a store that counts in units of its size.
pub fn scaled_offset(offset: i32, size: Width) -> Option<u32> {
    let offset = u32::try_from(offset).ok().filter(|offset| offset % size.bytes() == 0)?;
    Some(offset / size.bytes()).filter(|&units| units < 0x1000)
}

/// The N, immr and imms fields of a logical instruction: a rotated run of ones, repeated to fill the
/// register. At 32 bits the constant may be signed or unsigned.
pub fn logical(constant: i64, width: Width) -> Option<u32> {
    let bits = match width {
        Width::W64 => constant as u64,
        _ if (-(1 << 31)..1 << 32).contains(&constant) => {
            u64::from(constant as u32) * 0x1_0000_0001
        }
        _ => return None,
    };
    if bits == 0 || bits == u64::MAX {
        return None;
    }
    let period = [2, 4, 8, 16, 32, 64].into_iter().find(|&by| bits.rotate_right(by) == bits)?;
    let run_start = (bits & !bits.rotate_left(1)).trailing_zeros();
    let ones = bits.rotate_right(run_start).trailing_ones();
    if ones * (64 / period) != bits.count_ones() {
        return None;
    }
    let (rotation, size) = ((period - run_start) % period, (!(2 * period - 1) & 0x3f) | (ones - 1));
    Some(u32::from(period == 64) << 12 | rotation << 6 | size)
}
