//! Assembly text, and machine IR for reading.

use super::elf::{PATCHABLE_ENTRIES, landing_property};
use super::{Compiled, FUNCTION_ALIGN, Unit};
use crate::codegen::{Error, Unwind};
use crate::ir::Symbol;
use crate::target::{Area, Opcode, Takes};

fn directive(change: Unwind) -> String {
    match change {
        Unwind::FrameAddress(number, above) => format!("def_cfa {number}, {above}"),
        Unwind::Saved(number, below) => format!("offset {number}, -{below}"),
        Unwind::Restored(number) => format!("restore {number}"),
        Unwind::Remember => "remember_state".into(),
        Unwind::Recall => "restore_state".into(),
    }
}

impl Unit<'_> {
    /// Text from which GNU as or llvm-mc makes the equivalent of [`Self::object`].
    pub fn assembly(&self) -> Result<String, Error> {
        let mut text = "\t.text\n".to_owned();
        for function in &self.functions {
            self.function_assembly(function, &mut text)?;
        }
        text += "\n\t.section .note.GNU-stack,\"\",%progbits\n";
        if self.options.cf_protection {
            let (property, bits) = landing_property(self.target.architecture);
            text += "\t.section .note.gnu.property,\"a\",%note\n\t.balign 8\n\t.long 4, 16, 5\n";
            text += &format!("\t.asciz \"GNU\"\n\t.long {:#x}, 4, {bits}, 0\n", property.0);
        }
        Ok(text)
    }

    /// Quoted, so that no name is taken for a register. The verifier allows no quote in one.
    fn quoted(&self, symbol: Symbol) -> String {
        format!("\"{}\"", self.module.name(symbol))
    }

    fn function_assembly(
        &self,
        Compiled { symbol, machine, code }: &Compiled,
        text: &mut String,
    ) -> Result<(), Error> {
        let (name, target) = (self.quoted(*symbol), &self.target);
        let label = |label: &dyn std::fmt::Display| format!(".L{}_{label}", symbol.0);
        *text +=
            &format!("\n\t.globl {name}\n\t.type {name}, %function\n\t.balign {FUNCTION_ALIGN}\n");
        *text += &format!("{name}:\n{}:\n\t.cfi_startproc\n", label(&"start"));
        // Encoding alongside tells each jump its distance, on which its form depends.
        let mut bytes = Vec::new();
        for &(mut inst) in &machine.insts {
            let mut operand = String::new();
            match inst.named_label() {
                Some(number) if inst.opcode == Opcode::LABEL => {
                    *text += &format!("{}:\n", label(&number));
                    bytes.resize(code.labels[number] as usize, 0);
                }
                Some(number) => {
                    operand = label(&number);
                    inst = inst.label(code.labels[number].wrapping_sub(bytes.len() as u32));
                }
                None if inst.opcode == Opcode::UNWIND => {
                    *text += &format!("\t.cfi_{}\n", directive(machine.unwind[inst.imm as usize]));
                }
                None if inst.mem.area == Area::Symbol => {
                    operand = self.quoted(Symbol(inst.mem.disp as u32))
                }
                None => {}
            }
            let lines = (target.write)(&inst, &mut bytes, &mut Vec::new())
                .and_then(|()| (target.print)(&inst, &operand))
                .map_err(|reason| Error::Encoding {
                    opcode: target.opcode_name(inst.opcode),
                    reason,
                })?;
            text.extend(lines.iter().map(|line| format!("\t{line}\n")));
        }
        *text += &format!("\t.cfi_endproc\n\t.size {name}, . - {}\n", label(&"start"));
        if let Some(entry) = code.patchable_entry {
            *text += &format!("\t.pushsection {PATCHABLE_ENTRIES},\"aw\",%progbits\n\t.balign 8\n");
            *text += &format!("\t.quad {} + {entry}\n\t.popsection\n", label(&"start"));
        }
        Ok(())
    }
}

pub fn machine_ir(unit: &Unit, function: &Compiled) -> String {
    let mut text = format!("@{}:\n", unit.module.name(function.symbol));
    for inst in function.machine.insts.iter().filter(|inst| inst.opcode != Opcode::UNWIND) {
        let (family, mem) = (unit.target.family(inst.opcode), inst.mem);
        if inst.opcode == Opcode::LABEL {
            text += &format!("L{}:\n", mem.disp);
            continue;
        }
        let mut operands: Vec<_> =
            inst.regs[..family.registers()].iter().map(|r| format!("r{r}")).collect();
        operands.extend(family.takes.contains(Takes::IMM).then(|| inst.imm.to_string()));
        operands.extend(match mem.area {
            Area::None => None,
            Area::Label => Some(format!("L{}", mem.disp)),
            Area::Symbol => Some(format!("@{}", unit.module.name(Symbol(mem.disp as u32)))),
            _ if mem.scale == 0 => Some(format!("[r{}{:+}]", mem.base, mem.disp)),
            _ => Some(format!("[r{}+r{}*{}{:+}]", mem.base, mem.index, mem.scale, mem.disp)),
        });
        text += format!("  {} {}", unit.target.opcode_name(inst.opcode), operands.join(", "))
            .trim_end();
        text += "\n";
    }
    text
}
