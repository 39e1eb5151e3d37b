//! From instructions to words.

use super::Mnemonic::{self, *};
use super::{Addr, Instruction, SP, Value, ZR, immediate};
use crate::target::Refusal;
use crate::target::Width::{self, W32, W64};

type Word = Result<u32, Refusal>;

/// The word of `instruction`.
pub fn encode(instruction: &Instruction) -> Word {
    let count = instruction.operands.iter().rposition(|&value| value != Value::None);
    let operands = &instruction.operands[..count.map_or(0, |last| last + 1)];
    match (instruction.mnemonic, operands) {
        (Ldr(_) | Ldrs(_) | Str(_), &[data, Value::Mem(addr)]) => {
            access(instruction.mnemonic, data, addr)
        }
        (Ldp | Stp, &[a, b, Value::Mem(addr)]) => pair(instruction.mnemonic == Ldp, a, b, addr),
        (B | BCond(_) | Bl | Br | Blr | Ret | Cbz | Cbnz | Tbz | Tbnz | Adr | Adrp, _)
        | (Udf | Nop | Bti | Mrs | Msr, _) => control(instruction.mnemonic, operands),
        (_, [Value::Float(..), ..] | [_, Value::Float(..), ..]) => {
            floating(instruction.mnemonic, operands)
        }
        (_, &[Value::Reg(_, width @ (W32 | W64)), ..]) => {
            Ok(integer(instruction.mnemonic, width, operands)? | wide(width) << 31)
        }
        _ => Err(Refusal::Operands),
    }
}

fn wide(width: Width) -> u32 {
    u32::from(width == W64)
}

/// A register's field, in a position where 31 means `special`.
fn field(value: Value, width: Width, special: u8) -> Word {
    match value {
        Value::Reg(number, own)
            if own == width && own >= W32 && (number < 31 || number == special) =>
        {
            Ok(number.min(31).into())
        }
        Value::Reg(..) => Err(Refusal::Register),
        _ => Err(Refusal::Operands),
    }
}

fn float(value: Value, width: Width) -> Word {
    match value {
        Value::Float(number @ 0..32, own @ (W32 | W64)) if own == width => Ok(number.into()),
        Value::Float(..) => Err(Refusal::Register),
        _ => Err(Refusal::Operands),
    }
}

fn below(constant: i64, limit: u32) -> Word {
    u32::try_from(constant).ok().filter(|&constant| constant < limit).ok_or(Refusal::Immediate)
}

/// A signed field of `bits` that counts in `unit`s.
fn signed(value: i32, unit: i32, bits: u32) -> Option<u32> {
    let fits = value % unit == 0 && (-(1 << (bits - 1))..1 << (bits - 1)).contains(&(value / unit));
    fits.then_some((value / unit) as u32 & ((1 << bits) - 1))
}

fn is_sp(value: Value) -> bool {
    matches!(value, Value::Reg(SP, _))
}

/// The last register of an arithmetic or logical instruction, and its shift.
fn shifted(rest: &[Value], width: Width, limit: u32) -> Word {
    match *rest {
        [m] => Ok(field(m, width, ZR)? << 16),
        [m, Value::Lsl(by)] => Ok(field(m, width, ZR)? << 16 | below(by, limit)? << 10),
        _ => Err(Refusal::Operands),
    }
}

/// `bits` holds the op and S bits. An instruction that sets the flags cannot write sp.
fn arithmetic(bits: u32, width: Width, d: Value, n: Value, rest: &[Value]) -> Word {
    let with_sp =
        || Ok(field(n, width, SP)? << 5 | field(d, width, if bits & 1 == 1 { ZR } else { SP })?);
    let word = match *rest {
        [Value::Imm(constant)] => {
            0x1100_0000
                | immediate::arithmetic(constant).ok_or(Refusal::Immediate)? << 10
                | with_sp()?
        }
        // Only the form with an extended register can name sp.
        _ if is_sp(d) || is_sp(n) => {
            0x0b20_4000 | wide(width) << 13 | shifted(rest, width, 5)? | with_sp()?
        }
        _ => {
            0x0b00_0000
                | shifted(rest, width, width.bits())?
                | field(n, width, ZR)? << 5
                | field(d, width, ZR)?
        }
    };
    Ok(word | bits << 29)
}

fn logical(opc: u32, width: Width, d: Value, n: Value, rest: &[Value]) -> Word {
    let word = match *rest {
        [Value::Imm(constant)] => {
            let mask = immediate::logical(constant, width).ok_or(Refusal::Immediate)?;
            0x1200_0000 | mask << 10 | field(d, width, if opc == 3 { ZR } else { SP })?
        }
        _ => 0x0a00_0000 | shifted(rest, width, width.bits())? | field(d, width, ZR)?,
    };
    Ok(word | opc << 29 | field(n, width, ZR)? << 5)
}

