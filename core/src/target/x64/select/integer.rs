//! Integer arithmetic and stores.

use super::{address, best_order, constant, folded_load, immediate};
use crate::codegen::select::Selector;
use crate::ir::{BinaryOp, Op, Type, UnaryOp, Value};
use crate::target::RegClass;
use crate::target::Width::{self, W8, W16, W32};
use crate::target::x64::Cond;
use crate::target::x64::opcodes::*;

pub fn unary(s: &mut Selector, value: Value, op: UnaryOp, a: Value) {
    let width = s.width(value);
    let bits = i64::from(width.bits());
    match op {
        UnaryOp::Neg => s.compute(NEG.at(width), value, [a]),
        UnaryOp::Not => s.compute(NOT.at(width), value, [a]),
        UnaryOp::Bswap => s.compute(BSWAP.at(width), value, [a]),
        UnaryOp::Clz if s.options.x86_64_v3 => s.compute(COUNT.at(width), value, [a]),
        UnaryOp::Ctz if s.options.x86_64_v3 => s.compute(COUNT.at(width).with(1), value, [a]),
        UnaryOp::Clz => {
            let a = s.reg(a);
            let position = s.temporary(SCAN.at(width).imm(2 * bits - 1), &[a]);
            s.finish(ALU_RI.at(W32).with(XOR).imm(bits - 1), value, &[position]);
        }
        UnaryOp::Ctz => s.compute(SCAN.at(width).with(1).imm(bits), value, [a]),
        _ => s.compute(COUNT.at(width).with(2), value, [a]),
    }
}

fn alu_variant(op: BinaryOp) -> Option<u8> {
    match op {
        BinaryOp::Add => Some(ADD),
        BinaryOp::Sub => Some(SUB),
        BinaryOp::And => Some(AND),
        BinaryOp::Or => Some(OR),
        BinaryOp::Xor => Some(XOR),
        _ => None,
    }
}

pub fn binary(s: &mut Selector, value: Value, op: BinaryOp, a: Value, b: Value) {
    let (a, b) = best_order(s, op, a, b);
    if let Some(variant) = alu_variant(op) {
        return alu(s, value, variant, a, b);
    }
    match op {
        BinaryOp::Mul => multiply(s, value, a, b),
        BinaryOp::Umulh | BinaryOp::Smulh => {
            // A constant goes straight into rax, which the product overwrites anyway.
            let regs = [s.def(value), s.fresh(RegClass::Int), s.reg(b), s.reg(a)];
            s.emit(MUL_HIGH.with(u8::from(op == BinaryOp::Smulh)), &regs);
        }
        _ if op.is_division() => divide(s, value, op, a, b),
        _ => shift(s, value, op as u8 - BinaryOp::Shl as u8, a, b),
    }
}

fn alu(s: &mut Selector, value: Value, variant: u8, a: Value, b: Value) {
    let width = s.width(value);
    if variant == ADD && width >= W32 && !s.can_fold_load(b) {
        // `lea` does more than one addition, and leaves its sources alone.
        let shape = s.shape_of_sum(value);
        if shape.terms() > 2 || !s.dies_here(a) && shape.terms() == 2 {
            let address = s.materialize(shape);
            return s.compute_at(LEA.at(width), value, [], address);
        }
    }
    let mask = s.function.constant(b).filter(|_| variant == AND);
    if let Some(low) = [W8, W16, W32].into_iter().find(|low| mask == Some((1 << low.bits()) - 1)) {
        s.compute(ZEXT.at(low), value, [a]);
    } else if let Some(constant) = immediate(s, b) {
        s.compute(ALU_RI.at(width).with(variant).imm(constant), value, [a]);
    } else if let Some(address) = folded_load(s, b) {
        s.compute_at(ALU_RM.at(width).with(variant), value, [a], address);
    } else {
        s.compute(ALU_RR.at(width).with(variant), value, [a, b]);
    }
}

