//! The manual's assembly syntax.

use std::fmt;

use super::{Addr, Instruction, Mnemonic, SP, Value, ZR, immediate};
use crate::target::Width;

fn register(number: u8, width: Width) -> String {
    let size = if width == Width::W64 { 'x' } else { 'w' };
    match number {
        SP => if size == 'x' { "sp" } else { "wsp" }.to_owned(),
        ZR => format!("{size}zr"),
        _ => format!("{size}{number}"),
    }
}

fn address(addr: Addr, name: Option<&str>) -> String {
    let x = |number| register(number, Width::W64);
    match (addr, name) {
        (Addr::Offset(base, _), Some(name)) => format!("[{}, {name}]", x(base)),
        (Addr::Offset(base, 0), _) => format!("[{}]", x(base)),
        (Addr::Offset(base, by), _) => format!("[{}, #{by}]", x(base)),
        (Addr::Indexed(base, index, 1), _) => format!("[{}, {}]", x(base), x(index)),
        (Addr::Indexed(base, index, scale), _) => {
            format!("[{}, {}, lsl #{}]", x(base), x(index), f32::from(scale).log2())
        }
        (Addr::PreIndexed(base, by), _) => format!("[{}, #{by}]!", x(base)),
        (Addr::PostIndexed(base, by), _) => format!("[{}], #{by}", x(base)),
    }
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_ascii_lowercase()
}

impl Instruction {
    /// The mnemonic with its suffixes.
    pub fn name(&self) -> String {
        let (stem, sign, size, sizes) = match self.mnemonic {
            Mnemonic::Ldr(size) => ("ld", "", size, ["b", "h", "", ""]),
            Mnemonic::Str(size) => ("st", "", size, ["b", "h", "", ""]),
            Mnemonic::Ldrs(size) => ("ld", "s", size, ["b", "h", "w", ""]),
            Mnemonic::BCond(cond) => return format!("b.{}", lowercase(cond)),
            other => return lowercase(other),
        };
        let unscaled = matches!(self.operands[1], Value::Mem(Addr::Offset(_, by))
            if immediate::scaled_offset(by, size).is_none());
        format!("{stem}{}r{sign}{}", if unscaled { "u" } else { "" }, sizes[size as usize])
    }

    /// The assembly, with `name` in place of a distance or an offset.
    pub(super) fn text(&self, name: Option<&str>) -> String {
        use Mnemonic::*;
        let narrow = matches!(self.operands[0], Value::Reg(_, Width::W32));
        let operands = self.operands.iter().map_while(|&value| {
            Some(match (value, self.mnemonic) {
                (Value::None, _) => return None,
                (Value::Reg(number, width), _) => register(number, width),
                (Value::Float(number, width), _) => {
                    format!("{}{number}", ['b', 'h', 's', 'd'][width as usize])
                }
                (Value::Imm(high @ 0x1000..), Add | Sub | Cmp | Cmn) if high % 0x1000 == 0 => {
                    format!("#{}, lsl #12", high >> 12)
                }
                (Value::Imm(mask @ -0x8000_0000..0), And | Orr | Eor | Tst) if narrow => {
                    format!("#{:#x}", mask as u32)
                }
                (Value::Imm(mask), And | Orr | Eor | Tst) => format!("#{mask:#x}"),
                (Value::Imm(constant), _) => format!("#{constant}"),
                (Value::Lsl(by), _) => format!("lsl #{by}"),
                (Value::Cond(cond), _) => lowercase(cond),
                (Value::Mem(addr), _) => address(addr, name),
                (Value::Relative(by), _) => name.map_or(format!("#{by}"), str::to_owned),
                (Value::Fpcr | Value::Fpsr, _) => lowercase(value),
                (Value::Jumps(jumps), _) => if jumps { "j" } else { "c" }.to_owned(),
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
