//! Machine targets of the code generator.
//!
//! A [`Target`] is plain data: an opcode table, the instructions that frames and control flow are
//! made of, its conventions, and a few functions. Nothing in `codegen` knows more than that.

#[macro_use]
mod table;
pub mod a64;
mod convention;
mod frame_insts;
mod inst;
pub mod x64;

use std::fmt;

pub use convention::{Abi, Location, RegSet, Registers};
pub use frame_insts::{ClassMoves, ControlInsts, FrameInsts, Pair, Probe};
pub use inst::{Area, Inst, Mem, Opcode, Width};
pub use table::{Constraint, Family, Flow, OperandDesc, RegClass, Role, Takes};

use crate::codegen::select::{Selector, VReg};
use crate::codegen::{Options, Relocation};
use crate::ir::eval::Machine;
use crate::ir::{Convention, Function, Symbol, Type, Value};

/// Why an encoder cannot write an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// No encoding has this mnemonic with these kinds of operand at this width.
    #[error("no encoding takes these operands")]
    Operands,
    /// A register cannot stand where it does.
    #[error("a register cannot be used in this position")]
    Register,
    /// An immediate has no encoding.
    #[error("the immediate does not fit")]
    Immediate,
    /// An address has no encoding.
    #[error("the address cannot be encoded")]
    Address,
    /// A jump's target is too far away, or misaligned.
    #[error("the target is out of reach")]
    Distance,
    /// `ah`, `ch`, `dh` or `bh` stands beside an operand that needs a REX prefix.
    #[error("a high byte register cannot be used with a REX prefix")]
    HighByte,
}

/// How an instruction names something whose address is not known when it is selected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    /// A label of its own function.
    Label,
    /// A function that it calls.
    Call,
    /// A function that it jumps to.
    Jump,
    /// The slot that holds a symbol's address, relative to the instruction's end.
    Slot,
    /// The page of that slot.
    SlotPage,
    /// The slot's offset in its page.
    SlotOffset,
}

/// An instruction set's assembly language.
pub trait Isa: 'static {
    /// One processor instruction. It prints as assembly, with distances as `.+N`.
    type Instruction: Copy + fmt::Debug + fmt::Display + Send;

    /// Calls `emit` with each instruction that `inst` is written as.
    fn expand(
        inst: &Inst,
        emit: impl FnMut(&Self::Instruction, Option<Reference>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal>;

    /// Appends the bytes of `instruction`. After a refusal `out` is as it was.
    fn encode(instruction: &Self::Instruction, out: &mut Vec<u8>) -> Result<(), Refusal>;

    /// The assembly of an instruction, with `name` as what it refers to.
    fn with_name(instruction: &Self::Instruction, reference: Reference, name: &str) -> String;
}

/// Appends the bytes and the relocations of `inst`.
pub fn write<I: Isa>(
    inst: &Inst,
    bytes: &mut Vec<u8>,
    relocations: &mut Vec<Relocation>,
) -> Result<(), Refusal> {
    I::expand(inst, |instruction, reference| {
        I::encode(instruction, bytes)?;
        if let Some(kind) = reference.filter(|&kind| kind != Reference::Label) {
            let (offset, symbol) = (bytes.len() as u32 - 4, Symbol(inst.mem.disp as u32));
            relocations.push(Relocation { offset, kind, symbol });
        }
        Ok(())
    })
}

/// The lines of assembly of `inst`, with `name` as its label or symbol.
pub fn print<I: Isa>(inst: &Inst, name: &str) -> Result<Vec<String>, Refusal> {
    let mut lines = Vec::new();
    I::expand(inst, |instruction, reference| {
        let named = reference.map(|reference| I::with_name(instruction, reference, name));
        lines.push(named.unwrap_or_else(|| instruction.to_string()));
        Ok(())
    })?;
    Ok(lines)
}

/// A processor family.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64.
    X64,
    /// AArch64.
    A64,
}

/// A target's instruction selection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Selection {
    /// Whether `instruction` can take this one. If not, it is first rewritten into simpler IR.
    pub is_native: fn(&Function, Value, &Options) -> bool,
    /// Selects an instruction that is the same under every convention.
    pub instruction: fn(&mut Selector, Value),
    /// Puts a constant in a new register.
    pub constant: fn(&mut Selector, Type, u64) -> VReg,
    /// Jumps to a label if the value is not zero.
    pub branch: fn(&mut Selector, Value, u32),
    /// Whether the register of an instruction's result is zero above the type's width.
    pub clears_upper_bits: fn(&Function, Value) -> bool,
}

/// The type of [`write()`].
pub type Write = fn(&Inst, &mut Vec<u8>, &mut Vec<Relocation>) -> Result<(), Refusal>;

/// Everything that the code generator knows about a machine.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    /// Its processor family.
    pub architecture: Architecture,
    /// What its programs can observe, for the evaluator.
    pub machine: Machine,
    /// The opcode table, indexed by [`Opcode::family`].
    pub families: &'static [Family],
    /// Its registers.
    pub registers: Registers,
    /// The meaning of each [`Convention`], in their order, where the target has it.
    pub conventions: [Option<&'static Abi>; 3],
    /// What frames are made of.
    pub frame: FrameInsts,
    /// What calls, returns and jumps are made of.
    pub control: ControlInsts,
    /// [`write()`] for its instruction set.
    pub write: Write,
    /// [`print()`] for its instruction set.
    pub print: fn(&Inst, &str) -> Result<Vec<String>, Refusal>,
    pub(crate) selection: Selection,
}

impl Target {
    /// Every target.
    pub const ALL: [&Self; 3] = [&x64::TARGET, &a64::TARGET, &a64::BIG_ENDIAN_TARGET];

    /// The target with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|target| target.name.eq_ignore_ascii_case(name))
    }

    /// The target whose code this process can run, if there is one.
    pub fn host() -> Option<&'static Self> {
        let supported = cfg!(all(target_os = "linux", target_endian = "little"));
        Self::named(&std::env::consts::ARCH.replace('_', "-")).filter(|_| supported)
    }

    /// The table's line for `opcode`.
    #[inline]
    pub fn family(&self, opcode: Opcode) -> &'static Family {
        &self.families[usize::from(opcode.family)]
    }

    /// What `convention` means here.
    pub fn abi(&self, convention: Convention) -> Option<&'static Abi> {
        self.conventions[convention as usize]
    }

    /// Every opcode of the table.
    pub fn opcodes(&self) -> impl Iterator<Item = Opcode> + use<> {
        (0..).zip(self.families).flat_map(|(index, family)| family.opcodes(index))
    }

    /// The name of `opcode` in printed machine IR, such as `x64.alu_rr.add.32`.
    pub fn opcode_name(&self, opcode: Opcode) -> String {
        let family = self.family(opcode);
        let mut name = format!("{}{}", self.frame.prefix, family.name.to_ascii_lowercase());
        if let Some((variant, _)) = family.variants.iter().find(|v| v.1 == opcode.variant()) {
            name = format!("{name}.{variant}");
        }
        if family.widths.len() > 1 { format!("{name}.{}", opcode.width().bits()) } else { name }
    }
}
