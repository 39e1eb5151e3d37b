//! From an opcode's rows to instructions.

use super::{Addr, Base, Instruction, Mnemonic, Row, Value, encode, written};
use crate::target::{Area, Inst, Isa, Reference, Refusal, Takes, Width};

/// Where an operand of a [`Row`] comes from. Numbers are positions among the form's operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arg {
    /// An integer register, at the row's width.
    R(u8),
    /// An integer register, at the opcode's width.
    Own(u8),
    /// An integer register of 32 or 64 bits, which also widens its row.
    Whole(u8),
    /// A vector register.
    Xmm(u8),
    /// A register that the opcode always uses.
    Named(u8, Width),
    /// The second byte of such a register.
    High(u8),
    /// The instruction's constant.
    Imm,
    /// A constant that the opcode always uses.
    Lit(i8),
    /// The instruction's address.
    Mem,
    /// The stack protector's secret, where the C library keeps it.
    Guard,
    /// The label, as a jump's target.
    Label,
    /// The label, as an address.
    LabelAddress,
    /// The end of the next row.
    Over,
    /// The symbol, as a target. The constant fills the field until it is linked.
    Symbol,
    /// The slot that holds the symbol's address, likewise.
    Slot,
    /// The first register read, as a target.
    Through,
}

impl Arg {
    pub(super) const fn takes(self) -> Takes {
        match self {
            Self::Imm => Takes::IMM,
            Self::Mem => Takes::MEM,
            Self::Label | Self::LabelAddress => Takes::LABEL,
            Self::Symbol | Self::Slot => Takes::SYMBOL,
            Self::Through => Takes::THROUGH,
            _ => Takes::empty(),
        }
    }
}

/// The x86-64 instruction set.
#[derive(Debug, Clone, Copy)]
pub struct X64;

/// The lengths of `lea label(%rip), reg` and of a call or a jump to a symbol.
const LEA_BYTES: i32 = 7;
const FAR_BYTES: i32 = 5;

/// The first of `rows`, filled in from `inst`.
#[inline]
fn fill(inst: &Inst, rows: &[Row]) -> Result<(Instruction, Option<Reference>), Refusal> {
    let (row, mem, own) = (&rows[0], inst.mem, inst.opcode.width());
    let mut filled = Instruction::new((row.mnemonic)(inst.opcode), row.width.unwrap_or(own), &[]);
    let mut reference = None;
    let reg = |at: u8| inst.regs[usize::from(at) % inst.regs.len()];
    let based = |base, disp| Value::Mem(Addr { base, index: None, disp });
    for (operand, &arg) in filled.operands.iter_mut().zip(row.args) {
        *operand = match arg {
            Arg::R(at) => Value::Reg(reg(at), filled.width),
            Arg::Own(at) => Value::Reg(reg(at), own),
            Arg::Whole(at) => {
                filled.width = own.widened();
                Value::Reg(reg(at), filled.width)
            }
            Arg::Xmm(at) => Value::Xmm(reg(at)),
            Arg::Named(register, width) => Value::Reg(register, width),
            Arg::High(register) => Value::High(register),
            Arg::Imm => Value::Imm(inst.imm),
            Arg::Lit(constant) => Value::Imm(constant.into()),
            Arg::Mem => Value::Mem(Addr {
                base: match mem.area {
                    Area::None => Base::None,
                    Area::Register => Base::Reg(mem.base),
                    _ => return Err(Refusal::Address),
                },
                index: (mem.scale != 0).then_some((mem.index, mem.scale)),
                disp: mem.disp,
            }),
            Arg::Guard => based(Base::Fs, 0x28),
            Arg::Label => {
                reference = Some(Reference::Label);
                Value::Relative(mem.disp)
            }
            Arg::LabelAddress => {
                reference = Some(Reference::Label);
                based(Base::Rip, mem.disp.checked_sub(LEA_BYTES).ok_or(Refusal::Distance)?)
            }
            Arg::Over => Value::Relative(2 + super::encode::length(&fill(inst, &rows[1..])?.0)?),
            Arg::Symbol => {
                let calls = filled.mnemonic == Mnemonic::Call;
                reference = Some(if calls { Reference::Call } else { Reference::Jump });
                Value::Far((inst.imm as i32).saturating_add(FAR_BYTES))
            }
            Arg::Slot => {
                reference = Some(Reference::Slot);
                based(Base::Rip, inst.imm as i32)
            }
            Arg::Through => Value::Reg(reg(0), Width::W64),
        };
    }
    Ok((filled, reference))
}

impl Isa for X64 {
    type Instruction = Instruction;

    #[inline]
    fn expand(
        inst: &Inst,
        mut emit: impl FnMut(&Instruction, Option<Reference>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let rows = written(inst.opcode);
        (0..rows.len()).try_for_each(|at| {
            let (instruction, reference) = fill(inst, &rows[at..])?;
            emit(&instruction, reference)
        })
    }

    #[inline]
    fn encode(instruction: &Instruction, out: &mut Vec<u8>) -> Result<(), Refusal> {
        encode(instruction, out)
    }

    fn with_name(instruction: &Instruction, reference: Reference, name: &str) -> String {
        let name = match reference {
            Reference::Label => name.to_owned(),
            Reference::Call | Reference::Jump => format!("{name}@PLT"),
            _ => format!("{name}@GOTPCREL"),
        };
        instruction.text(Some(&name))
    }
}
