//! Loads and stores, which stay within memory that has been written.

use dissent_core::ir::{BinaryOp, ConvertOp, Op, Type, Value};

use super::Generator;

/// Bytes that may be read and written.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: Value,
    pub bytes: usize,
}

impl Generator<'_, '_> {
    /// A pointer and an offset for an access of type `ty`, in any shape that an address can have.
    fn place(&mut self, ty: Type) -> (Value, i32) {
        let Region { start: mut pointer, bytes } = self.entropy.pick(&self.regions);
        let mut room = bytes - ty.bytes() as usize;
        let has_index = self.known.iter().any(|known| self.b.ty(known.value) == Type::I64);
        if has_index && self.entropy.one_in(3) {
            let shift = if self.entropy.one_in(2) {
                ty.bytes().ilog2().into()
            } else {
                self.entropy.below(4) as u64
            };
            let mask = (1 << ((room >> shift) + 1).ilog2()) - 1;
            let index = self.variable(Type::I64);
            let mut index = self.b.binary_imm(BinaryOp::And, index, mask);
            if shift > 0 {
                index = self.b.binary_imm(BinaryOp::Shl, index, shift);
            }
            room = if self.entropy.one_in(2) { 0 } else { room - (mask << shift) as usize };
            pointer = if self.entropy.one_in(4) {
                let address = self.b.convert(ConvertOp::PtrToInt, Type::I64, pointer);
                let sum = self.b.binary(BinaryOp::Add, index, address);
                self.b.convert(ConvertOp::IntToPtr, Type::Ptr, sum)
            } else {
                self.b.binary(BinaryOp::Add, pointer, index)
            };
        }
        let alignment = if self.entropy.one_in(4) { 1 } else { ty.bytes() as usize };
        let mut offset = (self.entropy.below(room + 1) / alignment * alignment) as i32;
        if self.entropy.one_in(6) {
            // A detour that brings the displacement to the edge of some field.
            let edge = self.entropy.pick(&[128, 256, 4096, 32768, 1 << 24, i32::MAX - 512]);
            let far = (edge + self.entropy.between(-8, 8) as i32) * self.entropy.pick(&[1, -1]);
            let by = self.b.constant(Type::I64, i64::from(offset - far) as u64);
            let by =
                if self.entropy.one_in(2) { self.b.binary_imm(BinaryOp::Or, by, 0) } else { by };
            pointer = self.b.binary(BinaryOp::Add, pointer, by);
            if self.entropy.one_in(2) {
                let always = self.b.constant(Type::I8, 1);
                pointer = self.b.select(always, pointer, pointer);
            }
            offset = far;
        }
        (pointer, offset)
    }

    pub fn load(&mut self, ty: Type) -> Value {
        let (pointer, offset) = self.place(ty);
        self.b.load(ty, pointer, offset)
    }

    pub fn load_statement(&mut self) {
        let ty = self.ty();
        let value = if self.entropy.one_in(24) {
            let (null, faults) = (self.b.constant(Type::Ptr, 0), self.rare_condition());
            let pointer = self.b.select(faults, null, self.regions[0].start);
            self.b.load(ty, pointer, 8)
        } else {
            self.load(ty)
        };
        self.define(value);
    }

    pub fn store_statement(&mut self) {
        let ty = self.ty();
        let value = if self.entropy.one_in(3) {
            self.constant(ty)
        } else {
            self.visible_operands(&[ty])[0]
        };
        let (pointer, offset) = self.place(ty);
        if ty.is_int() && self.entropy.one_in(2) {
            use BinaryOp::*;
            let (op, old) =
                (self.entropy.pick(&[Add, Sub, And, Or, Xor]), self.b.load(ty, pointer, offset));
            if self.entropy.one_in(8) {
                self.store_statement();
            }
            let (a, b) = if self.entropy.one_in(4) { (value, old) } else { (old, value) };
            let new = self.b.binary(op, a, b);
            return self.b.store(new, pointer, offset);
        }
        self.b.store(value, pointer, offset);
    }

    /// Lets `value` show in the data.
    pub fn observe(&mut self, value: Value) {
        let (ty, mut value, data) = (self.b.ty(value), self.settled(value), self.regions[0]);
        self.next_slot += 1;
        let offset = (8 * self.next_slot % data.bytes) as i32;
        if ty.is_int() && (self.repeats > 1 || self.entropy.one_in(2)) {
            let old = self.b.load(ty, data.start, offset);
            value = self.b.binary(BinaryOp::Add, old, value);
        }
        self.b.store(value, data.start, offset);
    }

    /// Part of a local or of a run-time allocation, filled.
    pub fn new_region(&mut self) {
        let bytes = 8 * self.entropy.between(1, 4) as u64;
        let align = self.entropy.pick(&[1, 4, 8, 8, 16, 16, 32, 256, 8192]);
        let before = self.entropy.pick(&[0, 0, 0, 3, 120, 250, 4090, 32760, 70_000]);
        let mut start = if self.entropy.one_in(4) && self.allows("alloca") {
            let extra = self.variable(Type::I64);
            let extra =
                self.b.binary_imm(BinaryOp::And, extra, self.entropy.pick(&[0, 15, 0x1fff]));
            let size = self.b.binary_imm(BinaryOp::Add, extra, before + bytes);
            self.b.push(Type::Ptr, Op::Alloca(size, align))
        } else {
            self.b.local(before + bytes, align)
        };
        if self.entropy.one_in(3) {
            let address = self.b.convert(ConvertOp::PtrToInt, Type::I64, start);
            let misalignment = self.b.binary_imm(BinaryOp::And, address, u64::from(align) - 1);
            self.define(misalignment);
        }
        if before > 0 {
            start = self.b.binary_imm(BinaryOp::Add, start, before);
        }
        for offset in (0..bytes as i32).step_by(8) {
            let value = self.operand(Type::I64);
            self.b.store(value, start, offset);
        }
        self.regions.push(Region { start, bytes: bytes as usize });
    }
}
