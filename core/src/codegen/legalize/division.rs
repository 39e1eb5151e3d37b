//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery, 1994).

use super::integer::{copy, widen};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Builder, Function, Op, Type, UnaryOp, Value};

/// The divisor of `inst`, if it divides by a constant and cannot trap.
#[inline]
pub fn constant_divisor(function: &Function, inst: Value) -> Option<u64> {
    match function[inst].op {
        Op::Binary(op, _, divisor) if op.is_division() => function
            .constant(divisor)
            .filter(|&divisor| divisor != 0 && (op, divisor) != (Sdiv, function[inst].ty.mask())),
        _ => None,
    }
}

pub fn by_constant(b: &mut Builder, op: BinaryOp, x: Value, divisor: u64) -> Value {
    let signed_divisor = b.ty(x).signed(divisor);
    let magnitude = if matches!(op, Sdiv | Srem) { signed_divisor.unsigned_abs() } else { divisor };
    let quotient = match op {
        Urem if divisor.is_power_of_two() => return b.binary_imm(And, x, divisor - 1),
        _ if magnitude == 1 => copy(b, x),
        Udiv | Urem => unsigned(b, x, divisor),
        _ => signed(b, x, magnitude),
    };
    match op {
        Sdiv if signed_divisor < 0 => b.unary(UnaryOp::Neg, quotient),
        Udiv | Sdiv => quotient,
        _ => {
            let multiple = b.binary_imm(Mul, quotient, magnitude);
            b.binary(Sub, x, multiple)
        }
    }
}

fn unsigned(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let (ty, log) = (b.ty(x), divisor.ilog2());
    if divisor.is_power_of_two() {
        return b.binary_imm(Lshr, x, log.into());
    }
    let (divisor, scale) = (u128::from(divisor), 1u128 << (ty.bits() + log));
    let factor = scale.div_ceil(divisor);
    let close_enough = factor * divisor - scale <= 1 << log;
    if ty != Type::I64 {
        let x = widen(b, x, Type::I64, false);
        let quotient = if close_enough {
            let product = b.binary_imm(Mul, x, factor as u64);
            b.binary_imm(Lshr, product, (ty.bits() + log).into())
        } else {
            b.binary_imm(Umulh, x, (1u128 << 64).div_ceil(divisor) as u64)
        };
        return b.resize(quotient, ty, false);
    }
    if close_enough {
        let high = b.binary_imm(Umulh, x, factor as u64);
        return b.binary_imm(Lshr, high, log.into());
    }
    // The factor needs 65 bits. Its top bit adds `x`, by way of an average that cannot overflow.
    let low_factor = (((2 << log) - divisor) << 64) / divisor + 1;
    let high = b.binary_imm(Umulh, x, low_factor as u64);
    let difference = b.binary(Sub, x, high);
    let half = b.binary_imm(Lshr, difference, 1);
    let average = b.binary(Add, half, high);
    b.binary_imm(Lshr, average, log.into())
}

fn signed(b: &mut Builder, x: Value, magnitude: u64) -> Value {
    let (ty, bits, log) = (b.ty(x), b.ty(x).bits(), magnitude.ilog2());
    let sign = b.binary_imm(Ashr, x, (bits - 1).into());
    if magnitude.is_power_of_two() {
        let bias = b.binary_imm(Lshr, sign, (bits - log).into());
        let biased = b.binary(Add, x, bias);
        return b.binary_imm(Ashr, biased, log.into());
    }
    let factor = ((1u128 << (bits + log)) / u128::from(magnitude) + 1) as u64;
    let floor = if ty == Type::I64 {
        // The factor's top bit is set, so a signed product is short of `x`.
        let high = b.binary_imm(Smulh, x, factor);
        let corrected = b.binary(Add, high, x);
        b.binary_imm(Ashr, corrected, log.into())
    } else {
        let x = widen(b, x, Type::I64, true);
        let product = b.binary_imm(Mul, x, factor);
        let floor = b.binary_imm(Ashr, product, (bits + log).into());
        b.resize(floor, ty, true)
    };
    b.binary(Sub, floor, sign)
}
