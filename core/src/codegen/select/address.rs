//! Folds the arithmetic behind a pointer into base, index and displacement.

use super::{Selector, VReg};
use crate::ir::{BinaryOp, ConvertOp, Local, Op, Value};
use crate::target::{Area, Mem};

/// How far into a chain of additions folding looks.
const MAX_DEPTH: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    Value(Value),
    Local(Local),
}

/// A way to read a value as an address. Nothing has been asked for its registers yet.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    origin: Origin,
    /// A value, and how far it is shifted left.
    pub index: Option<(Value, u8)>,
    pub disp: i32,
}

impl Shape {
    /// Whether the frame will add a displacement of its own.
    pub fn in_frame(&self) -> bool {
        matches!(self.origin, Origin::Local(_))
    }

    /// The operands and shifts that it combines.
    pub fn terms(&self) -> u8 {
        1 + u8::from(self.disp != 0) + self.index.map_or(0, |(_, shift)| 1 + shift.min(1))
    }
}

/// An address with its base and index registers, where it has them.
#[derive(Debug, Clone, Copy)]
pub struct Address {
    pub(super) mem: Mem,
    pub(super) registers: [Option<VReg>; 2],
}

impl Address {
    pub(super) fn within(area: Area, disp: i32) -> Self {
        Self { mem: Mem::within(area, disp), registers: [None; 2] }
    }

    pub(super) fn at(base: VReg, disp: i32) -> Self {
        Self { mem: Mem::within(Area::Register, disp), registers: [Some(base), None] }
    }

    fn indexed(self, index: VReg, scale: u8) -> Self {
        Self { mem: Mem { scale, ..self.mem }, registers: [self.registers[0], Some(index)] }
    }
}

impl Selector<'_> {
    /// The most folded form of `pointer + offset` that the target `accepts`.
    #[inline]
    pub fn address(
        &mut self,
        pointer: Value,
        offset: i32,
        accepts: impl Fn(&Shape) -> bool,
    ) -> Address {
        let plain = Shape { origin: Origin::Value(pointer), index: None, disp: offset };
        let shapes = std::iter::successors(Some(plain), |shape| self.unfold(shape));
        let best = shapes.take(MAX_DEPTH).filter(accepts).last();
        self.materialize(best.unwrap_or(plain))
    }

    /// An addition as an address, with those operands folded in that nothing else needs.
    pub fn shape_of_sum(&self, sum: Value) -> Shape {
        let mut shape = Shape { origin: Origin::Value(sum), index: None, disp: 0 };
        for depth in 0..MAX_DEPTH {
            let free = depth == 0
                || !matches!(shape.origin, Origin::Value(inner) if !self.dies_here(inner));
            let Some(next) = self.unfold(&shape).filter(|_| free) else { break };
            shape = next;
        }
        shape
    }

    /// `shape` with one more instruction folded in.
    fn unfold(&self, shape: &Shape) -> Option<Shape> {
        let Origin::Value(base) = shape.origin else { return None };
        match *self.op(base) {
            Op::Convert(ConvertOp::IntToPtr | ConvertOp::PtrToInt, inner) => {
                Some(Shape { origin: Origin::Value(inner), ..*shape })
            }
            // Only offsets inside the local, which cannot overflow when the frame's are added.
            Op::LocalAddr(local) => u64::try_from(shape.disp)
                .is_ok_and(|disp| disp <= self.function[local].size)
                .then_some(Shape { origin: Origin::Local(local), ..*shape }),
            Op::Binary(BinaryOp::Add, a, b) => {
                let scale = |v| self.scaled(v).filter(|&(_, shift)| shift <= 3 && self.is_near(v));
                let swap = self.function.constant(b).is_none()
                    && (self.function.constant(a).is_some() || scale(a).is_some());
                let (a, b) = if swap { (b, a) } else { (a, b) };
                let origin = Origin::Value(a);
                let disp = self
                    .signed_constant(b)
                    .and_then(|by| shape.disp.checked_add(by.try_into().ok()?));
                match disp {
                    Some(disp) => Some(Shape { origin, disp, ..*shape }),
                    // A sum made in another block would keep two registers busy instead of one.
                    None if shape.index.is_some() || !self.is_near(base) => None,
                    None => Some(Shape { origin, index: scale(b).or(Some((b, 0))), ..*shape }),
                }
            }
            _ => None,
        }
    }

    pub fn materialize(&mut self, shape: Shape) -> Address {
        let address = match shape.origin {
            Origin::Value(base) => Address::at(self.reg(base), shape.disp),
            Origin::Local(local) => self.local_address(local, shape.disp),
        };
        shape.index.map_or(address, |(index, shift)| address.indexed(self.reg(index), 1 << shift))
    }

    /// `value` times 3, 5 or 9.
    pub fn times(&mut self, value: Value, factor: u8) -> Address {
        let register = self.reg(value);
        Address::at(register, 0).indexed(register, factor - 1)
    }
}
