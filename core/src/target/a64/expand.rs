//! From an opcode's rows to instructions, with longer sequences for distant labels.

use super::{Addr, Cond, Instruction, Mnemonic, Row, SP, Value, ZR, encode, written};
use crate::target::table::float_width;
use crate::target::{Area, Inst, Isa, Reference, Refusal, Takes, Width};

/// Where an operand of a [`Row`] comes from. Numbers are positions among the form's operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arg {
    /// An integer register, wide enough for the row.
    R(u8),
    /// An integer register of 32 bits.
    W(u8),
    /// The zero register, wide enough for the row.
    Zr,
    /// A float register, at the row's width.
    F(u8),
    /// A float register, at the other width.
    OtherF(u8),
    /// A float register, at the width that the variant names.
    VariantF(u8),
    /// The instruction's constant.
    Imm,
    /// Its low 16 bits.
    LowHalf,
    /// The rest of it.
    HighHalf,
    /// A left shift by the constant.
    ShiftByImm,
    /// What the constant says may land here.
    Arrival,
    /// A constant that the opcode always uses.
    Lit(u8),
    /// A left shift that the opcode always uses.
    Shift(u8),
    /// A left shift to the 16 bits that the variant names.
    Quarter,
    /// The ones of the opcode's width.
    OwnMask,
    /// The condition that the variant names.
    OwnCond,
    /// A condition that the opcode always uses.
    If(Cond),
    /// The instruction's address.
    Mem,
    /// Its base.
    Base,
    /// Its displacement, which turns an `add` into a `sub` if it is negative.
    Disp,
    /// The memory at a register.
    At(u8),
    /// The 16 bytes that the stack grows by.
    Pushed,
    /// The 16 bytes that it shrinks by.
    Popped,
    /// The label.
    Label,
    /// The symbol, as a target. The constant fills the field until it is linked.
    Symbol,
    /// The page of the slot that holds the symbol's address, likewise.
    SlotPage,
    /// That slot, counted from its page in a register.
    Slot(u8),
    /// The first register read, as a target.
    Through,
    /// The float control register.
    Fpcr,
    /// The float status register.
    Fpsr,
}

impl Arg {
    pub(super) const fn takes(self) -> Takes {
        match self {
            Self::Imm | Self::LowHalf | Self::ShiftByImm | Self::Arrival => Takes::IMM,
            Self::Mem | Self::Base => Takes::MEM,
            Self::Label => Takes::LABEL,
            Self::Symbol | Self::SlotPage => Takes::SYMBOL,
            Self::Through => Takes::THROUGH,
            _ => Takes::empty(),
        }
    }
}

/// The AArch64 instruction set.
#[derive(Debug, Clone, Copy)]
pub struct A64;

