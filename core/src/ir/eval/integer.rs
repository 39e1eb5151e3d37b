//! What the integer operators mean. Operands and results are zero above their type's width.

use crate::ir::{BinaryOp, IntPredicate, Trap, Type, UnaryOp};

/// The result of an integer operator with one operand.
pub fn unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    let unused = 64 - ty.bits();
    let result = match op {
        UnaryOp::Neg => a.wrapping_neg(),
        UnaryOp::Not => !a,
        UnaryOp::Clz => (a.leading_zeros() - unused).into(),
        UnaryOp::Ctz => a.trailing_zeros().min(ty.bits()).into(),
        UnaryOp::Popcnt => a.count_ones().into(),
        UnaryOp::Bswap => a.swap_bytes() >> unused,
        UnaryOp::Fneg => a ^ ty.sign(),
        UnaryOp::Fabs => a & !ty.sign(),
        UnaryOp::Sqrt => unreachable!("a square root is float arithmetic"),
    };
    result & ty.mask()
}

/// The result of an integer operator with two operands.
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> Result<u64, Trap> {
    use BinaryOp::*;
    let (x, y) = (ty.signed(a), ty.signed(b));
    let (bits, count) = (ty.bits(), b as u32 % ty.bits());
    if op.is_division() && b == 0 || op == Sdiv && a == ty.sign() && y == -1 {
        return Err(Trap::Division);
    }
    let result = match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Umulh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Smulh => ((i128::from(x) * i128::from(y)) >> bits) as u64,
        Udiv => a / b,
        Sdiv => (x / y) as u64,
        Urem => a % b,
        Srem => x.wrapping_rem(y) as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        Lshr => a >> count,
        Ashr => (x >> count) as u64,
        Rotl => a << count | a >> ((bits - count) % bits),
        Rotr => a >> count | a << ((bits - count) % bits),
        Fadd | Fsub | Fmul | Fdiv => unreachable!("{op} is float arithmetic"),
    };
    Ok(result & ty.mask())
}

/// Whether `predicate` holds.
pub fn compare(predicate: IntPredicate, ty: Type, a: u64, b: u64) -> bool {
    use IntPredicate::*;
    let order = if predicate.is_signed() { ty.signed(a).cmp(&ty.signed(b)) } else { a.cmp(&b) };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    }
}