/// An integer instruction, without its size bit.
fn integer(mnemonic: Mnemonic, width: Width, operands: &[Value]) -> Word {
    let (zr, bits) = (Value::Reg(ZR, width), width.bits());
    let r = |value| field(value, width, ZR);
    let two = |word: u32, d, n| Ok(word | r(n)? << 5 | r(d)?);
    let three = |word: u32, d, n, m| two(word | r(m)? << 16, d, n);
    let bitfield =
        |word: u32, rotation: u32, top: u32| word | wide(width) << 22 | rotation << 16 | top << 10;
    match (mnemonic, operands) {
        (Add, &[d, n, ref rest @ ..]) => arithmetic(0, width, d, n, rest),
        (Sub, &[d, n, ref rest @ ..]) => arithmetic(2, width, d, n, rest),
        (Cmn, &[n, ref rest @ ..]) => arithmetic(1, width, zr, n, rest),
        (Cmp, &[n, ref rest @ ..]) => arithmetic(3, width, zr, n, rest),
        (And, &[d, n, ref rest @ ..]) => logical(0, width, d, n, rest),
        (Orr, &[d, n, ref rest @ ..]) => logical(1, width, d, n, rest),
        (Eor, &[d, n, ref rest @ ..]) => logical(2, width, d, n, rest),
        (Tst, &[n, ref rest @ ..]) => logical(3, width, zr, n, rest),
        (Mov, &[d, n]) if is_sp(d) || is_sp(n) => arithmetic(0, width, d, n, &[Value::Imm(0)]),
        (Mov, &[d, m]) => three(0x2a00_0000, d, zr, m),
        (Mvn, &[d, m]) => three(0x2a20_0000, d, zr, m),
        (Neg, &[d, m]) => three(0x4b00_0000, d, zr, m),
        (Movn | Movz | Movk, &[d, Value::Imm(constant), ref rest @ ..]) => {
            let quarter = match *rest {
                [] => 0,
                [Value::Lsl(by)] if by % 16 == 0 => below(by, bits)? / 16,
                _ => return Err(Refusal::Immediate),
            };
            let opc = match mnemonic {
                Movn => 0,
                Movz => 2,
                _ => 3,
            };
            Ok(0x1280_0000 | opc << 29 | quarter << 21 | below(constant, 1 << 16)? << 5 | r(d)?)
        }
        (Lsl | Lsr | Asr | Ror, &[d, n, Value::Imm(count)]) => {
            let (count, top) = (below(count, bits)?, bits - 1);
            match mnemonic {
                Lsl => two(bitfield(0x5300_0000, (bits - count) % bits, top - count), d, n),
                Lsr => two(bitfield(0x5300_0000, count, top), d, n),
                Asr => two(bitfield(0x1300_0000, count, top), d, n),
                _ => three(bitfield(0x1380_0000, 0, count), d, n, n),
            }
        }
        (Lsl, &[d, n, m]) => three(0x1ac0_2000, d, n, m),
        (Lsr, &[d, n, m]) => three(0x1ac0_2400, d, n, m),
        (Asr, &[d, n, m]) => three(0x1ac0_2800, d, n, m),
        (Ror, &[d, n, m]) => three(0x1ac0_2c00, d, n, m),
        (Udiv, &[d, n, m]) => three(0x1ac0_0800, d, n, m),
        (Sdiv, &[d, n, m]) => three(0x1ac0_0c00, d, n, m),
        (Mul, &[d, n, m]) => three(0x1b00_7c00, d, n, m),
        (Madd, &[d, n, m, a]) => three(0x1b00_0000 | r(a)? << 10, d, n, m),
        (Msub, &[d, n, m, a]) => three(0x1b00_8000 | r(a)? << 10, d, n, m),
        (Smulh, &[d, n, m]) if width == W64 => three(0x1b40_7c00, d, n, m),
        (Umulh, &[d, n, m]) if width == W64 => three(0x1bc0_7c00, d, n, m),
        (Rbit, &[d, n]) => two(0x5ac0_0000, d, n),
        (Rev, &[d, n]) => two(0x5ac0_0800 | wide(width) << 10, d, n),
        (Clz, &[d, n]) => two(0x5ac0_1000, d, n),
        (Sxtb | Sxth | Sxtw | Uxtb | Uxth, &[d, n]) => {
            let (word, top) = match (mnemonic, width) {
                (Sxtb, _) => (0x1300_0000, 7),
                (Sxth, _) => (0x1300_0000, 15),
                (Sxtw, W64) => (0x1300_0000, 31),
                (Uxtb, W32) => (0x5300_0000, 7),
                (Uxth, W32) => (0x5300_0000, 15),
                _ => return Err(Refusal::Register),
            };
            Ok(bitfield(word, 0, top) | field(n, W32, ZR)? << 5 | r(d)?)
        }
        (Csel, &[d, n, m, Value::Cond(cond)]) => three(0x1a80_0000 | (cond as u32) << 12, d, n, m),
        (Cset, &[d, Value::Cond(cond)]) => three(0x1a80_0400 | (cond as u32 ^ 1) << 12, d, zr, zr),
        _ => Err(Refusal::Operands),
    }
}

