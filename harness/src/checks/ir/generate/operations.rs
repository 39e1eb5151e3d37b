//! Statements that compute a value.

use dissent_core::ir::{
    BinaryOp, ConvertOp, FloatPredicate, IntPredicate, Op, Type, UnaryOp, Value,
};

use super::{FLOATS, Generator, INTS};
use crate::checks::ir::case::FLAGS_OFFSET;

impl Generator<'_, '_> {
    pub fn arithmetic(&mut self) {
        let ty = Some(self.ty()).filter(|&ty| ty != Type::Ptr).unwrap_or(Type::I64);
        let (unary, binary) = (self.entropy.pick(UnaryOp::ALL), self.entropy.pick(BinaryOp::ALL));
        let kind = self.entropy.weighted(&[8, 2, u32::from(ty.is_float())]);
        let of_class =
            |entropy: &mut crate::entropy::Entropy, float: bool| match (float, ty.is_float()) {
                (true, false) => entropy.pick(&FLOATS),
                (false, true) => entropy.pick(&INTS),
                _ => ty,
            };
        let value = match kind {
            0 if self.allows(binary.name()) => {
                let ty = of_class(self.entropy, binary.is_float());
                self.binary(binary, ty)
            }
            1 if self.allows(unary.name()) => {
                let ty = of_class(self.entropy, unary.is_float());
                let a = self.operand(ty);
                self.b.unary(unary, a)
            }
            2 if self.allows("fma") => {
                let [a, b, c] = [(); 3].map(|()| self.operand(ty));
                self.b.fma(a, b, c)
            }
            _ => return,
        };
        self.define(value);
    }

    fn binary(&mut self, op: BinaryOp, ty: Type) -> Value {
        let a = self.operand(ty);
        let mut b = if self.entropy.one_in(5) { self.constant(ty) } else { self.operand(ty) };
        // Most divisions must not trap, or little would run after them.
        if op.is_division()
            && self.b.function.constant(b).is_none_or(|b| b == 0)
            && !self.entropy.one_in(6)
        {
            b = self.b.binary_imm(BinaryOp::Or, b, 1);
        }
        self.b.binary(op, a, b)
    }

    pub fn conversion(&mut self) {
        let op = self.entropy.pick(ConvertOp::ALL);
        let pairs = Type::ALL.iter().flat_map(|&from| Type::ALL.iter().map(move |&to| (from, to)));
        let (from, to) =
            self.entropy.pick(&Vec::from_iter(pairs.filter(|&(from, to)| op.accepts(from, to))));
        if self.allows(op.name()) {
            let a = if self.entropy.one_in(4) { self.load(from) } else { self.operand(from) };
            let a = if op == ConvertOp::Bitcast { self.settled(a) } else { a };
            let value = self.b.convert(op, to, a);
            self.define(value);
        }
    }

    fn compare(&mut self) -> Value {
        let ty = self.ty();
        let a = self.operand(ty);
        let b = match self.entropy.below(12) {
            0 => a,
            1 => self.b.constant(ty, 0),
            2 | 3 => self.constant(ty),
            _ => self.operand(ty),
        };
        match ty.is_float() {
            true => self.b.fcmp(self.entropy.pick(FloatPredicate::ALL), a, b),
            false => self.b.icmp(self.entropy.pick(IntPredicate::ALL), a, b),
        }
    }

    pub fn comparison(&mut self) {
        if self.allows("icmp") && self.allows("fcmp") {
            let value = self.compare();
            self.define(value);
        }
    }

    /// Something to branch or select on.
    pub fn condition(&mut self) -> Value {
        let ty = self.int_type();
        match self.entropy.weighted(&[6, 2, 2, 2]) {
            0 => self.compare(),
            1 => {
                let shared = self.compare();
                self.define(shared);
                shared
            }
            2 => {
                let (a, bit) = (self.variable(ty), self.entropy.below(ty.bits() as usize));
                let masked =
                    self.b.binary_imm(BinaryOp::And, a, self.entropy.pick(&[1, 1, 3]) << bit);
                match self.entropy.one_in(2) {
                    true => masked,
                    false => self.b.icmp_imm(
                        self.entropy.pick(&[IntPredicate::Eq, IntPredicate::Ne]),
                        masked,
                        0,
                    ),
                }
            }
            _ => self.operand(ty),
        }
    }

    /// A condition that seldom holds.
    pub fn rare_condition(&mut self) -> Value {
        let ty = self.int_type();
        let (a, b) = (self.variable(ty), self.constant(ty));
        self.b.icmp(IntPredicate::Eq, a, b)
    }

    pub fn selection(&mut self) {
        if self.allows("select") {
            let ty = self.ty();
            let [a, b] = [(); 2].map(|()| self.operand(ty));
            let condition = self.condition();
            let value = self.b.select(condition, a, b);
            self.define(value);
        }
    }

    /// Trees that a selector folds into one instruction.
    pub fn idiom(&mut self) {
        use BinaryOp::*;
        let ty = self.int_type();
        let (a, b) = (self.variable(ty), self.variable(ty));
        let (inner, outer) = match self.entropy.below(5) {
            0 => (
                self.b.binary_imm(Shl, b, self.entropy.below(5) as u64),
                &[Add, Add, Sub, And, Or, Xor][..],
            ),
            1 => (
                self.b.binary_imm(Mul, b, self.entropy.pick(&[2, 3, 4, 5, 8, 9, 1 << 7])),
                &[Add, Sub][..],
            ),
            2 => (self.binary(Mul, ty), &[Add, Sub][..]),
            3 => (self.binary(Add, ty), &[Add][..]),
            _ => (
                self.b.binary_imm(And, b, self.entropy.pick(&[7, 15, 31, 63, 0xff])),
                &[Shl, Lshr, Ashr, Rotl, Rotr][..],
            ),
        };
        let mut value = self.b.binary(self.entropy.pick(outer), a, inner);
        if self.entropy.one_in(3) {
            let offset = self.constant(ty);
            value = self.b.binary(Add, value, offset);
        }
        self.define(value);
    }

    /// More values at once than there are registers, alive until their scope ends.
    pub fn pressure(&mut self) {
        let ty = self.ty();
        for _ in 0..self.entropy.between(8, 36) {
            let ty = if self.entropy.one_in(4) { self.ty() } else { ty };
            let value = self.load(ty);
            self.define(value);
        }
    }

    pub fn float_environment(&mut self) {
        if self.entropy.one_in(2) {
            self.take_flags();
        } else if self.allows("set_rounding") {
            let mode = self.operand(Type::I32);
            self.b.push(Type::I8, Op::SetRounding(mode));
        }
    }

    /// Folds the flags into the one word that holds nothing else.
    pub fn take_flags(&mut self) {
        let (data, offset) = (self.regions[0].start, FLAGS_OFFSET as i32);
        let (flags, earlier) =
            (self.b.push(Type::I32, Op::TakeFlags), self.b.load(Type::I32, data, offset));
        let moved = self.b.binary_imm(BinaryOp::Rotl, earlier, 5);
        let all = self.b.binary(BinaryOp::Xor, moved, flags);
        self.b.store(all, data, offset);
    }
}
