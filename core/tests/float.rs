//! Our soft float against Berkeley SoftFloat's RISC-V build: results and flags, in every mode.

// The only host that softfloat-sys builds on.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)]

use dissent_core::float::{self, Env, F32, F64, Flags, Format, Rounding};
use fastrand::Rng;
use softfloat_sys as sf;

const ROUNDS: usize = 100_000;

/// Runs of ones and zeros, which make ties and long carries, or plain noise.
fn pattern(rng: &mut Rng) -> u64 {
    let run = |rng: &mut Rng| u64::MAX << rng.u32(..64);
    match rng.u8(..6) {
        0 => rng.choice([0, 1, u64::MAX]).unwrap(),
        1 => run(rng),
        2 => run(rng) ^ run(rng),
        3 => run(rng) ^ run(rng) ^ run(rng),
        4 => rng.u64(..) & run(rng),
        _ => rng.u64(..),
    }
}

/// A value whose exponent is mostly near an edge of this format, of singles or of the integers.
fn operand<F: Format>(rng: &mut Rng) -> u64 {
    let (bias, precision) = (F::BIAS, F::FRACTION_BITS as i32);
    let anywhere = rng.i32(-bias..=bias);
    let edges = [-bias / 2, -149, -126, -precision, 0, precision, 31, 63, 127, bias / 2];
    let edge = rng.choice(edges).unwrap();
    let centre = rng.choice([bias + 1, -bias, anywhere, edge, edge, edge]).unwrap();
    let field = (centre + bias + rng.i32(-2..=2)).clamp(0, 2 * bias + 1) as u64;
    F::signed(rng.bool(), field << F::FRACTION_BITS | pattern(rng) & (F::MIN_NORMAL - 1))
}

/// A fresh operand, or one that nearly cancels `other`, or one that meets its last bits.
fn partner<F: Format>(other: u64, rng: &mut Rng) -> u64 {
    let near = match rng.u8(..4) {
        0 => other.wrapping_add_signed(rng.i64(-2..=2)),
        1 => {
            let lower = F::MIN_NORMAL * rng.u64(..2 * u64::from(F::FRACTION_BITS) + 6);
            (other & F::INFINITY).wrapping_sub(lower) | pattern(rng) & (F::MIN_NORMAL - 1)
        }
        _ => operand::<F>(rng),
    };
    F::signed(rng.bool(), F::magnitude(near))
}

/// Compares one operation in all modes, and returns every flag that it raised.
fn compare(
    name: &str,
    operands: &[u64],
    ours: impl Fn(&mut Env) -> u64,
    theirs: impl Fn(u8) -> u64,
) -> Flags {
    let mut raised = Flags::empty();
    for rounding in Rounding::ALL {
        // SAFETY: these only read and write SoftFloat's thread-local state.
        let expected = unsafe {
            sf::softfloat_detectTininess_write_helper(sf::softfloat_tininess_afterRounding);
            sf::softfloat_roundingMode_write_helper(rounding as u8);
            sf::softfloat_exceptionFlags_write_helper(0);
            let value = theirs(rounding as u8);
            (value, Flags::from_bits_retain(sf::softfloat_exceptionFlags_read_helper()))
        };
        let mut env = Env::new(rounding);
        assert_eq!((ours(&mut env), env.flags), expected, "{name} {operands:x?} {rounding:?}");
        raised |= env.flags;
    }
    raised
}