fn base(number: u8) -> Word {
    Ok(field(Value::Reg(number, W64), W64, SP)? << 5)
}

/// The manual leaves the outcome open when an access moves a base that it also transfers.
fn check_writeback(addr: Addr, data: Value) -> Result<(), Refusal> {
    match (addr, data) {
        (Addr::PreIndexed(base, _) | Addr::PostIndexed(base, _), Value::Reg(number, _))
            if base == number =>
        {
            Err(Refusal::Register)
        }
        _ => Ok(()),
    }
}

fn access(mnemonic: Mnemonic, data: Value, addr: Addr) -> Word {
    let (size, opc, register) = match (mnemonic, data) {
        (Str(size), Value::Float(..)) => (size, 0, 1 << 26 | float(data, size)?),
        (Ldr(size), Value::Float(..)) => (size, 1, 1 << 26 | float(data, size)?),
        (Str(size), _) => (size, 0, field(data, size.widened(), ZR)?),
        (Ldr(size), _) => (size, 1, field(data, size.widened(), ZR)?),
        (Ldrs(size), Value::Reg(_, to)) if size < to => (size, 3 - wide(to), field(data, to, ZR)?),
        _ => return Err(Refusal::Operands),
    };
    check_writeback(addr, data)?;
    let unscaled = |by| signed(by, 1, 9).map(|by| by << 12).ok_or(Refusal::Address);
    let place = match addr {
        Addr::Offset(n, by) => match immediate::scaled_offset(by, size) {
            Some(units) => 1 << 24 | units << 10 | base(n)?,
            None => unscaled(by)? | base(n)?,
        },
        Addr::PostIndexed(n, by) => 0x400 | unscaled(by)? | base(n)?,
        Addr::PreIndexed(n, by) => 0xc00 | unscaled(by)? | base(n)?,
        Addr::Indexed(n, m, scale) if scale == 1 || u32::from(scale) == size.bytes() => {
            0x20_6800
                | field(Value::Reg(m, W64), W64, ZR)? << 16
                | u32::from(scale != 1) << 12
                | base(n)?
        }
        Addr::Indexed(..) => return Err(Refusal::Address),
    };
    Ok(0x3800_0000 | (size as u32) << 30 | opc << 22 | place | register)
}

fn pair(loads: bool, a: Value, b: Value, addr: Addr) -> Word {
    check_writeback(addr, a).and(check_writeback(addr, b))?;
    if loads && a == b {
        return Err(Refusal::Register);
    }
    let (mode, n, by) = match addr {
        Addr::PostIndexed(n, by) => (1, n, by),
        Addr::Offset(n, by) => (2, n, by),
        Addr::PreIndexed(n, by) => (3, n, by),
        Addr::Indexed(..) => return Err(Refusal::Address),
    };
    let place = mode << 23 | signed(by, 8, 7).ok_or(Refusal::Address)? << 15 | base(n)?;
    Ok(0xa800_0000 | u32::from(loads) << 22 | place | field(b, W64, ZR)? << 10 | field(a, W64, ZR)?)
}

