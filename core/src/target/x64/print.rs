//! AT&T syntax.

use std::fmt;

use super::{Addr, Base, Cond, Instruction, Mnemonic, Value};
use crate::target::Width;

fn register(number: u8, width: Width) -> String {
    let Some(stem) = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number))
    else {
        return format!("%r{number}{}", ["b", "w", "d", ""][width as usize]);
    };
    match width {
        Width::W8 => format!("%{}l", stem.trim_end_matches('x')),
        Width::W16 => format!("%{stem}"),
        Width::W32 => format!("%e{stem}"),
        Width::W64 => format!("%r{stem}"),
    }
}

fn address(Addr { base, index, disp }: Addr, name: Option<&str>) -> String {
    let segment = if base == Base::Fs { "%fs:" } else { "" };
    let base = match base {
        Base::None | Base::Fs => String::new(),
        Base::Reg(number) => register(number, Width::W64),
        Base::Rip => "%rip".to_owned(),
    };
    let registers = match index {
        None if base.is_empty() => return format!("{segment}{disp}"),
        None => base,
        Some((index, 1)) => format!("{base},{}", register(index, Width::W64)),
        Some((index, scale)) => format!("{base},{},{scale}", register(index, Width::W64)),
    };
    match name {
        Some(name) => format!("{name}({registers})"),
        None if disp == 0 => format!("{segment}({registers})"),
        None => format!("{segment}{disp}({registers})"),
    }
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_ascii_lowercase()
}

impl Instruction {
    /// The mnemonic with its suffixes.
    pub fn name(&self) -> String {
        use Mnemonic::*;
        let suffix = |width: Width| ['b', 'w', 'l', 'q'][width as usize];
        let precision = |width: Width| if width == Width::W64 { 'd' } else { 's' };
        let (size, float) = (suffix(self.width), precision(self.width));
        let condition = |cond: Cond| lowercase(cond);
        let indirect = matches!(self.operands[0], Value::Reg(..) | Value::Mem(_));
        match self.mnemonic {
            Movzx(from) => format!("movz{}{size}", suffix(from)),
            Movsx(from) => format!("movs{}{size}", suffix(from)),
            Cwd => ["cbtw", "cwtd", "cltd", "cqto"][self.width as usize].to_owned(),
            Set(cond) => format!("set{}", condition(cond)),
            Cmov(cond) => format!("cmov{}{size}", condition(cond)),
            J(cond) => format!("j{}", condition(cond)),
            Jmp if !indirect => "jmp".to_owned(),
            Jmp | Call | Ret => format!("{}q", lowercase(self.mnemonic)),
            Nop | Endbr64 | Ud2 | Movaps | Andps | Xorps | Ldmxcsr | Stmxcsr => {
                lowercase(self.mnemonic)
            }
            Movd => if self.width == Width::W64 { "movq" } else { "movd" }.to_owned(),
            Movs | Adds | Subs | Muls | Divs | Sqrts | Ucomis | Vfmadd231s => {
                format!("{}{float}", lowercase(self.mnemonic))
            }
            Cvts2s => if float == 'd' { "cvtsd2ss" } else { "cvtss2sd" }.to_owned(),
            Cvtsi2s(to) => format!("cvtsi2s{}{size}", precision(to)),
            Cvts2si(from) => format!("cvts{}2si", precision(from)),
            Cvtts2si(from) => format!("cvtts{}2si", precision(from)),
            other => format!("{}{size}", lowercase(other)),
        }
    }

    /// The assembly, with `name` in place of a distance or a displacement.
    pub(super) fn text(&self, name: Option<&str>) -> String {
        let star = if matches!(self.mnemonic, Mnemonic::Jmp | Mnemonic::Call) { "*" } else { "" };
        let operands = self.operands.iter().map_while(|&value| {
            Some(match value {
                Value::None => return None,
                Value::Reg(number, width) => format!("{star}{}", register(number, width)),
                Value::High(number) => register(number, Width::W8).replace('l', "h"),
                Value::Xmm(number) => format!("%xmm{number}"),
                Value::Imm(constant) => format!("${constant}"),
                Value::Mem(addr) => format!("{star}{}", address(addr, name)),
                Value::Relative(by) | Value::Far(by) => {
                    name.map_or(format!(".{by:+}"), str::to_owned)
                }
            })
        });
        format!("{} {}", self.name(), operands.collect::<Vec<_>>().join(", ")).trim_end().to_owned()
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text(None))
    }
}