#[inline]
fn fill(inst: &Inst, row: &Row) -> Result<(Instruction, Option<Reference>), Refusal> {
    let (opcode, mem) = (inst.opcode, inst.mem);
    let width = row.width.unwrap_or(opcode.width());
    let mut filled = Instruction::new((row.mnemonic)(opcode), &[]);
    let mut reference = None;
    let reg = |at: u8| inst.regs[usize::from(at) % inst.regs.len()];
    let shift = |by: i64| if by == 0 { Value::None } else { Value::Lsl(by) };
    let plain = mem.area == Area::Register && mem.scale == 0;
    for (operand, &arg) in filled.operands.iter_mut().zip(row.args) {
        *operand = match arg {
            Arg::R(at) => Value::Reg(reg(at), width.widened()),
            Arg::W(at) => Value::Reg(reg(at), Width::W32),
            Arg::Zr => Value::Reg(ZR, width.widened()),
            Arg::F(at) => Value::Float(reg(at), width),
            Arg::OtherF(at) => Value::Float(reg(at), Width::ALL[width as usize ^ 1]),
            Arg::VariantF(at) => Value::Float(reg(at), float_width(opcode)),
            Arg::Imm => Value::Imm(inst.imm),
            Arg::LowHalf => Value::Imm(inst.imm & 0xffff),
            Arg::HighHalf => Value::Imm(inst.imm >> 16),
            Arg::ShiftByImm => shift(inst.imm),
            Arg::Arrival => Value::Jumps(inst.imm != 0),
            Arg::Lit(constant) => Value::Imm(constant.into()),
            Arg::Shift(by) => shift(by.into()),
            Arg::Quarter => shift(16 * i64::from(opcode.variant())),
            Arg::OwnMask => Value::Imm((u64::MAX >> (64 - width.bits())) as i64),
            Arg::OwnCond => Value::Cond(Cond::from_code(opcode.variant())),
            Arg::If(cond) => Value::Cond(cond),
            Arg::Mem if plain => Value::Mem(Addr::Offset(mem.base, mem.disp)),
            Arg::Mem if mem.area == Area::Register && mem.disp == 0 => {
                Value::Mem(Addr::Indexed(mem.base, mem.index, mem.scale))
            }
            Arg::Base if plain => Value::Reg(mem.base, Width::W64),
            Arg::Mem | Arg::Base => return Err(Refusal::Address),
            Arg::Disp => {
                filled.mnemonic = if mem.disp < 0 { Mnemonic::Sub } else { Mnemonic::Add };
                Value::Imm(i64::from(mem.disp).abs())
            }
            Arg::At(at) => Value::Mem(Addr::Offset(reg(at), 0)),
            Arg::Pushed => Value::Mem(Addr::PreIndexed(SP, -16)),
            Arg::Popped => Value::Mem(Addr::PostIndexed(SP, 16)),
            Arg::Label => {
                reference = Some(Reference::Label);
                Value::Relative(mem.disp)
            }
            Arg::Symbol | Arg::SlotPage => {
                reference = Some(match filled.mnemonic {
                    Mnemonic::Bl => Reference::Call,
                    Mnemonic::B => Reference::Jump,
                    _ => Reference::SlotPage,
                });
                Value::Relative(inst.imm as i32)
            }
            Arg::Slot(at) => {
                reference = Some(Reference::SlotOffset);
                Value::Mem(Addr::Offset(reg(at), 0))
            }
            Arg::Through => Value::Reg(reg(0), Width::W64),
            Arg::Fpcr => Value::Fpcr,
            Arg::Fpsr => Value::Fpsr,
        };
    }
    Ok((filled, reference))
}

/// Whether a label at `distance` needs more than this one instruction.
fn too_far(mnemonic: Mnemonic, distance: i32) -> bool {
    let reach = match mnemonic {
        Mnemonic::Tbz | Mnemonic::Tbnz => 1 << 15,
        Mnemonic::B => return false,
        _ => 1 << 20,
    };
    !(-reach..reach).contains(&distance)
}

impl Isa for A64 {
    type Instruction = Instruction;

    #[inline]
    fn expand(
        inst: &Inst,
        mut emit: impl FnMut(&Instruction, Option<Reference>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        for row in written(inst.opcode) {
            let (instruction, reference) = fill(inst, row)?;
            let distance = inst.mem.disp;
            if reference != Some(Reference::Label) || !too_far(instruction.mnemonic, distance) {
                emit(&instruction, reference)?;
            } else if instruction.mnemonic == Mnemonic::Adr {
                let (result, low) = (instruction.operands[0], distance % 0x1000);
                let step = if distance < 0 { Mnemonic::Sub } else { Mnemonic::Add };
                let high = Value::Imm(i64::from(distance - low).abs());
                emit(&Instruction::new(Mnemonic::Adr, &[result, Value::Relative(low)]), None)?;
                emit(&Instruction::new(step, &[result, result, high]), None)?;
            } else {
                let skip = Inst { opcode: inst.opcode.inverted(), ..inst.label(8) };
                let rest = Value::Relative(distance.saturating_sub(4));
                emit(&fill(&skip, row)?.0, None)?;
                emit(&Instruction::new(Mnemonic::B, &[rest]), reference)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn encode(instruction: &Instruction, out: &mut Vec<u8>) -> Result<(), Refusal> {
        encode(instruction).map(|word| out.extend_from_slice(&word.to_le_bytes()))
    }

    fn with_name(instruction: &Instruction, reference: Reference, name: &str) -> String {
        let modifier = match reference {
            Reference::SlotPage => ":got:",
            Reference::SlotOffset => ":got_lo12:",
            _ => "",
        };
        instruction.text(Some(&format!("{modifier}{name}")))
    }
}
