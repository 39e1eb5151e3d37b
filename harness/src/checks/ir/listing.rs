//! Reads printed machine IR back, to see that it says all that decides the code.

use dissent_core::codegen::Unit;
use dissent_core::ir::Symbol;
use dissent_core::target::{Area, Inst, Mem, Opcode};
use rustc_hash::FxHashMap;

/// What is wrong with the listing of `unit`, if anything is.
pub fn fault(unit: &Unit) -> Option<String> {
    let (target, text) = (&unit.target, unit.machine_ir());
    let opcodes = FxHashMap::from_iter(target.opcodes().map(|it| (target.opcode_name(it), it)));
    let meaning = |inst: &Inst| {
        let name = |symbol| unit.module.name(Symbol(symbol as u32));
        let symbol = (inst.mem.area == Area::Symbol).then(|| name(inst.mem.disp));
        let inst = if symbol.is_some() { inst.symbol(Symbol(0)) } else { *inst };
        (inst.named_label(), symbol, (target.print)(&inst, "there"))
    };
    let mut lines = text.lines();
    for function in &unit.functions {
        let name = unit.module.name(function.symbol);
        if lines.next() != Some(&format!("@{name}:")) {
            return Some(format!("the machine IR lacks `@{name}`"));
        }
        for inst in function.machine.insts.iter().filter(|inst| inst.opcode != Opcode::UNWIND) {
            let (line, right) = (lines.next().unwrap_or_default(), meaning(inst));
            let read = read(line, &opcodes).map(|(inst, symbol)| {
                let (label, _, assembly) = meaning(&inst);
                (label, symbol, assembly)
            });
            if read.as_ref() != Some(&right) {
                return Some(format!("the machine IR has `{}` for {right:?}", line.trim()));
            }
        }
    }
    lines.next().map(|line| format!("the machine IR has a stray `{line}`"))
}

/// The instruction on `line`, and the name of its symbol.
fn read<'a>(line: &'a str, opcodes: &FxHashMap<String, Opcode>) -> Option<(Inst, Option<&'a str>)> {
    if let Some(label) = line.strip_prefix('L') {
        return Some((Opcode::LABEL.label(label.strip_suffix(':')?.parse().ok()?), None));
    }
    let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
    let (mut inst, mut registers, mut symbol) = (Inst::from(*opcodes.get(words.next()?)?), 0, None);
    for word in words {
        match word.split_at(1) {
            ("r", number) => {
                *inst.regs.get_mut(registers)? = number.parse().ok()?;
                registers += 1;
            }
            ("L", label) => inst = inst.label(label.parse().ok()?),
            ("@", name) => (inst, symbol) = (inst.symbol(Symbol(0)), Some(name)),
            ("[", address) => inst.mem = read_address(address.strip_suffix(']')?)?,
            _ => inst.imm = word.parse().ok()?,
        }
    }
    Some((inst, symbol))
}

/// Reads `r1+8` or `r1+r2*4-8`.
fn read_address(text: &str) -> Option<Mem> {
    let (registers, disp) = text.strip_prefix('r')?.split_at(text.rfind(['+', '-'])? - 1);
    let (base, scaled) = registers.split_once("+r").unwrap_or((registers, "0*0"));
    let (index, scale) = scaled.split_once('*')?;
    let plain = Mem::at(base.parse().ok()?, disp.parse().ok()?);
    Some(Mem { index: index.parse().ok()?, scale: scale.parse().ok()?, ..plain })
}
