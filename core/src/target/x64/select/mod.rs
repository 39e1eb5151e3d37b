//! Instruction selection for x86-64.

mod compare;
mod floating;
mod integer;

use super::opcodes::*;
use crate::codegen::Options;
use crate::codegen::select::{Address, Selector, VReg};
use crate::ir::{BinaryOp, ConvertOp, Function, Op, Type, UnaryOp, Value};
use crate::target::Width::{self, W32, W64};
use crate::target::{RegClass, Selection};

pub const SELECTION: Selection =
    Selection { is_native, instruction, constant, branch: compare::branch, clears_upper_bits };

fn is_native(function: &Function, value: Value, options: &Options) -> bool {
    let wide = |value: Value| function[value].ty.bits() >= 32;
    match function[value].op {
        Op::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Bswap, _) => wide(value),
        Op::Unary(UnaryOp::Popcnt, _) => wide(value) && options.x86_64_v3,
        Op::Binary(BinaryOp::Umulh | BinaryOp::Smulh, ..) => function[value].ty == Type::I64,
        Op::Fma(..) => options.x86_64_v3,
        Op::Convert(ConvertOp::Sitofp, from) => wide(from),
        Op::Convert(ConvertOp::Fptosi, _) => wide(value),
        Op::Convert(ConvertOp::Uitofp | ConvertOp::Fptoui, _) => false,
        _ => true,
    }
}

fn clears_upper_bits(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Load(..) | Op::Convert(ConvertOp::Zext, _) => true,
        Op::Unary(..) | Op::Binary(..) => function[value].ty == Type::I32,
        _ => false,
    }
}

fn instruction(s: &mut Selector, value: Value) {
    let ty = s.ty(value);
    match *s.op(value) {
        Op::Unary(op, a) if op.is_float() => floating::unary(s, value, op, a),
        Op::Unary(op, a) => integer::unary(s, value, op, a),
        Op::Binary(op, a, b) if op.is_float() => floating::binary(s, value, op, a, b),
        Op::Binary(op, a, b) => integer::binary(s, value, op, a, b),
        Op::Fma(a, b, c) => s.compute(FMA.at(Width::of(ty)), value, [c, a, b]),
        Op::Icmp(predicate, a, b) => compare::set_integer(s, value, predicate, a, b),
        Op::Fcmp(predicate, a, b) => compare::set_float(s, value, predicate, a, b),
        Op::Select(condition, a, b) => compare::select(s, value, condition, a, b),
        Op::Convert(ConvertOp::Zext, a) => s.compute(ZEXT.at(s.width(a)), value, [a]),
        Op::Convert(ConvertOp::Sext, a) => match folded_load(s, a) {
            Some(address) => s.compute_at(LOAD_SEXT.at(s.width(a)), value, [], address),
            None => s.compute(SEXT.at(s.width(a)), value, [a]),
        },
        Op::Convert(op, a) => floating::convert(s, value, op, a),
        Op::Load(pointer, offset) => {
            let address = address(s, pointer, offset);
            s.load(value, address);
        }
        Op::Store(stored, pointer, offset) => integer::store(s, stored, pointer, offset),
        Op::SetRounding(mode) => floating::set_rounding(s, mode),
        Op::TakeFlags => floating::take_flags(s, value),
        ref op => unreachable!("`{}` is selected alike on all targets", op.name()),
    }
}

fn constant(s: &mut Selector, ty: Type, bits: u64) -> VReg {
    match (RegClass::of(ty), bits) {
        (RegClass::Float, 0) => s.temporary(ZERO_VEC, &[]),
        (RegClass::Float, _) => {
            let bits = constant(s, Type::I64, bits);
            s.temporary(BITS_TO_VEC.at(Width::of(ty)), &[bits])
        }
        (_, 0) => s.temporary(ZERO, &[]),
        (_, ..=0xffff_ffff) => s.temporary(LOAD_IMM.at(W32).imm(bits as i64), &[]),
        _ if i32::try_from(bits as i64).is_ok() => {
            s.temporary(LOAD_IMM.at(W64).imm(bits as i64), &[])
        }
        _ => s.temporary(LOAD_IMM64.imm(bits as i64), &[]),
    }
}

/// `value` as an immediate, which the processor sign-extends from 32 bits.
fn immediate(s: &Selector, value: Value) -> Option<i64> {
    s.signed_constant(value).filter(|&constant| i32::try_from(constant).is_ok())
}

fn address(s: &mut Selector, pointer: Value, offset: i32) -> Address {
    s.address(pointer, offset, |_| true)
}

/// The address of `value`, if it is a load that the current instruction can do itself.
fn folded_load(s: &mut Selector, value: Value) -> Option<Address> {
    s.take_load(value).map(|(pointer, offset)| address(s, pointer, offset))
}

/// Exchanges the operands of a commutative operator, if the first would fold better than the second
/// or the second can be overwritten for free.
fn best_order(s: &Selector, op: BinaryOp, a: Value, b: Value) -> (Value, Value) {
    let rank = |value| match s.op(value) {
        Op::Const(_) => 3,
        Op::Load(..) if s.can_fold(value) => 2,
        _ => u8::from(!s.dies_here(value)),
    };
    if op.commutes() && rank(a) > rank(b) { (b, a) } else { (a, b) }
}