fn multiply(s: &mut Selector, value: Value, a: Value, b: Value) {
    let width = s.width(value);
    if let Some((a, count)) = s.scaled(value) {
        return s.compute(SHIFT_RI.at(width).imm(count.into()), value, [a]);
    }
    match immediate(s, b) {
        Some(factor @ (3 | 5 | 9)) => {
            let address = s.times(a, factor as u8);
            s.compute_at(LEA.at(width.widened()), value, [], address);
        }
        Some(factor) => s.compute(MUL_RI.at(width.widened()).imm(factor), value, [a]),
        None if width == W8 => s.compute(MUL_RR.at(W32), value, [a, b]),
        None => match folded_load(s, b) {
            Some(address) => s.compute_at(MUL_RM.at(width), value, [a], address),
            None => s.compute(MUL_RR.at(width), value, [a, b]),
        },
    }
}

fn divide(s: &mut Selector, value: Value, op: BinaryOp, a: Value, b: Value) {
    let width = s.width(value);
    let mut divisor = s.reg(b);
    if op == BinaryOp::Srem {
        // The processor faults on the quotient of the minimum by -1. By 1 the remainder is the same.
        let one = constant(s, Type::I32, 1);
        s.emit(CMP_RI.at(width).imm(-1), &[divisor]);
        let safe = s.fresh(RegClass::Int);
        s.attach(CMOV.at(width.widened()).with(Cond::E as u8), &[safe, divisor, one]);
        divisor = safe;
    }
    let opcode = match (op, width) {
        (BinaryOp::Udiv, W8) => UDIV8,
        (BinaryOp::Urem, W8) => UREM8,
        (BinaryOp::Srem, W8) => SREM8,
        (BinaryOp::Udiv, _) => UDIV,
        (BinaryOp::Urem, _) => UREM,
        (BinaryOp::Srem, _) => SREM,
        _ => SDIV,
    };
    let regs = [s.def(value), s.fresh(RegClass::Int), s.reg(a), divisor];
    s.emit(opcode.at(width), &regs);
}

fn shift(s: &mut Selector, value: Value, variant: u8, a: Value, count: Value) {
    let width = s.width(value);
    let (mask, rotates) = (i64::from(width.bits() - 1), variant > 2);
    if let Some(count) = s.signed_constant(count) {
        return s.compute(SHIFT_RI.at(width).with(variant).imm(count & mask), value, [a]);
    }
    let (a, mut count) = (s.reg(a), s.shift_count(count));
    if width < W32 && !rotates {
        // The processor takes narrow counts modulo 32.
        count = s.temporary(ALU_RI.at(W32).with(AND).imm(mask), &[count]);
    }
    let opcode = if s.options.x86_64_v3 && width >= W32 && !rotates { SHIFT_RR } else { SHIFT_CL };
    s.finish(opcode.at(width).with(variant), value, &[a, count]);
}

/// The operator and the other operand, if `stored` updates what lies at the address.
fn update(s: &mut Selector, stored: Value, place: (Value, i32)) -> Option<(u8, Value)> {
    let &Op::Binary(op, a, b) = s.op(stored) else { return None };
    let variant = alu_variant(op).filter(|_| s.used_once(stored))?;
    let reads_place = |v| *s.op(v) == Op::Load(place.0, place.1) && s.can_fold(v);
    let (load, other) = if op.commutes() && reads_place(b) { (b, a) } else { (a, b) };
    reads_place(load).then(|| s.take_load(load)).map(|_| (variant, other))
}

pub fn store(s: &mut Selector, stored: Value, pointer: Value, offset: i32) {
    let width = Width::of(s.ty(stored));
    let (from_register, from_constant, source) = match update(s, stored, (pointer, offset)) {
        Some((variant, other)) => (ALU_MR.with(variant), ALU_MI.with(variant), other),
        None if s.ty(stored).is_float() => (STORE_VEC, STORE_IMM, stored),
        None => (STORE, STORE_IMM, stored),
    };
    let address = address(s, pointer, offset);
    if let Some(constant) = immediate(s, source) {
        s.emit_at(from_constant.at(width).imm(constant), &[], address);
    } else {
        let source = s.reg(source);
        s.emit_at(from_register.at(width), &[source], address);
    }
}
