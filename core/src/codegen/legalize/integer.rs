//! Narrow and missing integer operations.

use crate::ir::BinaryOp::{self, *};
use crate::ir::{Builder, IntPredicate, Trap, Type, UnaryOp, Value};

/// `x` at a type that is no narrower. A constant stays one.
pub fn widen(b: &mut Builder, x: Value, to: Type, signed: bool) -> Value {
    match b.function.constant(x) {
        Some(bits) => b.constant(to, if signed { b.ty(x).signed(bits) as u64 } else { bits }),
        None => b.resize(x, to, signed),
    }
}

/// An instruction that gives `x`.
pub fn copy(b: &mut Builder, x: Value) -> Value {
    b.binary_imm(Add, x, 0)
}

pub fn unary(b: &mut Builder, op: UnaryOp, x: Value) -> Value {
    let (ty, bits) = (b.ty(x), u64::from(b.ty(x).bits()));
    match op {
        _ if bits >= 32 => return count_ones(b, x),
        UnaryOp::Bswap if ty == Type::I8 => return copy(b, x),
        UnaryOp::Bswap => return b.binary_imm(Rotr, x, 8),
        _ => {}
    }
    let mut wide = widen(b, x, Type::I32, false);
    if op == UnaryOp::Ctz {
        wide = b.binary_imm(Or, wide, 1 << bits);
    }
    let mut count = b.unary(op, wide);
    if op == UnaryOp::Clz {
        count = b.binary_imm(Sub, count, 32 - bits);
    }
    b.resize(count, ty, false)
}

/// Sums neighbouring fields of 1, 2 and 4 bits, and then all the bytes with one multiplication.
fn count_ones(b: &mut Builder, mut x: Value) -> Value {
    for width in [1, 2, 4] {
        let mask = u64::MAX / ((1 << width) + 1);
        let shifted = b.binary_imm(Lshr, x, width);
        let [low, high] = [x, shifted].map(|half| b.binary_imm(And, half, mask));
        x = b.binary(Add, low, high);
    }
    let sums = b.binary_imm(Mul, x, u64::MAX / 255);
    b.binary_imm(Lshr, sums, u64::from(b.ty(x).bits() - 8))
}

pub fn binary(b: &mut Builder, op: BinaryOp, x: Value, y: Value) -> Value {
    let (ty, bits) = (b.ty(x), u64::from(b.ty(x).bits()));
    let signed = matches!(op, Smulh | Sdiv | Srem | Ashr);
    let wide = match op {
        Rotl => {
            let count = match b.function.constant(y) {
                Some(count) => b.constant(ty, count.wrapping_neg()),
                None => b.unary(UnaryOp::Neg, y),
            };
            return b.binary(Rotr, x, count);
        }
        Umulh | Smulh => {
            let [x, y] = [x, y].map(|v| widen(b, v, Type::I64, signed));
            let product = b.binary(Mul, x, y);
            b.binary_imm(Lshr, product, bits)
        }
        Udiv | Sdiv | Urem | Srem => {
            let [x, y] = [x, y].map(|v| widen(b, v, Type::I32, signed));
            let result = b.binary(op, x, y);
            if op == Sdiv {
                let overflowed = b.icmp_imm(IntPredicate::Eq, result, ty.sign());
                b.trap_if(overflowed, Trap::Division);
            }
            result
        }
        _ => {
            let mut x = widen(b, x, Type::I32, signed);
            if op == Rotr {
                x = b.binary_imm(Mul, x, (1 << bits) + 1);
            }
            let count = match b.function.constant(y) {
                Some(count) => b.constant(Type::I32, count % bits),
                None => {
                    let count = b.resize(y, Type::I32, false);
                    b.binary_imm(And, count, bits - 1)
                }
            };
            b.binary(op, x, count)
        }
    };
    b.resize(wide, ty, false)
}
