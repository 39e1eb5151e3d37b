//! MIPS32 release 2 in user mode, in both byte orders, without floating point.
//!
//! Where the manual calls a result unpredictable, all engines still agree: see `docs/engines.md`.

mod meaning;
pub(super) mod operands;
pub(super) mod table;

pub use meaning::{MipsMeaning, Side};

use super::{Isa, Op, Plain, Reg};

/// The big-endian guest.
pub type Mips32 = Plain<{ Isa::MIPS32.bits() }>;
/// The little-endian guest.
pub type Mips32El = Plain<{ Isa::MIPS32EL.bits() }>;

macro_rules! registers {
    ($($name:ident $text:literal)*) => {
        /// The registers, as the o32 convention names them.
        #[allow(missing_docs)]
        pub mod reg {
            use super::Reg;

            #[allow(clippy::upper_case_acronyms)]
            enum Number { $($name),* }

            $(pub const $name: Reg = Reg::new(Number::$name as u32);)*
        }

        pub(super) const REGISTER_NAMES: [&str; 32] = [$(concat!("$", $text)),*];

        /// Reads `$a0`, `$4` or `a0`.
        pub(super) fn parse_register(name: &str) -> Option<Reg> {
            let bare = name.strip_prefix('$');
            match bare.unwrap_or(name) {
                $($text => Some(reg::$name),)*
                "s8" => Some(reg::FP),
                _ => Reg::numbered(bare?),
            }
        }
    };
}

registers! {
    ZERO "zero" AT "at" V0 "v0" V1 "v1" A0 "a0" A1 "a1" A2 "a2" A3 "a3"
    T0 "t0" T1 "t1" T2 "t2" T3 "t3" T4 "t4" T5 "t5" T6 "t6" T7 "t7"
    S0 "s0" S1 "s1" S2 "s2" S3 "s3" S4 "s4" S5 "s5" S6 "s6" S7 "s7"
    T8 "t8" T9 "t9" K0 "k0" K1 "k1" GP "gp" SP "sp" FP "fp" RA "ra"
}

/// The registers that compilers use most, busiest first.
pub(super) const BUSIEST: [Reg; 9] = {
    use reg::*;
    [AT, V0, V1, A0, SP, A1, A2, A3, S0]
};

/// The opcode for a word that no row accepts.
pub(super) fn unknown(word: u32) -> Op {
    // COP1, COP1X, lwc1, ldc1, swc1 and sdc1; then movf and movt.
    let is_float =
        matches!(word >> 26, 0x11 | 0x13 | 0x31 | 0x35 | 0x39 | 0x3d) || word & 0xfc00_003f == 1;
    if is_float { Op::MipsFloat } else { Op::Illegal32 }
}
