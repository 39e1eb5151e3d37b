//! Machine instructions, in a shape that all targets share.

use crate::ir::{Symbol, Type};

/// The size of an operation: of its integers, or else of its floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    /// A byte.
    W8,
    /// Two bytes.
    W16,
    /// Four bytes, or single precision.
    W32,
    /// Eight bytes, or double precision.
    W64,
}

impl Width {
    /// From the narrowest to the widest.
    pub const ALL: [Self; 4] = [Self::W8, Self::W16, Self::W32, Self::W64];

    /// The width of `ty`.
    pub const fn of(ty: Type) -> Self {
        Self::ALL[ty.bytes().ilog2() as usize]
    }

    /// The number of bytes.
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// The number of bits.
    pub const fn bits(self) -> u32 {
        8 << self as u32
    }

    /// This width, or 32 bits if it is narrower.
    pub fn widened(self) -> Self {
        self.max(Self::W32)
    }
}

/// A line of a target's opcode table, at one of its widths and in one of its variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode {
    /// The line.
    pub family: u8,
    detail: u8,
}

impl Opcode {
    /// Marks a place that jumps name.
    pub const LABEL: Self = Self::new(0, Width::W64);
    /// Changes the unwind rules; its immediate indexes [`MachineCode::unwind`](crate::codegen::MachineCode).
    pub const UNWIND: Self = Self::new(1, Width::W64);
    /// A run-time allocation, until the frame is built. Its immediate is the alignment.
    pub const ALLOCATE: Self = Self::new(2, Width::W64);

    /// The variant numbered 0 of a line.
    pub const fn new(family: u8, width: Width) -> Self {
        Self { family, detail: width as u8 }
    }

    /// The same at another width.
    pub const fn at(self, width: Width) -> Self {
        Self { detail: self.detail & !3 | width as u8, ..self }
    }

    /// The same in another variant: an operator, or a condition code.
    pub const fn with(self, variant: u8) -> Self {
        Self { detail: self.detail & 3 | variant << 2, ..self }
    }

    /// Its width.
    pub const fn width(self) -> Width {
        Width::ALL[self.detail as usize & 3]
    }

    /// Its variant.
    pub const fn variant(self) -> u8 {
        self.detail >> 2
    }

    /// The conditional jump that is taken when this one is not.
    pub const fn inverted(self) -> Self {
        self.with(self.variant() ^ 1)
    }
}

/// What a [`Mem`] counts from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Area {
    /// Nothing: there is no base, or no address at all.
    #[default]
    None,
    /// The base register.
    Register,
    /// The displacement is a label's number. For the encoder it becomes the label's distance.
    Label,
    /// The displacement is a symbol's number.
    Symbol,
    /// The arguments on the stack. This and what follows lasts until the frame is built.
    Incoming,
    /// The stack protector's word.
    Canary,
    /// The locals.
    Locals,
    /// The register allocator's slots.
    Spills,
    /// The stack arguments of calls.
    Outgoing,
}

/// What an instruction addresses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Mem {
    /// What it counts from.
    pub area: Area,
    /// The register of [`Area::Register`].
    pub base: u8,
    /// The index register, if there is a scale.
    pub index: u8,
    /// What the index is multiplied by, or zero for no index.
    pub scale: u8,
    /// The constant part.
    pub disp: i32,
}

impl Mem {
    /// A register plus a constant.
    pub fn at(base: u8, disp: i32) -> Self {
        Self { base, ..Self::within(Area::Register, disp) }
    }

    /// An offset into an area.
    pub fn within(area: Area, disp: i32) -> Self {
        Self { area, disp, ..Self::default() }
    }
}

/// An opcode with its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// The registers of its form's operands, once they are allocated.
    pub regs: [u8; 4],
    /// Its address, label or symbol.
    pub mem: Mem,
    /// Its constant.
    pub imm: i64,
}

const _: () = assert!(size_of::<Inst>() <= 24);

impl From<Opcode> for Inst {
    fn from(opcode: Opcode) -> Self {
        Self { opcode, regs: [0; 4], mem: Mem::default(), imm: 0 }
    }
}

impl Inst {
    /// An instruction on these registers, of which there are at most four.
    pub fn new(opcode: Opcode, regs: &[u8]) -> Self {
        let mut inst = Self::from(opcode);
        inst.regs[..regs.len()].copy_from_slice(regs);
        inst
    }

    /// The same with a constant.
    pub fn imm(self, imm: i64) -> Self {
        Self { imm, ..self }
    }

    /// The same with an address.
    pub fn mem(self, mem: Mem) -> Self {
        Self { mem, ..self }
    }

    /// The same with a label.
    pub fn label(self, label: u32) -> Self {
        self.mem(Mem::within(Area::Label, label as i32))
    }

    /// The same with a symbol.
    pub fn symbol(self, symbol: Symbol) -> Self {
        self.mem(Mem::within(Area::Symbol, symbol.0 as i32))
    }

    /// The label that it names or marks.
    pub fn named_label(&self) -> Option<usize> {
        (self.mem.area == Area::Label).then_some(self.mem.disp as usize)
    }
}

impl Opcode {
    /// An instruction with this opcode and a constant.
    pub fn imm(self, imm: i64) -> Inst {
        Inst::from(self).imm(imm)
    }

    /// An instruction with this opcode and a label.
    pub fn label(self, label: u32) -> Inst {
        Inst::from(self).label(label)
    }
}
