//! Changes that take an instruction beyond the opcode table.
//!
//! Our encoders are public, and need not know such an instruction. But if they accept it, the bytes
//! must say what it says.

use dissent_core::target::{Width, a64, x64};
use serde::{Deserialize, Serialize};

use crate::entropy::Entropy;

/// [`Width`], as case files name it.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Width", rename_all = "lowercase")]
enum Named {
    W8,
    W16,
    W32,
    W64,
}

/// One change to each instruction of a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Twist {
    /// The instruction gets this width, and so do the registers that had its own.
    Width(#[serde(with = "Named")] Width),
    /// The width that the mnemonic carries, such as a load's, becomes this.
    Carried(#[serde(with = "Named")] Width),
    /// The operand at this position becomes another.
    Operand(usize, Shape),
}

/// What an operand becomes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// It is left out.
    Nothing,
    /// An integer register.
    Int(#[serde(with = "Named")] Width),
    /// A float register.
    Float(#[serde(with = "Named")] Width),
    /// A constant.
    Constant(i16),
    /// A left shift, on AArch64.
    Shift(i16),
    /// Memory at this offset from a register.
    Memory(i16),
    /// The same on AArch64, with the register moved before the access.
    Before(i16),
    /// The same, with it moved afterwards.
    After(i16),
}

/// The number of every new register. On x86-64, its low byte needs a REX prefix.
const REGISTER: u8 = 5;

impl Twist {
    pub(super) fn random(entropy: &mut Entropy) -> Self {
        let width = entropy.pick(&Width::ALL);
        let number = entropy.pick(&[-257, -256, -16, 0, 1, 4, 5, 8, 16, 31, 32, 48, 255, 256]);
        let shapes = [
            Shape::Nothing,
            Shape::Int(width),
            Shape::Int(width),
            Shape::Float(width),
            Shape::Constant(number),
            Shape::Shift(number),
            Shape::Memory(number),
            Shape::Before(number),
            Shape::After(number),
        ];
        match entropy.below(8) {
            0 | 1 => Self::Width(width),
            2 => Self::Carried(width),
            _ => Self::Operand(entropy.weighted(&[3, 3, 2, 1]), entropy.pick(&shapes)),
        }
    }

    pub(super) fn x64(self, mut instruction: x64::Instruction) -> Option<x64::Instruction> {
        use x64::{Mnemonic::*, Value};
        match (self, &mut instruction.mnemonic) {
            (Self::Width(new), _) => {
                let old = std::mem::replace(&mut instruction.width, new);
                for operand in &mut instruction.operands {
                    match operand {
                        Value::Reg(_, width) if *width == old => *width = new,
                        _ => {}
                    }
                }
            }
            (Self::Carried(new), Movzx(old) | Movsx(old)) => {
                *old = new;
                if let Value::Reg(_, source) = &mut instruction.operands[0] {
                    *source = new;
                }
            }
            (Self::Carried(new), Cvtsi2s(old) | Cvts2si(old) | Cvtts2si(old)) => *old = new,
            (Self::Carried(_), _) => return None,
            (Self::Operand(position, shape), _) => {
                *instruction.operands.get_mut(position)? = match shape {
                    Shape::Nothing => Value::None,
                    Shape::Int(width) => Value::Reg(REGISTER, width),
                    Shape::Float(_) => Value::Xmm(REGISTER),
                    Shape::Constant(number) => Value::Imm(number.into()),
                    Shape::Memory(disp) => {
                        let (base, disp) = (x64::Base::Reg(REGISTER), disp.into());
                        Value::Mem(x64::Addr { base, index: None, disp })
                    }
                    Shape::Shift(_) | Shape::Before(_) | Shape::After(_) => return None,
                }
            }
        }
        Some(instruction)
    }

    pub(super) fn a64(self, mut instruction: a64::Instruction) -> Option<a64::Instruction> {
        use a64::{Addr, Mnemonic::*, Value};
        match (self, &mut instruction.mnemonic) {
            (Self::Width(new), _) => {
                let (Value::Reg(_, old) | Value::Float(_, old)) = instruction.operands[0] else {
                    return None;
                };
                for operand in &mut instruction.operands {
                    match operand {
                        Value::Reg(_, width) | Value::Float(_, width) if *width == old => {
                            *width = new
                        }
                        _ => {}
                    }
                }
            }
            (Self::Carried(new), Ldr(old) | Ldrs(old) | Str(old)) => *old = new,
            (Self::Carried(_), _) => return None,
            (Self::Operand(position, shape), _) => {
                *instruction.operands.get_mut(position)? = match shape {
                    Shape::Nothing => Value::None,
                    Shape::Int(width) => Value::Reg(REGISTER, width),
                    Shape::Float(width) => Value::Float(REGISTER, width),
                    Shape::Constant(number) => Value::Imm(number.into()),
                    Shape::Shift(by) => Value::Lsl(by.into()),
                    Shape::Memory(by) => Value::Mem(Addr::Offset(REGISTER, by.into())),
                    Shape::Before(by) => Value::Mem(Addr::PreIndexed(REGISTER, by.into())),
                    Shape::After(by) => Value::Mem(Addr::PostIndexed(REGISTER, by.into())),
                }
            }
        }
        Some(instruction)
    }
}
