//! Where Unicorn's x86-64 departs from Intel's manual. The host's processor checks what these hide.

use dissent_core::float::{self, Env, F32, F64, Rounding};
use dissent_core::target::Architecture::X64;
use unicorn_engine::{RegisterX86, uc_error};

use super::emulated::{Engine, read_vector, write_vector};

bitflags::bitflags! {
    /// The errata that are corrected for. A test turns each off, to see that it is still needed.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Errata: u8 {
        /// See [`NO_FLAGS`].
        const NO_FLAGS = 1;
        /// See [`NO_FMA`].
        const NO_FMA = 2;
    }
}

/// SSE instructions never set MXCSR's exception flags. Programs keep what they read of the flags in
/// one word, and only that word is left uncompared.
pub const NO_FLAGS: &str = "unicorn-x86-no-float-flags";

/// `vfmadd231ss` and `vfmadd231sd` are illegal, even on a processor model that has FMA. They are
/// carried out in soft float, and the run goes on.
pub const NO_FMA: &str = "unicorn-x86-no-fma";

/// Carries out the instruction at `pc` if it is an FMA on registers, and gives the next address.
pub(super) fn fma<W>(engine: &Engine<W>, errata: Errata, pc: u64) -> Result<Option<u64>, uc_error> {
    let mut bytes = [0; 5];
    if !errata.contains(Errata::NO_FMA) || engine.mem_read(pc, &mut bytes).is_err() {
        return Ok(None);
    }
    let [0xc4, map, vex, 0xb9, modrm @ 0xc0..=0xff] = bytes else { return Ok(None) };
    if map & 0x1f != 2 || vex & 3 != 1 {
        return Ok(None);
    }
    let numbers = [!vex >> 3 & 15, modrm & 7 | !map >> 2 & 8, modrm >> 3 & 7 | !map >> 4 & 8];
    let [a, b, sum] = numbers.map(|number| read_vector(engine, X64, number));
    let ([a, _], [b, _], [c, upper]) = (a?, b?, sum?);
    let modes = [Rounding::NearestEven, Rounding::Down, Rounding::Up, Rounding::TowardZero];
    let env = &mut Env::new(modes[engine.reg_read(RegisterX86::MXCSR)? as usize >> 13 & 3]);
    let single = u64::from(u32::MAX);
    let low = match vex >> 7 {
        0 => c & !single | float::mul_add::<F32>(a & single, b & single, c & single, env),
        _ => float::mul_add::<F64>(a, b, c, env),
    };
    write_vector(engine, X64, numbers[2], [low, upper]).map(|()| Some(pc + 5))
}
