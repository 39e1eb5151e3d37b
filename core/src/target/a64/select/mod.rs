//! Instruction selection for AArch64.

mod compare;
mod integer;

use super::immediate;
use super::opcodes::*;
use crate::codegen::Options;
use crate::codegen::select::{Address, Selector, VReg};
use crate::ir::{BinaryOp, ConvertOp, Function, Op, Type, UnaryOp, Value};
use crate::target::Selection;
use crate::target::Width::{self, W32, W64};

pub const SELECTION: Selection =
    Selection { is_native, instruction, constant, branch: compare::branch, clears_upper_bits };

fn is_native(function: &Function, value: Value, _: &Options) -> bool {
    use BinaryOp::*;
    let wide = |value: Value| function[value].ty.bits() >= 32;
    match function[value].op {
        // Bits above a narrow operand cannot reach the low bits of these results.
        Op::Unary(UnaryOp::Neg | UnaryOp::Not, _)
        | Op::Binary(Add | Sub | Mul | And | Or | Xor, ..) => true,
        Op::Unary(UnaryOp::Popcnt, _) | Op::Binary(Rotl, ..) => false,
        Op::Binary(Umulh | Smulh, ..) => function[value].ty == Type::I64,
        Op::Unary(..) | Op::Binary(..) => wide(value),
        Op::Icmp(_, a, _) => wide(a),
        Op::Convert(op, from) if op.is_arithmetic() => wide(from) && wide(value),
        _ => true,
    }
}

fn clears_upper_bits(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Load(..) | Op::Icmp(..) | Op::Fcmp(..) | Op::Convert(ConvertOp::Zext, _) => true,
        Op::Unary(..) | Op::Binary(..) => function[value].ty == Type::I32,
        _ => false,
    }
}

fn instruction(s: &mut Selector, value: Value) {
    let width = s.width(value);
    match *s.op(value) {
        Op::Unary(op, a) if op.is_float() => {
            s.compute(UNARY_VEC.at(width).with(op as u8 - UnaryOp::Fneg as u8), value, [a]);
        }
        Op::Unary(op, a) => integer::unary(s, value, op, a),
        Op::Binary(op, a, b) if op.is_float() => {
            s.compute(ALU_VEC.at(width).with(op as u8 - BinaryOp::Fadd as u8), value, [a, b]);
        }
        Op::Binary(op, a, b) => integer::binary(s, value, op, a, b),
        Op::Fma(a, b, c) => s.compute(FMA.at(width), value, [a, b, c]),
        Op::Icmp(predicate, a, b) => compare::set_integer(s, value, predicate, a, b),
        Op::Fcmp(predicate, a, b) => compare::set_float(s, value, predicate, a, b),
        Op::Select(condition, a, b) => compare::select(s, value, condition, a, b),
        Op::Convert(op, a) => convert(s, value, op, a),
        Op::Load(pointer, offset) => {
            let address = address(s, pointer, offset, width);
            s.load(value, address);
        }
        Op::Store(stored, pointer, offset) => {
            let address = address(s, pointer, offset, s.width(stored));
            match s.function.constant(stored) {
                Some(0) => s.emit_at(STORE_ZERO.at(s.width(stored)), &[], address),
                _ => s.store(stored, address),
            }
        }
        Op::SetRounding(mode) => set_rounding(s, mode),
        Op::TakeFlags => {
            let status = s.temporary(READ_FPSR, &[]);
            let cleared = s.temporary(LOGIC_RI.with(AND).imm(!FLAG_BITS), &[status]);
            s.emit(WRITE_FPSR, &[cleared]);
            s.finish(LOGIC_RI.with(AND).imm(FLAG_BITS), value, &[status]);
        }
        ref op => unreachable!("`{}` is selected alike on all targets", op.name()),
    }
}

const FLAG_BITS: i64 = 0x1f;
const ROUNDING_BITS: i64 = 3 << 22;

fn set_rounding(s: &mut Selector, mode: Value) {
    // FPCR numbers up and down the other way round, so the two bits change places.
    let mode = s.reg(mode);
    let reversed = s.temporary(RBIT.at(W32), &[mode]);
    let placed = s.temporary(SHIFT_RI.at(W32).with(1).imm(8), &[reversed]);
    let mode = s.temporary(LOGIC_RI.with(AND).imm(ROUNDING_BITS), &[placed]);
    let control = s.temporary(READ_FPCR, &[]);
    let rest = s.temporary(LOGIC_RI.with(AND).imm(!ROUNDING_BITS), &[control]);
    let control = s.temporary(ALU_RR.with(OR), &[rest, mode]);
    s.emit(WRITE_FPCR, &[control]);
}

fn convert(s: &mut Selector, value: Value, op: ConvertOp, a: Value) {
    let (from, to) = (s.width(a), s.width(value));
    let opcode = match op {
        ConvertOp::Zext => ZEXT.at(from),
        ConvertOp::Sext => match s.take_load(a) {
            Some((pointer, offset)) => {
                let address = address(s, pointer, offset, from);
                return s.compute_at(LOAD_SEXT.at(from), value, [], address);
            }
            None => SEXT.at(from),
        },
        ConvertOp::Sitofp => SIGNED_TO_VEC.at(from).with(to as u8),
        ConvertOp::Uitofp => UNSIGNED_TO_VEC.at(from).with(to as u8),
        ConvertOp::Fptosi => SIGNED_FROM_VEC.at(to).with(from as u8),
        ConvertOp::Fptoui => UNSIGNED_FROM_VEC.at(to).with(from as u8),
        ConvertOp::Lrint => {
            let a = s.reg(a);
            let whole = s.temporary(ROUND.at(from), &[a]);
            return s.finish(SIGNED_FROM_VEC.with(from as u8), value, &[whole]);
        }
        _ => CONVERT_VEC.at(from),
    };
    s.compute(opcode, value, [a]);
}

/// An index excludes a displacement. One that is too large is mended when the frame is built.
fn address(s: &mut Selector, pointer: Value, offset: i32, size: Width) -> Address {
    s.address(pointer, offset, |shape| {
        shape.index.is_none_or(|(_, shift)| {
            shape.disp == 0 && !shape.in_frame() && (shift == 0 || shift == size as u8)
        })
    })
}

fn constant(s: &mut Selector, ty: Type, bits: u64) -> VReg {
    if ty.is_float() {
        let bits = constant(s, Type::I64, bits);
        return s.temporary(BITS_TO_VEC.at(Width::of(ty)), &[bits]);
    }
    let bits = ty.signed(bits);
    let quarters = [0, 1, 2, 3].map(|at: u8| (at, bits >> (16 * at) & 0xffff));
    let count = |fill| quarters.iter().filter(|quarter| quarter.1 == fill).count();
    let (first, fill) = if count(0xffff) > count(0) { (MOVN, 0xffff) } else { (MOVZ, 0) };
    if count(fill) < 3 && immediate::logical(bits, W64).is_some() {
        return s.temporary(LOAD_MASK.imm(bits), &[]);
    }
    let mut others = quarters.into_iter().filter(|quarter| quarter.1 != fill);
    let (at, quarter) = others.next().unwrap_or((0, fill));
    let start = s.temporary(first.with(at).imm(quarter ^ fill), &[]);
    others.fold(start, |so_far, (at, quarter)| s.temporary(MOVK.with(at).imm(quarter), &[so_far]))
}