fn control(mnemonic: Mnemonic, operands: &[Value]) -> Word {
    use Value::{Fpcr, Fpsr, Imm, Reg, Relative};
    let words = |by, bits| signed(by, 4, bits).ok_or(Refusal::Distance);
    let x = |value| field(value, W64, ZR);
    let inverted = u32::from(matches!(mnemonic, Cbnz | Tbnz)) << 24;
    Ok(match (mnemonic, operands) {
        (B, &[Relative(by)]) => 0x1400_0000 | words(by, 26)?,
        (Bl, &[Relative(by)]) => 0x9400_0000 | words(by, 26)?,
        (BCond(cond), &[Relative(by)]) => 0x5400_0000 | words(by, 19)? << 5 | cond as u32,
        (Cbz | Cbnz, &[t @ Reg(_, width), Relative(by)]) => {
            0x3400_0000 | wide(width) << 31 | inverted | words(by, 19)? << 5 | field(t, width, ZR)?
        }
        (Tbz | Tbnz, &[t @ Reg(_, width), Imm(bit), Relative(by)]) => {
            let bit = below(bit, width.bits())?;
            let position = bit >> 5 << 31 | (bit & 31) << 19;
            0x3600_0000 | position | inverted | words(by, 14)? << 5 | field(t, width, ZR)?
        }
        (Adr | Adrp, &[d, Relative(by)]) => {
            let (page, unit) = if mnemonic == Adrp { (1, 0x1000) } else { (0, 1) };
            let by = signed(by, unit, 21).ok_or(Refusal::Distance)?;
            0x1000_0000 | page << 31 | (by & 3) << 29 | by >> 2 << 5 | x(d)?
        }
        (Br, &[n]) => 0xd61f_0000 | x(n)? << 5,
        (Blr, &[n]) => 0xd63f_0000 | x(n)? << 5,
        (Ret, []) => 0xd65f_03c0,
        (Udf, &[Imm(code)]) => below(code, 1 << 16)?,
        (Nop, []) => 0xd503_201f,
        (Bti, &[Value::Jumps(jumps)]) => 0xd503_241f | 0x40 << u32::from(jumps),
        (Mrs, &[t, system @ (Fpcr | Fpsr)]) => 0xd53b_4400 | u32::from(system == Fpsr) << 5 | x(t)?,
        (Msr, &[system @ (Fpcr | Fpsr), t]) => 0xd51b_4400 | u32::from(system == Fpsr) << 5 | x(t)?,
        _ => return Err(Refusal::Operands),
    })
}

fn floating(mnemonic: Mnemonic, operands: &[Value]) -> Word {
    use Value::{Float, Reg};
    // The type field gives the precision of the last float.
    let precision = operands
        .iter()
        .rev()
        .find_map(|&v| if let Float(_, width) = v { Some(width) } else { None });
    let width = precision.ok_or(Refusal::Operands)?;
    let f = |value| float(value, width);
    let two = |word: u32, d, n| Ok::<_, Refusal>(word | f(n)? << 5 | f(d)?);
    let three = |word: u32, d, n, m| two(word | f(m)? << 16, d, n);
    let word = match (mnemonic, operands) {
        (_, &[d, n @ Reg(_, int)]) => {
            let opcode = match mnemonic {
                Scvtf => 0x22,
                Ucvtf => 0x23,
                Fmov if int == width => 0x27,
                _ => return Err(Refusal::Operands),
            };
            wide(int) << 31 | opcode << 16 | field(n, int, ZR)? << 5 | f(d)?
        }
        (_, &[d @ Reg(_, int), n]) => {
            let opcode = match mnemonic {
                Fcvtzs => 0x38,
                Fcvtzu => 0x39,
                Fmov if int == width => 0x26,
                _ => return Err(Refusal::Operands),
            };
            wide(int) << 31 | opcode << 16 | f(n)? << 5 | field(d, int, ZR)?
        }
        (Fmov, &[d, n]) => two(0x20_4000, d, n)?,
        (Fabs, &[d, n]) => two(0x20_c000, d, n)?,
        (Fneg, &[d, n]) => two(0x21_4000, d, n)?,
        (Fsqrt, &[d, n]) => two(0x21_c000, d, n)?,
        (Frintx, &[d, n]) => two(0x27_4000, d, n)?,
        (Fcvt, &[d @ Float(_, to), n]) if to != width => {
            0x22_4000 | wide(to) << 15 | f(n)? << 5 | float(d, to)?
        }
        (Fcmp, &[n, m]) => 0x20_2000 | f(m)? << 16 | f(n)? << 5,
        (Fmul, &[d, n, m]) => three(0x20_0800, d, n, m)?,
        (Fdiv, &[d, n, m]) => three(0x20_1800, d, n, m)?,
        (Fadd, &[d, n, m]) => three(0x20_2800, d, n, m)?,
        (Fsub, &[d, n, m]) => three(0x20_3800, d, n, m)?,
        (Fcsel, &[d, n, m, Value::Cond(cond)]) => three(0x20_0c00 | (cond as u32) << 12, d, n, m)?,
        (Fmadd, &[d, n, m, a]) => three(0x100_0000 | f(a)? << 10, d, n, m)?,
        _ => return Err(Refusal::Operands),
    };
    Ok(0x1e00_0000 | wide(width) << 22 | word)
}
