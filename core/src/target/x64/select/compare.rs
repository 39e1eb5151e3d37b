//! Comparisons, and the branches and selects that read their flags.

use super::{folded_load, immediate};
use crate::codegen::select::Selector;
use crate::ir::{BinaryOp, FloatPredicate, IntPredicate, Op, Value};
use crate::target::RegClass;
use crate::target::x64::Cond;
use crate::target::x64::opcodes::*;

fn code(predicate: IntPredicate) -> u8 {
    CONDITIONS[predicate as usize].1
}

/// The condition code after `ucomis`, and whether its operands must change places.
fn float_code(predicate: FloatPredicate) -> Option<(u8, bool)> {
    use FloatPredicate::*;
    let cond = match predicate {
        Ogt | Olt => Cond::A,
        Oge | Ole => Cond::Ae,
        Ult | Ugt => Cond::B,
        Ule | Uge => Cond::Be,
        One => Cond::Ne,
        Ueq => Cond::E,
        Ord => Cond::Np,
        Uno => Cond::P,
        False | Oeq | Une | True => return None,
    };
    Some((cond as u8, matches!(predicate, Olt | Ole | Ugt | Uge)))
}

pub fn set_integer(s: &mut Selector, value: Value, predicate: IntPredicate, a: Value, b: Value) {
    let (predicate, a, b) = s.constant_last(predicate, a, b);
    let (width, code) = (s.width(a), code(predicate));
    match immediate(s, b) {
        Some(constant) => s.compute(CMP_SET_RI.at(width).with(code).imm(constant), value, [a]),
        None => s.compute(CMP_SET_RR.at(width).with(code), value, [a, b]),
    }
}

pub fn set_float(s: &mut Selector, value: Value, predicate: FloatPredicate, a: Value, b: Value) {
    let width = s.width(a);
    let opcode = match (float_code(predicate), predicate) {
        (Some((code, false)), _) => CMP_SET_VEC.with(code),
        (Some((code, true)), _) => CMP_SET_VEC_SWAPPED.with(code),
        (_, FloatPredicate::False) => CMP_SET_VEC_FALSE,
        (_, FloatPredicate::True) => CMP_SET_VEC_TRUE,
        _ => {
            let opcode = CMP_SET_VEC_BOTH.with(u8::from(predicate == FloatPredicate::Une));
            let regs = [s.def(value), s.fresh(RegClass::Int), s.reg(a), s.reg(b)];
            return s.emit(opcode.at(width), &regs);
        }
    };
    s.compute(opcode.at(width), value, [a, b]);
}

/// Compares two integers. A comparison that is made only `once` may take over a load.
fn compare(s: &mut Selector, predicate: IntPredicate, a: Value, b: Value, once: bool) -> u8 {
    let (predicate, a, b) = s.constant_last(predicate, a, b);
    let (width, constant) = (s.width(a), immediate(s, b));
    let load = if once { folded_load(s, if constant.is_some() { a } else { b }) } else { None };
    match (constant, load) {
        (Some(constant), Some(address)) => s.emit_at(CMP_MI.at(width).imm(constant), &[], address),
        (None, Some(address)) => {
            let a = s.reg(a);
            s.emit_at(CMP_RM.at(width), &[a], address);
        }
        // `test` leaves the same flags as a comparison with zero.
        (Some(0), None) => test(s, a),
        (Some(constant), None) => s.consume(CMP_RI.at(width).imm(constant), [a]),
        (None, None) => s.consume(CMP_RR.at(width), [a, b]),
    }
    code(predicate)
}

fn masked(s: &Selector, value: Value) -> Option<(Value, i64)> {
    match *s.op(value) {
        Op::Binary(BinaryOp::And, a, mask) if s.used_once(value) => Some((a, immediate(s, mask)?)),
        _ => None,
    }
}

fn test(s: &mut Selector, value: Value) {
    match masked(s, value) {
        Some((a, mask)) => s.consume(TEST_RI.at(s.width(a)).imm(mask), [a]),
        None => s.consume(TEST.at(s.width(value)), [value]),
    }
}

/// Makes the comparison behind `condition` here, if it can, and gives its condition code.
fn fused(s: &mut Selector, condition: Value) -> Option<u8> {
    match *s.op(condition) {
        Op::Icmp(predicate, a, b) => Some(compare(s, predicate, a, b, s.used_once(condition))),
        Op::Fcmp(predicate, a, b) => {
            let (code, swapped) = float_code(predicate).filter(|_| s.fold(condition))?;
            s.consume(CMP_VEC.at(s.width(a)), if swapped { [b, a] } else { [a, b] });
            Some(code)
        }
        _ => masked(s, condition).map(|_| test(s, condition)).map(|()| Cond::Ne as u8),
    }
}

pub fn branch(s: &mut Selector, condition: Value, label: u32) {
    match s.used_once(condition).then(|| fused(s, condition)).flatten() {
        Some(code) => s.attach(JCC.with(code).label(label), &[]),
        None => s.consume(BR_COND.at(s.width(condition)).label(label), [condition]),
    }
}

pub fn select(s: &mut Selector, value: Value, condition: Value, a: Value, b: Value) {
    let regs = [s.def(value), s.reg(b), s.reg(a)];
    let code = fused(s, condition).unwrap_or_else(|| {
        test(s, condition);
        Cond::Ne as u8
    });
    let opcode = if s.ty(value).is_float() { CMOV_VEC } else { CMOV.at(s.width(value).widened()) };
    s.attach(opcode.with(code), &regs);
}
