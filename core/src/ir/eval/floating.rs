//! What the float operators mean, on exact soft float.

use super::Machine;
use crate::float::{self, Env, F32, F64, Flags, Format, Rounding};
use crate::ir::{BinaryOp, ConvertOp, FloatPredicate, Op, Type};

/// The rounding mode and the sticky flags.
#[derive(Debug)]
pub struct FloatUnit {
    env: Env,
    machine: Machine,
    nan_payload: u64,
}

impl FloatUnit {
    pub fn new(machine: Machine, nan_payload: u64) -> Self {
        Self { env: Env::default(), machine, nan_payload }
    }

    pub fn set_rounding(&mut self, mode: u64) {
        use Rounding::*;
        self.env.rounding = [NearestEven, Down, Up, TowardZero][mode as usize % 4];
    }

    pub fn take_flags(&mut self) -> u64 {
        (std::mem::take(&mut self.env.flags).bits().reverse_bits() >> 3).into()
    }

    /// The result of `op`, whose first operand has type `from`.
    pub fn apply(&mut self, op: &Op, from: Type, to: Type, operands: [u64; 3]) -> u64 {
        match if to.is_float() { to } else { from } {
            Type::F32 => self.apply_in::<F32, F64>(op, from, to, operands),
            _ => self.apply_in::<F64, F32>(op, from, to, operands),
        }
    }

    fn apply_in<F: Format, Other: Format>(
        &mut self,
        op: &Op,
        from: Type,
        to: Type,
        [a, b, c]: [u64; 3],
    ) -> u64 {
        let quiet_addend = F::is_nan(c) && ![a, b, c].into_iter().any(F::is_signalling);
        match *op {
            Op::Fcmp(predicate, ..) => self.compare::<F>(predicate, a, b).into(),
            Op::Convert(op @ (ConvertOp::Fptosi | ConvertOp::Fptoui | ConvertOp::Lrint), _) => {
                let truncates = op != ConvertOp::Lrint;
                let mut env =
                    Env::new(if truncates { Rounding::TowardZero } else { self.env.rounding });
                let result = float::to_int::<F>(a, to.bits(), op != ConvertOp::Fptoui, &mut env);
                self.env.flags |= env.flags;
                if F::is_nan(a) { 0 } else { result }
            }
            Op::Fma(..) if quiet_addend && !self.machine.invalid_despite_nan_addend => {
                self.nan::<F>()
            }
            _ => self.rounded::<F>(|env| match *op {
                Op::Binary(BinaryOp::Fadd, ..) => float::add::<F>(a, b, env),
                Op::Binary(BinaryOp::Fsub, ..) => float::sub::<F>(a, b, env),
                Op::Binary(BinaryOp::Fmul, ..) => float::mul::<F>(a, b, env),
                Op::Binary(..) => float::div::<F>(a, b, env),
                Op::Fma(..) => float::mul_add::<F>(a, b, c, env),
                Op::Convert(ConvertOp::Sitofp, _) => {
                    float::from_int::<F>(from.signed(a).into(), env)
                }
                Op::Convert(ConvertOp::Uitofp, _) => float::from_int::<F>(a.into(), env),
                Op::Convert(..) => float::convert::<Other, F>(a, env),
                _ => float::sqrt::<F>(a, env),
            }),
        }
    }

    fn rounded<F: Format>(&mut self, compute: impl Fn(&mut Env) -> u64) -> u64 {
        let result = compute(&mut self.env);
        if self.machine.tiny_before_rounding && result & !F::SIGN == F::MIN_NORMAL {
            let truncated = compute(&mut Env::new(Rounding::TowardZero));
            if truncated != result {
                self.env.flags |= Flags::UNDERFLOW;
            }
        }
        if F::is_nan(result) { self.nan::<F>() } else { result }
    }

    fn nan<F: Format>(&self) -> u64 {
        F::CANONICAL_NAN | self.nan_payload >> (64 - F::BITS)
    }

    fn compare<F: Format>(&mut self, predicate: FloatPredicate, a: u64, b: u64) -> bool {
        let relation = match float::eq::<F>(a, b, &mut self.env) {
            true => 1,
            false if F::is_nan(a) || F::is_nan(b) => 8,
            false if float::lt::<F>(a, b, &mut self.env) => 4,
            false => 2,
        };
        predicate as u8 & relation != 0
    }
}
