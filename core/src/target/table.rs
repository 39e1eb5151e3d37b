//! What every opcode table is made of.

use super::{Opcode, Width};

/// A register file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RegClass {
    /// Integers and pointers.
    Int,
    /// Floats.
    Float,
}

impl RegClass {
    /// Both, in the order that tables list them.
    pub const ALL: [Self; 2] = [Self::Int, Self::Float];

    /// Where values of type `ty` live.
    pub const fn of(ty: crate::ir::Type) -> Self {
        if ty.is_float() { Self::Float } else { Self::Int }
    }
}

/// What an instruction does with an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Writes it after reading every source, so it may share a source's register.
    Def,
    /// Writes it while sources are still needed.
    EarlyDef,
    /// Reads it.
    Use,
}

/// Which register an operand must have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Constraint {
    /// Any of its class.
    Any,
    /// That of the operand at this position.
    Reuse(u8),
    /// This one.
    Fixed(u8),
}

/// One operand of a form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OperandDesc {
    /// Its register file.
    pub class: RegClass,
    /// Whether it is read or written.
    pub role: Role,
    /// Which register it needs.
    pub constraint: Constraint,
}

const fn any(class: RegClass, role: Role) -> OperandDesc {
    OperandDesc { class, role, constraint: Constraint::Any }
}

pub(super) const DEF: OperandDesc = any(RegClass::Int, Role::Def);
pub(super) const EARLY: OperandDesc = any(RegClass::Int, Role::EarlyDef);
pub(super) const USE: OperandDesc = any(RegClass::Int, Role::Use);
pub(super) const DEF_VEC: OperandDesc = any(RegClass::Float, Role::Def);
pub(super) const USE_VEC: OperandDesc = any(RegClass::Float, Role::Use);

impl OperandDesc {
    pub(super) const fn fixed(self, register: u8) -> Self {
        Self { constraint: Constraint::Fixed(register), ..self }
    }

    pub(super) const fn reusing(self, position: u8) -> Self {
        Self { constraint: Constraint::Reuse(position), ..self }
    }
}

/// Where execution goes after an instruction, and what else it does beyond its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// To the next one.
    Next,
    /// To the next one. The flags still say what it wrote: its variant is their condition code.
    Compare,
    /// To the next one, unless it divides by zero or overflows.
    Divide,
    /// To the next one, with the stack pointer moved.
    Stack,
    /// To its label or to the next one.
    Branch,
    /// To its label, or to the address in its register.
    Jump,
    /// To a function, and back.
    Call,
    /// Out of the function. The epilogue goes before it.
    Leave,
    /// Nowhere: it raises the trap in its immediate.
    Trap,
}

bitflags::bitflags! {
    /// The parts of an [`Inst`](super::Inst), beyond its form's operands, that an opcode reads.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Takes: u8 {
        /// The constant.
        const IMM = 1;
        /// An address.
        const MEM = 2;
        /// A label.
        const LABEL = 4;
        /// A symbol.
        const SYMBOL = 8;
        /// The first register, as an address to go to.
        const THROUGH = 16;
    }
}

/// A line of an opcode table: the opcodes that differ only in width and variant.
#[derive(Debug, Clone, Copy)]
pub struct Family {
    /// The name of its constant.
    pub name: &'static str,
    /// The name of its form.
    pub form: &'static str,
    /// Its form's operands, definitions first.
    pub operands: &'static [OperandDesc],
    /// Its form's flow.
    pub flow: Flow,
    /// What else it reads.
    pub takes: Takes,
    /// The widths that it comes in.
    pub widths: &'static [Width],
    /// The names and numbers of its variants, if it has several.
    pub variants: &'static [(&'static str, u8)],
}

impl Family {
    /// The lines for [`Opcode::LABEL`], [`Opcode::UNWIND`] and [`Opcode::ALLOCATE`], which start
    /// every table. They have no width, and so no opcode that an encoder sees.
    pub(super) const PSEUDO: [Self; 3] = [
        Self::pseudo("LABEL", &[]),
        Self::pseudo("UNWIND", &[]),
        Self::pseudo("ALLOCATE", &[EARLY, EARLY, EARLY, USE]),
    ];

    const fn pseudo(name: &'static str, operands: &'static [OperandDesc]) -> Self {
        let (flow, takes) = (Flow::Next, Takes::empty());
        Self { name, form: "", operands, flow, takes, widths: &[], variants: &[] }
    }

    /// How many of [`Inst::regs`](super::Inst) it reads or writes.
    pub const fn registers(&self) -> usize {
        self.operands.len() + self.takes.contains(Takes::THROUGH) as usize
    }

    pub(super) fn opcodes(&self, index: u8) -> impl Iterator<Item = Opcode> {
        let variants = if self.variants.is_empty() { &[("", 0)] } else { self.variants };
        variants.iter().flat_map(move |&(_, variant)| {
            self.widths.iter().map(move |&width| Opcode::new(index, width).with(variant))
        })
    }
}

