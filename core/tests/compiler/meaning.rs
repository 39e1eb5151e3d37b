//! The evaluator, against results worked out from the definitions.

use dissent_core::ir::eval::{Evaluator, Machine, Stop};
use dissent_core::ir::{Symbol, Trap};
use dissent_core::target::{a64, x64};

use crate::module;

/// The result of one instruction, and the flags after it.
fn evaluate(machine: Machine, mode: u8, ty: &str, instruction: &str) -> Result<Vec<u64>, Stop> {
    let text = format!(
        "func @f() -> {ty}, i32 {{\nentry:\nset_rounding {mode}\n%r = {instruction}\n%f = take_flags\nret %r, %f\n}}"
    );
    Evaluator::new(&module(&text), machine, 0).call(Symbol(0), &[])
}

#[test]
fn operations_give_their_defined_results_and_flags() {
    const INVALID: u64 = 1;
    const INEXACT: u64 = 16;
    let cases = [
        (0, "i8", "shl i8 1, 9", 2, 0),
        (0, "i16", "rotr i16 1, 1", 0x8000, 0),
        (0, "i32", "ashr i32 -8, 33", 0xffff_fffc, 0),
        (0, "i16", "clz i16 0", 16, 0),
        (0, "i8", "ctz i8 0", 8, 0),
        (0, "i8", "smulh i8 -128, 3", 0xfe, 0),
        (0, "i64", "srem i64 0x8000000000000000, -1", 0, 0),
        (0, "i32", "sdiv i32 -7, 2", 0xffff_fffd, 0),
        (0, "i8", "fcmp oeq f64 nan, 1.0", 0, 0),
        (0, "i8", "fcmp ult f32 0x7f800001, 1.0", 1, INVALID),
        (0, "f64", "uitofp f64 i64 0x84595161401484a0", 0x43e0_8b2a_2c28_0291, INEXACT),
        (0, "i32", "fptosi i32 f32 2147483648.0", 0x7fff_ffff, INVALID),
        (0, "i32", "fptosi i32 f64 nan", 0, INVALID),
        (0, "i8", "fptoui i8 f64 -0.5", 0, INEXACT),
        (1, "i64", "lrint i64 f64 -0.5", u64::MAX, INEXACT),
        (2, "f32", "fadd f32 1.0, 1e-30", 0x3f80_0001, INEXACT),
        (3, "f32", "fmul f32 3e38, 2.0", 0x7f7f_ffff, 4 | INEXACT),
        (0, "f64", "fdiv f64 -1.0, 0.0", 0xfff0 << 48, 2),
    ];
    for (mode, ty, instruction, result, flags) in cases {
        assert_eq!(
            evaluate(Machine::default(), mode, ty, instruction),
            Ok(vec![result, flags]),
            "{instruction}"
        );
    }
    for instruction in ["udiv i8 1, 0", "srem i8 1, 0", "sdiv i8 -128, -1"] {
        assert_eq!(
            evaluate(Machine::default(), 0, "i8", instruction),
            Err(Stop::Trap(Trap::Division))
        );
    }
}

#[test]
fn machines_differ_only_where_ieee_754_lets_them() {
    let flags = |instruction| {
        [&x64::TARGET, &a64::TARGET].map(|t| evaluate(t.machine, 0, "f32", instruction).unwrap()[1])
    };
    assert_eq!(flags("fptrunc f32 f64 0x380ffffff8000000"), [16, 8 | 16]);
    assert_eq!(flags("fma f32 0.0, inf, nan"), [0, 1]);
}

#[test]
fn runaway_programs_stop() {
    let module = module(
        "func @spin() {\nentry:\njump a\na:\njump a\n}
        func @recurse() {\nlocal $x size 8 align 0x100000\nentry:\ncall @recurse()\nret\n}
        func @greedy() {\nentry:\n%p = alloca -1\nret\n}
        func @overrun() {\nlocal $x size 8\nentry:\n%p = addr $x\nstore i16 0, %p, 7\nret\n}",
    );
    let mut evaluator = Evaluator::new(&module, Machine::default(), 0);
    for symbol in 1..4 {
        assert_eq!(evaluator.call(Symbol(symbol), &[]), Err(Stop::Trap(Trap::Memory)));
    }
    evaluator.fuel = 1000;
    assert_eq!(evaluator.call(Symbol(0), &[]), Err(Stop::OutOfFuel));
}
