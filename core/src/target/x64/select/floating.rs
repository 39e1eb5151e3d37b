//! Float arithmetic, conversions and the control register.

use super::{best_order, constant, folded_load};
use crate::codegen::select::{Selector, VReg};
use crate::ir::{BinaryOp, ConvertOp, Type, UnaryOp, Value};
use crate::target::RegClass;
use crate::target::Width::W32;
use crate::target::x64::Cond;
use crate::target::x64::opcodes::*;

pub fn unary(s: &mut Selector, value: Value, op: UnaryOp, a: Value) {
    let ty = s.ty(value);
    let (opcode, mask) = match op {
        UnaryOp::Fneg => (XOR_VEC, ty.sign()),
        UnaryOp::Fabs => (AND_VEC, ty.sign() - 1),
        _ => return s.compute(SQRT.at(s.width(value)), value, [a]),
    };
    let sources = [constant(s, ty, mask), s.reg(a)];
    s.finish(opcode, value, &sources);
}

pub fn binary(s: &mut Selector, value: Value, op: BinaryOp, a: Value, b: Value) {
    let (width, variant) = (s.width(value), op as u8 - BinaryOp::Fadd as u8);
    let (a, b) = best_order(s, op, a, b);
    match folded_load(s, b) {
        Some(address) => s.compute_at(ALU_VEC_RM.at(width).with(variant), value, [a], address),
        None => s.compute(ALU_VEC.at(width).with(variant), value, [a, b]),
    }
}

pub fn convert(s: &mut Selector, value: Value, op: ConvertOp, a: Value) {
    let (from, to) = (s.width(a), s.width(value));
    let opcode = match op {
        ConvertOp::Sitofp => return s.compute(INT_TO_VEC.at(from).with(to as u8), value, [a]),
        ConvertOp::Fptosi => TRUNCATE,
        ConvertOp::Lrint => ROUND,
        _ => return s.compute(CONVERT_VEC.at(from), value, [a]),
    };
    // The processor gives the minimum for whatever does not fit, which is right only below zero.
    let (float, int, a) = (s.ty(a), s.ty(value), s.reg(a));
    let raw = s.temporary(opcode.at(to).with(from as u8), &[a]);
    let limit = constant(s, float, float.float_bits(int.sign() as f64));
    let (maximum, clamped) = (constant(s, int, int.sign() - 1), s.fresh(RegClass::Int));
    s.emit(CMP_VEC.at(from), &[a, limit]);
    s.attach(CMOV.at(to).with(Cond::Ae as u8), &[clamped, raw, maximum]);
    let regs = [s.def(value), clamped, constant(s, Type::I32, 0)];
    s.emit(CMP_VEC.at(from), &[a, a]);
    s.attach(CMOV.at(to).with(Cond::P as u8), &regs);
}

const FLAG_BITS: i64 = 0x3f;
const ROUNDING_SHIFT: i64 = 13;

fn with_constant(s: &mut Selector, variant: u8, a: VReg, constant: i64) -> VReg {
    s.temporary(ALU_RI.at(W32).with(variant).imm(constant), &[a])
}

/// MXCSR, which moves only through memory.
fn read_control(s: &mut Selector) -> VReg {
    let (word, control) = (s.scratch_word(), s.fresh(RegClass::Int));
    s.emit_at(STORE_MXCSR, &[], word);
    s.emit_at(LOAD.at(W32), &[control], word);
    control
}

fn write_control(s: &mut Selector, control: VReg) {
    let word = s.scratch_word();
    s.emit_at(STORE.at(W32), &[control], word);
    s.emit_at(LOAD_MXCSR, &[], word);
}

pub fn set_rounding(s: &mut Selector, mode: Value) {
    let (mode, control) = (s.reg(mode), read_control(s));
    let mode = with_constant(s, AND, mode, 3);
    let mode = s.temporary(SHIFT_RI.at(W32).imm(ROUNDING_SHIFT), &[mode]);
    let rest = with_constant(s, AND, control, !(3 << ROUNDING_SHIFT));
    let control = s.temporary(ALU_RR.at(W32).with(OR), &[rest, mode]);
    write_control(s, control);
}

pub fn take_flags(s: &mut Selector, value: Value) {
    let control = read_control(s);
    let cleared = with_constant(s, AND, control, !FLAG_BITS);
    write_control(s, cleared);
    // Bit 1 reports denormal operands, which IEEE 754 has no flag for.
    let invalid = with_constant(s, AND, control, 1);
    let shifted = s.temporary(SHIFT_RI.at(W32).with(1).imm(1), &[control]);
    let others = with_constant(s, AND, shifted, 0x1e);
    s.finish(ALU_RR.at(W32).with(OR), value, &[others, invalid]);
}
