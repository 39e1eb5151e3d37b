//! A generic program, how it is lowered, and its inputs.

use std::collections::BTreeSet;

use dissent_core::ir::{DataLayout, Module, Op, Signature, Symbol, Type, Widest};
use dissent_core::slot::{Strategy, Style};

use crate::checks::ir::Input;

/// A program whose last function is called once for each input.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    /// The program. It has no external name, and unless it is to be refused it has been verified.
    pub module: Module,
    /// What it is lowered for.
    pub layout: DataLayout,
    /// How its slots are reached.
    pub access: Access,
    /// How it serves both modes.
    pub style: Style,
    /// What must come of it.
    pub expectation: Expectation,
    /// Whether it also runs as machine code.
    pub compiled: bool,
    /// What it is run on.
    pub inputs: Vec<Input>,
}

/// What must hold for a program, beyond agreeing with the model on its own layout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expectation {
    /// Nothing: it may look at sizes, at addresses, and at all of a 64-bit word.
    OwnLayout,
    /// Its results are the same on every layout that holds its types, and without generics.
    Portable,
    /// It is refused for a reason that contains these words: on every layout, or if the words are
    /// about 128 bits, on those whose scalars have 64.
    Refused(String),
}

/// Words of the one reason that depends on the layout.
pub const TOO_WIDE: &str = "cannot hold 128 bits";

/// Which strategy the functions of a program use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// All use this one.
    All(Strategy),
    /// They take turns, so that each strategy reads what the other wrote.
    Mixed,
}

impl Access {
    /// Every choice.
    pub const ALL: [Self; 3] =
        [Self::All(Strategy::FullWidth), Self::All(Strategy::OwnWidth), Self::Mixed];

    /// Its name in case files.
    pub const fn name(self) -> &'static str {
        match self {
            Self::All(strategy) => strategy.name(),
            Self::Mixed => "mixed",
        }
    }
}

/// What the last function takes and gives: the data's address and two numbers, and a digest.
pub fn entry_signature() -> Signature {
    Signature::new(&[Type::Ptr, Type::I64, Type::I64], &[Type::I64])
}

pub fn entry(module: &Module) -> Symbol {
    Symbol(module.declarations.len() as u32 - 1)
}

impl Case {
    /// The layouts whose slots can hold the program's types.
    pub fn layouts(&self) -> impl Iterator<Item = DataLayout> + use<> {
        let has_128 = self.module.generics.all_args().any(|ty| ty.value() == Type::I128);
        DataLayout::all().filter(move |layout| !has_128 || layout.widest == Widest::Bits128)
    }

    /// Every instruction's operation.
    pub fn operations(&self) -> impl Iterator<Item = &Op> {
        self.module.functions().flat_map(|(_, f)| f.insts().map(move |inst| &f[inst].op))
    }

    /// The keywords of the instructions that reach slots or carry them, or else all keywords.
    pub fn keywords(&self) -> Vec<&'static str> {
        let telling = |op: &&Op| match op {
            Op::Slot(op) => op.name() != "ref",
            _ => matches!(op, Op::Call(_)),
        };
        let mut names = BTreeSet::from_iter(self.operations().filter(telling).map(Op::name));
        if names.is_empty() {
            names.extend(self.operations().map(Op::name));
        }
        names.into_iter().collect()
    }
}
