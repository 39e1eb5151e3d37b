//! Comparisons, and the branches and selects that read their flags.

use crate::codegen::select::Selector;
use crate::ir::{BinaryOp, FloatPredicate, IntPredicate, Op, Value};
use crate::target::RegClass;
use crate::target::Width::{W32, W64};
use crate::target::a64::opcodes::*;
use crate::target::a64::{Cond, immediate};

fn code(predicate: IntPredicate) -> u8 {
    CONDITIONS[predicate as usize].1
}

fn float_code(predicate: FloatPredicate) -> Option<u8> {
    FLOAT_PREDICATES.iter().find(|(name, _)| *name == predicate.name()).map(|&(_, code)| code)
}

fn fits(constant: i64) -> bool {
    immediate::arithmetic(constant).is_some()
}

pub fn set_integer(s: &mut Selector, value: Value, predicate: IntPredicate, a: Value, b: Value) {
    let (predicate, a, b) = s.constant_last(predicate, a, b);
    let (width, code) = (s.width(a), code(predicate));
    match s.signed_constant(b).filter(|&constant| fits(constant)) {
        Some(constant) => s.compute(CMP_SET_RI.at(width).with(code).imm(constant), value, [a]),
        None => s.compute(CMP_SET_RR.at(width).with(code), value, [a, b]),
    }
}

pub fn set_float(s: &mut Selector, value: Value, predicate: FloatPredicate, a: Value, b: Value) {
    let width = s.width(a);
    let opcode = match (float_code(predicate), predicate) {
        (Some(code), _) => CMP_SET_VEC.with(code),
        (_, FloatPredicate::False) => CMP_SET_VEC_FALSE,
        (_, FloatPredicate::True) => CMP_SET_VEC_TRUE,
        _ => {
            let opcode =
                if predicate == FloatPredicate::One { CMP_SET_VEC_ONE } else { CMP_SET_VEC_UEQ };
            let regs = [s.def(value), s.fresh(RegClass::Int), s.reg(a), s.reg(b)];
            return s.emit(opcode.at(width), &regs);
        }
    };
    s.compute(opcode.at(width), value, [a, b]);
}

/// Makes the comparison behind `condition` here, if it can, and gives its condition code.
fn fused(s: &mut Selector, condition: Value) -> Option<u8> {
    match *s.op(condition) {
        Op::Icmp(predicate, a, b) => {
            let (predicate, a, b) = s.constant_last(predicate, a, b);
            let width = s.width(a);
            match s.signed_constant(b) {
                Some(constant) if fits(constant) => s.consume(CMP_RI.at(width).imm(constant), [a]),
                Some(constant) if fits(constant.wrapping_neg()) => {
                    s.consume(CMN_RI.at(width).imm(-constant), [a]);
                }
                _ => s.consume(CMP_RR.at(width), [a, b]),
            }
            Some(code(predicate))
        }
        Op::Fcmp(predicate, a, b) => {
            let code = float_code(predicate).filter(|_| s.fold(condition))?;
            s.consume(CMP_VEC.at(s.width(a)), [a, b]);
            Some(code)
        }
        _ => None,
    }
}

/// Branches on whether a value of 32 or 64 bits is zero, without the flags.
fn branch_on_zero(s: &mut Selector, value: Value, nonzero: bool, label: u32) {
    if let Op::Binary(BinaryOp::And, a, mask) = *s.op(value)
        && let Some(mask) = s.function.constant(mask).filter(|mask| mask.is_power_of_two())
    {
        let opcode = BR_BIT.at(if mask >> 32 == 0 { W32 } else { W64 }).with(nonzero.into());
        return s.consume(opcode.label(label).imm(mask.ilog2().into()), [a]);
    }
    s.consume(BR_ZERO.at(s.width(value)).with(nonzero.into()).label(label), [value]);
}

pub fn branch(s: &mut Selector, condition: Value, label: u32) {
    if s.width(condition) >= W32 {
        return branch_on_zero(s, condition, true, label);
    }
    if let Op::Icmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne), a, b) = *s.op(condition)
        && s.function.constant(b) == Some(0)
    {
        return branch_on_zero(s, a, predicate == IntPredicate::Ne, label);
    }
    match s.used_once(condition).then(|| fused(s, condition)).flatten() {
        Some(code) => s.attach(JCC.with(code).label(label), &[]),
        None => s.consume(BR_COND.at(s.width(condition)).label(label), [condition]),
    }
}

pub fn select(s: &mut Selector, value: Value, condition: Value, a: Value, b: Value) {
    let regs = [s.def(value), s.reg(a), s.reg(b)];
    let code = fused(s, condition).unwrap_or_else(|| {
        let width = s.width(condition);
        s.consume(if width < W32 { TEST } else { CMP_RI }.at(width), [condition]);
        Cond::Ne as u8
    });
    s.attach(if s.ty(value).is_float() { CSEL_VEC } else { CSEL }.with(code), &regs);
}
