//! What Capstone and an unwinder make of a linked program, before it runs.

use std::rc::Rc;

use dissent_core::codegen::{Image, Unit};
use dissent_core::target::{Architecture, RegClass};
use gimli::{
    BaseAddresses, CfaRule, EhFrame, RegisterRule, RunTimeEndian, UnwindContext, UnwindSection,
};

use crate::checks::frame::Fault;
use crate::oracles::backend::calling::Caller;
use crate::oracles::backend::disassembler::Disassembler;
use crate::oracles::backend::{CODE, runtime};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Other,
    Nop,
    /// Whether it accepts calls, and whether jumps.
    Landing(bool, bool),
    Call,
    Jump,
    Return,
}

/// An instruction.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub length: u8,
    pub kind: Kind,
    pub indirect: bool,
    /// Whether it can change the stack pointer, or addresses memory through it.
    pub names_sp: bool,
    pub addresses_sp: bool,
    /// Whether a real processor would fault on an address that is no multiple of 16. Unicorn does not.
    pub needs_aligned_address: bool,
    pub is_entry: bool,
    /// The run-time routines have none.
    pub rules: Option<Rc<Rules>>,
    pub visits: u8,
}

/// A register, or with `None` the return address.
pub type Column = Option<(RegClass, u8)>;

/// A row of the unwind table.
#[derive(Debug)]
pub struct Rules {
    pub frame_address: (u8, i64),
    /// Offsets from the frame address.
    pub saved: Vec<(Column, i64)>,
    /// The function's convention.
    pub caller: Rc<Caller>,
}

/// The instructions, by their offset from [`CODE`].
pub struct Program {
    pub steps: Vec<Step>,
    pub pads: bool,
}

/// The register that a DWARF number stands for, by the psABI of each.
fn column(architecture: Architecture, number: u16) -> Column {
    let number = u8::try_from(number).unwrap_or(u8::MAX);
    match (architecture, number) {
        (Architecture::X64, 0..8) => {
            Some((RegClass::Int, [0, 2, 1, 3, 6, 7, 5, 4][usize::from(number)]))
        }
        (Architecture::X64, 16) | (Architecture::A64, 30) => None,
        (Architecture::X64, 17..) => Some((RegClass::Float, number - 17)),
        (Architecture::A64, 64..) => Some((RegClass::Float, number - 64)),
        _ => Some((RegClass::Int, number)),
    }
}

fn step(length: usize, mnemonic: &str, operands: &str) -> Step {
    let kind = match mnemonic {
        "nop" => Kind::Nop,
        "endbr64" => Kind::Landing(true, true),
        "bti" => Kind::Landing(operands.contains('c'), operands.contains('j')),
        "callq" | "bl" | "blr" => Kind::Call,
        "jmpq" | "br" => Kind::Jump,
        "retq" | "ret" => Kind::Return,
        _ => Kind::Other,
    };
    let implicit =
        matches!(kind, Kind::Call | Kind::Return) || mnemonic == "pushq" || mnemonic == "popq";
    Step {
        length: length as u8,
        kind,
        indirect: operands.starts_with('*') || mnemonic == "blr" || mnemonic == "br",
        names_sp: implicit || operands.contains("sp"),
        addresses_sp: operands.contains("[sp"),
        needs_aligned_address: mnemonic == "movaps",
        ..Step::default()
    }
}

impl Program {
    pub fn read(
        unit: &Unit,
        image: &Image,
        code: &[u8],
        disassembler: &Disassembler,
    ) -> Result<Self, Fault> {
        let mut program =
            Self { steps: vec![Step::default(); code.len()], pads: unit.options.cf_protection };
        let mut decode = |start: u64, length: usize| {
            let (mut at, mut kinds) = ((start - CODE) as usize, Vec::new());
            let bytes = &code[at..at + length];
            disassembler.each(bytes, start, |length, mnemonic, operands| {
                program.steps[at] =
                    Step { is_entry: kinds.is_empty(), ..step(length, mnemonic, operands) };
                kinds.push((at - (start - CODE) as usize, program.steps[at].kind));
                at += length;
            });
            (at == (start - CODE) as usize + length).then_some(kinds)
        };
        if unit.target.architecture == Architecture::X64 {
            decode(runtime::CHKSTK, runtime::CHKSTK_CODE.len());
        }
        for function in &unit.functions {
            let (name, start) = (
                unit.module.name(function.symbol),
                image.address(function.symbol).unwrap_or_default(),
            );
            let kinds = decode(start, function.code.bytes.len())
                .ok_or_else(|| ("undecodable", format!("Capstone cannot read all of `{name}`")))?;
            let pads = usize::from(matches!(kinds[0].1, Kind::Landing(true, _)));
            let nops = kinds[pads..].iter().take_while(|(_, kind)| *kind == Kind::Nop).count();
            let listed = (nops > 0).then(|| kinds[pads].0 as u32);
            if (pads == 1, nops as u32, listed)
                != (
                    unit.options.cf_protection,
                    unit.options.patchable_entry,
                    function.code.patchable_entry,
                )
            {
                return Err((
                    "wrong entry",
                    format!("`{name}` starts with {pads} landing pads and {nops} no-ops"),
                ));
            }
        }
        let table =
            unit.unwind_table(image).map_err(|error| ("bad unwind table", error.to_string()))?;
        program
            .add_rules(unit, image, &table)
            .map_err(|error| ("bad unwind table", error.to_string()))?;
        Ok(program)
    }

    fn add_rules(&mut self, unit: &Unit, image: &Image, table: &[u8]) -> gimli::Result<()> {
        let architecture = unit.target.architecture;
        let endian =
            if unit.target.machine.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let (section, bases) =
            (EhFrame::new(table, endian), BaseAddresses::default().set_eh_frame(0));
        let mut context = Box::new(UnwindContext::new());
        for (symbol, function) in unit.module.functions() {
            let caller = Rc::new(Caller::new(&unit.target, function.signature.convention));
            let start = image.address(symbol).unwrap_or_default();
            let entry = section.fde_for_address(&bases, start, EhFrame::cie_from_offset)?;
            let mut rows = entry.rows(&section, &bases, &mut context)?;
            while let Some(row) = rows.next_row()? {
                let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { continue };
                let Some((RegClass::Int, base)) = column(architecture, register.0) else {
                    continue;
                };
                let saved = row.registers().filter_map(|(register, rule)| match rule {
                    RegisterRule::Offset(offset) => {
                        Some((column(architecture, register.0), *offset))
                    }
                    _ => None,
                });
                let rules = Rc::new(Rules {
                    frame_address: (base, offset),
                    saved: saved.collect(),
                    caller: caller.clone(),
                });
                let steps = self
                    .steps
                    .iter_mut()
                    .take((row.end_address() - CODE) as usize)
                    .skip((row.start_address() - CODE) as usize);
                steps
                    .filter(|step| step.length > 0)
                    .for_each(|step| step.rules = Some(rules.clone()));
            }
        }
        Ok(())
    }
}