/// Defines a target's `Form`. A form's flow is `Next` unless it names another.
macro_rules! forms {
    ($($(#[$doc:meta])* $name:ident [$($operand:expr),*] $($flow:ident)?;)*) => {
        /// The operands that an opcode has. Address registers follow them, and flags are never among them.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Form { $($(#[$doc])* $name,)* }

        impl Form {
            /// Every form.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The operands, definitions first.
            pub const fn operands(self) -> &'static [OperandDesc] {
                match self { $(Self::$name => const { &[$($operand),*] },)* }
            }

            /// Where execution goes next.
            pub const fn flow(self) -> Flow {
                match self { $(Self::$name => [$(Flow::$flow,)? Flow::Next][0],)* }
            }
        }
    };
}

/// Defines a target's opcode table: a constant for each line, at the last of its widths.
///
/// A line reads `NAME: Form, widths, variants => rows;`. A row is a mnemonic, which may depend on
/// the opcode, then `@` and a width if it is not the opcode's, and then the arguments.
macro_rules! opcode_table {
    (|$opcode:ident| $($name:ident: $form:ident, $widths:expr $(, $variants:expr)?
        => $({$mnemonic:expr} $(@$width:ident)? [$($arg:expr),*]),*;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Line { _Pseudo = Family::PSEUDO.len() as isize - 1, $($name),* }

        $(
            #[doc = concat!("An opcode of [`Form::", stringify!($form), "`].")]
            pub const $name: Opcode = Opcode::new(Line::$name as u8, $widths[$widths.len() - 1]);
        )*

        #[allow(unused_variables)]
        const ROWS: &[&[Row]] = &[&[], &[], &[], $(&[$(Row {
            mnemonic: |$opcode| $mnemonic,
            width: [$(Some(Width::$width),)? None][0],
            args: &[$($arg),*],
        }),*]),*];

        pub(super) const FAMILIES: &[Family] = &[
            Family::PSEUDO[0], Family::PSEUDO[1], Family::PSEUDO[2],
            $(Family {
                name: stringify!($name),
                form: stringify!($form),
                operands: Form::$form.operands(),
                flow: Form::$form.flow(),
                takes: takes(ROWS[Line::$name as usize]),
                widths: $widths,
                variants: [$($variants,)? &[] as &[(&str, u8)]][0],
            }),*
        ];

        /// One instruction of an opcode.
        #[derive(Debug, Clone, Copy)]
        pub struct Row {
            /// Its mnemonic, given the opcode.
            pub mnemonic: fn(Opcode) -> Mnemonic,
            /// Its width, if that is not the opcode's.
            pub width: Option<Width>,
            /// Where its operands come from.
            pub args: &'static [Arg],
        }

        /// The instructions that `opcode` is written as.
        #[inline]
        pub fn written(opcode: Opcode) -> &'static [Row] {
            ROWS[usize::from(opcode.family)]
        }

        /// The form of `opcode`, unless it is one that all targets share.
        pub fn form(opcode: Opcode) -> Option<Form> {
            let line = usize::from(opcode.family).checked_sub(Family::PSEUDO.len())?;
            [$(Form::$form),*].get(line).copied()
        }

        const fn takes(mut rows: &[Row]) -> Takes {
            let mut takes = Takes::empty();
            while let [row, later @ ..] = rows {
                let mut args = row.args;
                while let [arg, rest @ ..] = args {
                    (takes, args) = (takes.union(arg.takes()), rest);
                }
                rows = later;
            }
            takes
        }
    };
}

pub(super) const EVERY: &[Width] = &Width::ALL;
pub(super) const NARROW: &[Width] = &[Width::W8, Width::W16];
pub(super) const BELOW_64: &[Width] = &[Width::W8, Width::W16, Width::W32];
pub(super) const WIDE: &[Width] = &[Width::W32, Width::W64];
pub(super) const ONLY_32: &[Width] = &[Width::W32];
pub(super) const ONLY_64: &[Width] = &[Width::W64];

/// The variants of an opcode whose float has another width than its integer.
pub(super) const FLOATS: &[(&str, u8)] = &[("f32", Width::W32 as u8), ("f64", Width::W64 as u8)];

/// The width that a variant from [`FLOATS`] stands for.
pub(super) const fn float_width(opcode: Opcode) -> Width {
    Width::ALL[opcode.variant() as usize % 4]
}

pub(super) type Variants = &'static [(&'static str, u8)];

pub(super) const ADD: u8 = 0;
pub(super) const SUB: u8 = 1;
pub(super) const AND: u8 = 2;
pub(super) const OR: u8 = 3;
pub(super) const XOR: u8 = 4;

pub(super) const ALU: Variants =
    &[("add", ADD), ("sub", SUB), ("and", AND), ("or", OR), ("xor", XOR)];
pub(super) const SIGNS: Variants = &[("unsigned", 0), ("signed", 1)];

/// The one of `choices` that the opcode's variant numbers.
pub(super) fn pick<T: Copy, const N: usize>(opcode: Opcode, choices: [T; N]) -> T {
    choices[usize::from(opcode.variant()) % N]
}
