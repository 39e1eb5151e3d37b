//! Narrow and unsigned conversions, from the signed ones of 32 and 64 bits. Each raises exactly the
//! flags of the conversion that it replaces.

use super::integer::widen;
use crate::ir::BinaryOp::*;
use crate::ir::FloatPredicate::{Oge, Ogt, Olt};
use crate::ir::{Builder, ConvertOp, FloatPredicate, IntPredicate, Type, Value};

pub fn convert(b: &mut Builder, op: ConvertOp, to: Type, x: Value) -> Value {
    match op {
        ConvertOp::Uitofp if b.ty(x) == Type::I64 => from_unsigned(b, to, x),
        ConvertOp::Uitofp | ConvertOp::Sitofp => {
            let wide = widen(b, x, Type::I64, op == ConvertOp::Sitofp);
            b.convert(ConvertOp::Sitofp, to, wide)
        }
        _ => to_integer(b, to, x, op == ConvertOp::Fptosi),
    }
}

/// A number with its top bit set is halved first. Its lowest bit is kept, so it is rounded only once.
fn from_unsigned(b: &mut Builder, to: Type, x: Value) -> Value {
    let large = b.icmp_imm(IntPredicate::Slt, x, 0);
    let (half, sticky) = (b.binary_imm(Lshr, x, 1), b.binary_imm(And, x, 1));
    let half = b.binary(Or, half, sticky);
    let fitting = b.select(large, half, x);
    let converted = b.convert(ConvertOp::Sitofp, to, fitting);
    let doubled = b.binary(Fadd, converted, converted);
    b.select(large, doubled, converted)
}

fn compare(b: &mut Builder, predicate: FloatPredicate, x: Value, bound: f64) -> Value {
    let bound = b.float(b.ty(x), bound);
    b.fcmp(predicate, x, bound)
}

fn choose(b: &mut Builder, condition: Value, ty: Type, bits: [u64; 2]) -> Value {
    let [yes, no] = bits.map(|bits| b.constant(ty, bits));
    b.select(condition, yes, no)
}

fn to_integer(b: &mut Builder, to: Type, x: Value, signed: bool) -> Value {
    let float = b.ty(x);
    let (minimum, maximum) = if signed { (to.sign(), to.sign() - 1) } else { (0, to.mask()) };
    let above = compare(b, Ogt, x, to.signed(minimum) as f64 - 1.0);
    let below = compare(b, Olt, x, maximum as f64 + 1.0);
    let fits = b.binary(And, above, below);

    // Converting a NaN instead raises the invalid flag alone, and gives zero.
    let nan = b.float(float, f64::NAN);
    let mut safe = b.select(fits, x, nan);
    let mut top_bit = None;
    if to == Type::I64 {
        let large = compare(b, Oge, safe, to.sign() as f64);
        let excess = choose(b, large, float, [float.float_bits(to.sign() as f64), 0]);
        safe = b.binary(Fsub, safe, excess);
        top_bit = Some(choose(b, large, to, [to.sign(), 0]));
    }
    let wide = b.convert(ConvertOp::Fptosi, Type::I64, safe);
    let exact = match top_bit {
        Some(bit) => b.binary(Or, wide, bit),
        None => b.resize(wide, to, false),
    };
    let (low, high) = (choose(b, below, to, [minimum, 0]), b.constant(to, maximum));
    let saturated = b.select(above, high, low);
    b.select(fits, exact, saturated)
}
