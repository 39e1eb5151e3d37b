//! The registers of a hardware thread.

use super::Isa;
use super::alu::Width;
use super::riscv::NAN_BOX;

macro_rules! registers {
    ($($name:ident $x:literal $f:literal)*) => {
        /// A register number, named as RISC-V's integer calling convention names it. The same
        /// numbers serve its floating-point registers, and [MIPS](super::mips::reg).
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs)]
        #[repr(u8)]
        pub enum Reg { #[default] $($name),* }

        impl Reg {
            /// Every register, by number.
            pub const ALL: [Self; 32] = [$(Self::$name),*];

            /// The name of the integer register.
            pub fn x_name(self) -> &'static str {
                [$($x),*][self as usize]
            }

            /// The name of the floating-point register.
            pub fn f_name(self) -> &'static str {
                [$($f),*][self as usize]
            }

            /// The integer register called `name`, as in `a0`, `x10` or `fp`.
            pub fn parse_x(name: &str) -> Option<Self> {
                match name {
                    $($x => Some(Self::$name),)*
                    "fp" => Some(Self::S0),
                    _ => Self::numbered(name.strip_prefix('x')?),
                }
            }

            /// The floating-point register called `name`, as in `fa0` or `f10`.
            pub fn parse_f(name: &str) -> Option<Self> {
                match name {
                    $($f => Some(Self::$name),)*
                    _ => Self::numbered(name.strip_prefix('f')?),
                }
            }
        }
    };
}

registers! {
    Zero "zero" "ft0"  Ra "ra" "ft1"  Sp "sp" "ft2"    Gp "gp" "ft3"
    Tp "tp" "ft4"      T0 "t0" "ft5"  T1 "t1" "ft6"    T2 "t2" "ft7"
    S0 "s0" "fs0"      S1 "s1" "fs1"  A0 "a0" "fa0"    A1 "a1" "fa1"
    A2 "a2" "fa2"      A3 "a3" "fa3"  A4 "a4" "fa4"    A5 "a5" "fa5"
    A6 "a6" "fa6"      A7 "a7" "fa7"  S2 "s2" "fs2"    S3 "s3" "fs3"
    S4 "s4" "fs4"      S5 "s5" "fs5"  S6 "s6" "fs6"    S7 "s7" "fs7"
    S8 "s8" "fs8"      S9 "s9" "fs9"  S10 "s10" "fs10" S11 "s11" "fs11"
    T3 "t3" "ft8"      T4 "t4" "ft9"  T5 "t5" "ft10"   T6 "t6" "ft11"
}

impl Reg {
    /// The register whose number is the low five bits of `number`.
    #[inline(always)]
    pub const fn new(number: u32) -> Self {
        Self::ALL[number as usize % 32]
    }

    pub(super) fn numbered(digits: &str) -> Option<Self> {
        Self::ALL.get(digits.parse::<usize>().ok()?).copied()
    }
}

/// A register of MIPS that no operand names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    /// The upper half of a product, or a remainder.
    Hi,
    /// The lower half of a product, or a quotient.
    Lo,
    /// The thread pointer, which only the host can write.
    UserLocal,
}

/// A guest's registers, and the reservation of `lr` or `ll`. Those that it lacks stay as they are set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hart {
    /// Zero-extended on a 32-bit guest, as the special ones are.
    pub(super) x: [u64; 32],
    pub(super) special: [u64; 3],
    /// Single-precision values are NaN-boxed, with or without D.
    pub(super) f: [u64; 32],
    pub(super) fcsr: u8,
    pub(super) reservation: Option<u64>,
    pub(super) isa: Isa,
}

impl Hart {
    /// Registers that are all zero.
    pub fn new(isa: Isa) -> Self {
        crate::sys::window::host_float::detect_fusing();
        let mut hart =
            Self { x: [0; 32], special: [0; 3], f: [0; 32], fcsr: 0, reservation: None, isa };
        hart.reset(&[0; 32], &[0; 32], 0);
        hart
    }

    /// Sets these registers as the single setters would, zeroes the rest and drops the reservation.
    pub fn reset(&mut self, x: &[u64; 32], f: &[u64; 32], fcsr: u8) {
        let (width, boxing) = (self.width(), self.forced_box());
        self.x = x.map(|value| width.unsigned(value));
        self.x[0] = 0;
        self.f = f.map(|value| value | boxing);
        (self.fcsr, self.special, self.reservation) = (fcsr, [0; 3], None);
    }

    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// An integer register, zero-extended on a 32-bit guest.
    pub fn x(&self, reg: Reg) -> u64 {
        self.x[reg as usize]
    }

    /// Sets an integer register other than x0 to the bits of `value` that fit.
    pub fn set_x(&mut self, reg: Reg, value: u64) {
        if reg != Reg::Zero {
            self.x[reg as usize] = self.width().unsigned(value);
        }
    }

    /// A special register, zero-extended.
    pub fn special(&self, which: Special) -> u64 {
        self.special[which as usize]
    }

    /// Sets a special register to the bits of `value` that fit.
    pub fn set_special(&mut self, which: Special, value: u64) {
        self.special[which as usize] = self.width().unsigned(value);
    }

    /// Makes the next conditional store fail, as a return from an exception does on MIPS.
    pub fn drop_reservation(&mut self) {
        self.reservation = None;
    }

    /// The bits of a floating-point register.
    pub fn f(&self, reg: Reg) -> u64 {
        self.f[reg as usize]
    }

    /// Sets the bits of a floating-point register. Without D, the upper half is always all ones.
    pub fn set_f(&mut self, reg: Reg, bits: u64) {
        self.f[reg as usize] = bits | self.forced_box();
    }

    /// All integer registers.
    pub fn x_registers(&self) -> &[u64; 32] {
        &self.x
    }

    /// All floating-point registers.
    pub fn f_registers(&self) -> &[u64; 32] {
        &self.f
    }

    /// The rounding mode in bits 7 to 5, and the accrued flags below.
    pub fn fcsr(&self) -> u8 {
        self.fcsr
    }

    /// Sets the rounding mode and the accrued flags.
    pub fn set_fcsr(&mut self, fcsr: u8) {
        self.fcsr = fcsr;
    }

    fn width(&self) -> Width {
        self.isa.width()
    }

    fn forced_box(&self) -> u64 {
        if self.isa.contains(Isa::D) { 0 } else { NAN_BOX }
    }
}
