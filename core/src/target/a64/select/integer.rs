//! Integer arithmetic.

use crate::codegen::select::Selector;
use crate::ir::{BinaryOp, Op, Trap, UnaryOp, Value};
use crate::target::a64::immediate;
use crate::target::a64::opcodes::*;

pub fn unary(s: &mut Selector, value: Value, op: UnaryOp, a: Value) {
    let (width, mut a) = (s.width(value).widened(), s.reg(a));
    if op == UnaryOp::Ctz {
        a = s.temporary(RBIT.at(width), &[a]);
    }
    let opcode = match op {
        UnaryOp::Neg => NEG,
        UnaryOp::Not => NOT,
        UnaryOp::Bswap => REV,
        _ => CLZ,
    };
    s.finish(opcode.at(width), value, &[a]);
}

pub fn binary(s: &mut Selector, value: Value, op: BinaryOp, a: Value, b: Value) {
    use BinaryOp::*;
    let width = s.width(value).widened();
    let rank = |v| match s.op(v) {
        Op::Const(_) => 2,
        Op::Binary(Mul | Shl, ..) => u8::from(s.dies_here(v)),
        _ => 0,
    };
    let (a, b) = if op.commutes() && rank(a) > rank(b) { (b, a) } else { (a, b) };
    match op {
        Add => alu(s, value, ADD, a, b),
        Sub => alu(s, value, SUB, a, b),
        And => alu(s, value, AND, a, b),
        Or => alu(s, value, OR, a, b),
        Xor => alu(s, value, XOR, a, b),
        Mul => match s.scaled(value) {
            Some((a, count)) => s.compute(SHIFT_RI.at(width).imm(count.into()), value, [a]),
            None => s.compute(MUL.at(width), value, [a, b]),
        },
        Umulh | Smulh => s.compute(MUL_HIGH.with(u8::from(op == Smulh)), value, [a, b]),
        Udiv | Sdiv | Urem | Srem => divide(s, value, op, a, b),
        _ => {
            let variant = (op as u8 - Shl as u8).min(3);
            if let Some(count) = s.signed_constant(b) {
                let count = count & i64::from(width.bits() - 1);
                return s.compute(SHIFT_RI.at(width).with(variant).imm(count), value, [a]);
            }
            let sources = [s.reg(a), s.shift_count(b)];
            s.finish(SHIFT_RR.at(width).with(variant), value, &sources);
        }
    }
}

fn alu(s: &mut Selector, value: Value, variant: u8, a: Value, b: Value) {
    let (width, adds) = (s.width(value).widened(), variant <= SUB);
    if let Some(constant) = s.signed_constant(b) {
        if adds && immediate::arithmetic(constant.wrapping_abs()).is_some() {
            let variant = variant ^ u8::from(constant < 0);
            return s.compute(ADD_RI.at(width).with(variant).imm(constant.abs()), value, [a]);
        }
        if !adds && immediate::logical(constant, width).is_some() {
            return s.compute(LOGIC_RI.at(width).with(variant).imm(constant), value, [a]);
        }
    }
    let folds = s.dies_here(b);
    match (s.scaled(b), s.op(b)) {
        (Some((b, by)), _) if folds => {
            s.compute(ALU_RR.at(width).with(variant).imm(by.into()), value, [a, b])
        }
        (_, &Op::Binary(BinaryOp::Mul, x, y)) if folds && adds => {
            s.compute(MUL_ADD.at(width).with(variant), value, [x, y, a]);
        }
        _ => s.compute(ALU_RR.at(width).with(variant), value, [a, b]),
    }
}

/// The processor's division never traps, so the checks are ours.
fn divide(s: &mut Selector, value: Value, op: BinaryOp, a: Value, b: Value) {
    let (width, sign) = (s.width(value), s.ty(value).sign() as i64);
    let (a, b, trap) = (s.reg(a), s.reg(b), s.trap_label(Trap::Division));
    s.emit(BR_ZERO.at(width).label(trap), &[b]);
    if op == BinaryOp::Sdiv {
        let not_minimum = s.temporary(LOGIC_RI.at(width).with(XOR).imm(sign), &[a]);
        let not_minus_one = s.temporary(NOT.at(width), &[b]);
        let fits = s.temporary(ALU_RR.at(width).with(OR), &[not_minimum, not_minus_one]);
        s.emit(BR_ZERO.at(width).label(trap), &[fits]);
    }
    let divide = DIV.at(width).with(u8::from(matches!(op, BinaryOp::Sdiv | BinaryOp::Srem)));
    if matches!(op, BinaryOp::Udiv | BinaryOp::Sdiv) {
        return s.finish(divide, value, &[a, b]);
    }
    let quotient = s.temporary(divide, &[a, b]);
    s.finish(MUL_ADD.at(width).with(SUB), value, &[quotient, b, a]);
}
