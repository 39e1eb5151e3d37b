//! The integer operations that guest instructions are made of.
//!
//! An operation of [`Width::W32`] reads the low halves of its operands and sign-extends its result.

/// How many bits an operation works on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// 32 bits.
    W32 = 32,
    /// 64 bits.
    W64 = 64,
}

impl Width {
    /// The number of bits.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self as u32
    }

    /// The low bits of `value`, zero-extended.
    #[inline(always)]
    pub const fn unsigned(self, value: u64) -> u64 {
        value & (u64::MAX >> (64 - self.bits()))
    }

    /// The low bits of `value`, sign-extended.
    #[inline(always)]
    pub const fn signed(self, value: u64) -> i64 {
        sign_extend(value, self.bits())
    }
}

/// The low `bits` bits of `value` as a signed number.
#[inline(always)]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// An operation on two integers. Shifts and rotations take their count modulo the width.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateLeft,
    RotateRight,
    Min,
    MinUnsigned,
    Max,
    MaxUnsigned,
    Mul,
    MulHigh,
    MulHighUnsigned,
    /// The first operand is signed and the second unsigned.
    MulHighMixed,
    /// All ones for a zero divisor; the dividend on overflow.
    Div,
    /// All ones for a zero divisor.
    DivUnsigned,
    /// The dividend for a zero divisor; zero on overflow.
    Rem,
    /// The dividend for a zero divisor.
    RemUnsigned,
    CarrylessMul,
    CarrylessMulHigh,
    /// The carry-less product from the top bit of its low half upwards.
    CarrylessMulReversed,
    /// One if the condition holds, or else zero.
    Test(Condition),
}

impl Binary {
    /// The result for `a` and `b`.
    #[inline(always)]
    pub fn apply(self, width: Width, a: u64, b: u64) -> u64 {
        let bits = width.bits();
        let (ua, ub) = (width.unsigned(a), width.unsigned(b));
        let (sa, sb) = (width.signed(a), width.signed(b));
        let count = b as u32 % bits;
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << count,
            Self::ShiftRight => ua >> count,
            Self::ShiftRightSigned => (sa >> count) as u64,
            Self::RotateLeft => ua << count | ua >> ((bits - count) % bits),
            Self::RotateRight => ua >> count | ua << ((bits - count) % bits),
            Self::Min => sa.min(sb) as u64,
            Self::MinUnsigned => ua.min(ub),
            Self::Max => sa.max(sb) as u64,
            Self::MaxUnsigned => ua.max(ub),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => ((i128::from(sa) * i128::from(sb)) >> bits) as u64,
            Self::MulHighUnsigned => ((u128::from(ua) * u128::from(ub)) >> bits) as u64,
            Self::MulHighMixed => ((i128::from(sa) * i128::from(ub)) >> bits) as u64,
            Self::Div if sb == 0 => u64::MAX,
            Self::Div => sa.wrapping_div(sb) as u64,
            Self::DivUnsigned => ua.checked_div(ub).unwrap_or(u64::MAX),
            Self::Rem if sb == 0 => a,
            Self::Rem => sa.wrapping_rem(sb) as u64,
            Self::RemUnsigned => ua.checked_rem(ub).unwrap_or(a),
            Self::CarrylessMul => carryless_product(ua, ub) as u64,
            Self::CarrylessMulHigh => (carryless_product(ua, ub) >> bits) as u64,
            Self::CarrylessMulReversed => (carryless_product(ua, ub) >> (bits - 1)) as u64,
            Self::Test(condition) => condition.holds(width, a, b).into(),
        };
        width.signed(result) as u64
    }
}

fn carryless_product(a: u64, b: u64) -> u128 {
    (0..64).filter(|bit| b >> bit & 1 == 1).fold(0, |sum, bit| sum ^ u128::from(a) << bit)
}

/// An operation on one integer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unary {
    Not,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBytes,
    /// Sets every bit of each byte that is not zero.
    FillBytes,
    /// Keeps this many low bits, and copies the highest of them upwards.
    SignExtend(u8),
    /// Keeps this many low bits.
    ZeroExtend(u8),
}

impl Unary {
    /// The result for `a`.
    #[inline(always)]
    pub fn apply(self, width: Width, a: u64) -> u64 {
        let (a, unused) = (width.unsigned(a), 64 - width.bits());
        let result = match self {
            Self::Not => !a,
            Self::LeadingZeros => (a.leading_zeros() - unused).into(),
            Self::TrailingZeros => a.trailing_zeros().min(width.bits()).into(),
            Self::CountOnes => a.count_ones().into(),
            Self::ReverseBytes => a.swap_bytes() >> unused,
            Self::FillBytes => {
                u64::from_le_bytes(a.to_le_bytes().map(|byte| if byte == 0 { 0 } else { 0xff }))
            }
            Self::SignExtend(bits) => sign_extend(a, bits.into()) as u64,
            Self::ZeroExtend(bits) => a & (u64::MAX >> (64 - bits)),
        };
        width.signed(result) as u64
    }
}

/// A comparison of two integers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    NotLess,
    Below,
    NotBelow,
}

impl Condition {
    /// Whether `a` stands in this relation to `b`. `Less` is signed and `Below` unsigned.
    #[inline(always)]
    pub fn holds(self, width: Width, a: u64, b: u64) -> bool {
        let (a, b) = (width.signed(a), width.signed(b));
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::NotLess => a >= b,
            // Sign extension keeps the unsigned order.
            Self::Below => (a as u64) < b as u64,
            Self::NotBelow => a as u64 >= b as u64,
        }
    }
}