macro_rules! agrees_with_softfloat {
    (
        $test:ident, $F:ident, $float:ident, $Other:ident,
        arithmetic: $($arithmetic:ident $sf_arithmetic:ident($($operand:tt)*)),*;
        compare: $($compare:ident $sf_compare:ident),*;
        to_int: $($sf_to_int:ident $bits:literal $signed:literal),*;
        from_int: $($sf_from_int:ident $int:ty),*;
        convert: $sf_convert:ident
    ) => {
        #[test]
        fn $test() {
            let mut rng = Rng::with_seed(1);
            let mut raised = Flags::empty();
            for _ in 0..ROUNDS {
                let a = operand::<$F>(&mut rng);
                let b = partner::<$F>(a, &mut rng);
                let c = partner::<$F>(float::mul::<$F>(a, b, &mut Env::default()), &mut rng);
                let (x, integer) = ([a, b, c], pattern(&mut rng) >> (rng.u32(..3) * 16));
                let y = x.map(|bits| sf::$float { v: bits as _ });
                // SAFETY: SoftFloat's operations take and return plain values.
                unsafe {
                    $(raised |= compare(
                        stringify!($arithmetic),
                        &x,
                        |env| float::$arithmetic::<$F>($(x[$operand],)* env),
                        |_| sf::$sf_arithmetic($(y[$operand]),*).v.into(),
                    );)*
                    $(compare(
                        stringify!($compare),
                        &x,
                        |env| float::$compare::<$F>(a, b, env).into(),
                        |_| sf::$sf_compare(y[0], y[1]).into(),
                    );)*
                    $(compare(
                        stringify!($sf_to_int),
                        &x,
                        |env| float::to_int::<$F>(a, $bits, $signed, env),
                        |mode| sf::$sf_to_int(y[0], mode, true) as u64 & u64::MAX >> (64 - $bits),
                    );)*
                    $(compare(
                        stringify!($sf_from_int),
                        &[integer],
                        |env| float::from_int::<$F>((integer as $int).into(), env),
                        |_| sf::$sf_from_int(integer as $int).v.into(),
                    );)*
                    compare(
                        "convert",
                        &x,
                        |env| float::convert::<$F, $Other>(a, env),
                        |_| sf::$sf_convert(y[0]).v.into(),
                    );
                }
            }
            assert_eq!(raised, Flags::all(), "the operands miss an exception");
        }
    };
}

agrees_with_softfloat! {
    singles_agree_with_softfloat, F32, float32_t, F64,
    arithmetic: add f32_add(0 1), sub f32_sub(0 1), mul f32_mul(0 1), div f32_div(0 1),
        sqrt f32_sqrt(0), mul_add f32_mulAdd(0 1 2);
    compare: eq f32_eq, lt f32_lt, le f32_le;
    to_int: f32_to_i32 32 true, f32_to_ui32 32 false, f32_to_i64 64 true, f32_to_ui64 64 false;
    from_int: i32_to_f32 i32, ui32_to_f32 u32, i64_to_f32 i64, ui64_to_f32 u64;
    convert: f32_to_f64
}

agrees_with_softfloat! {
    doubles_agree_with_softfloat, F64, float64_t, F32,
    arithmetic: add f64_add(0 1), sub f64_sub(0 1), mul f64_mul(0 1), div f64_div(0 1),
        sqrt f64_sqrt(0), mul_add f64_mulAdd(0 1 2);
    compare: eq f64_eq, lt f64_lt, le f64_le;
    to_int: f64_to_i32 32 true, f64_to_ui32 32 false, f64_to_i64 64 true, f64_to_ui64 64 false;
    from_int: i32_to_f64 i32, ui32_to_f64 u32, i64_to_f64 i64, ui64_to_f64 u64;
    convert: f64_to_f32
}

/// One value of each class, in the order of the `fclass` bits, which ascends through the numbers.
const CLASSES: [u64; 10] = [
    0xff80_0000,
    0x8080_0000,
    0x807f_ffff,
    0x8000_0000,
    0,
    1,
    0x7f7f_ffff,
    0x7f80_0000,
    0xffbf_ffff,
    0xffc0_0001,
];

#[test]
fn each_class_has_its_bit() {
    for (bit, value) in CLASSES.into_iter().enumerate() {
        assert_eq!(float::classify::<F32>(value), 1 << bit, "{value:#x}");
    }
}

#[test]
fn min_and_max_prefer_numbers_and_order_zeros() {
    for (i, a) in CLASSES.into_iter().enumerate() {
        for (j, b) in CLASSES.into_iter().enumerate() {
            let numbers = || [i, j].into_iter().filter(|&class| class < 8);
            let value = |class: Option<usize>| class.map_or(0x7fc0_0000, |class| CLASSES[class]);
            let flags = if i == 8 || j == 8 { Flags::INVALID } else { Flags::empty() };
            let (mut low, mut high) = (Env::default(), Env::default());
            assert_eq!(float::min::<F32>(a, b, &mut low), value(numbers().min()));
            assert_eq!(float::max::<F32>(a, b, &mut high), value(numbers().max()));
            assert_eq!((low.flags, high.flags), (flags, flags));
        }
    }
}
