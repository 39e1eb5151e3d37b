//! Prefixes, ModRM, SIB, displacements and immediates.

use crate::target::Refusal;
use crate::target::Width::{self, W8, W16, W32, W64};
use crate::target::x64::registers::{RBP, RSP};
use crate::target::x64::{Addr, Base, Value};

pub type Encoded = Result<(), Refusal>;

/// Enough for a write of eight bytes at any position of the longest instruction.
pub const ROOM: usize = 24;

pub struct Bytes<'a> {
    pub buffer: &'a mut [u8; ROOM],
    pub length: usize,
}

/// The bits of a REX prefix, and what the operands say about having one.
const REX: u8 = 0x40;
const REX_W: u8 = REX | 8;
const NO_REX: u8 = 0x80;

/// A register as it goes into a field: its number, and [`REX`] or [`NO_REX`] if it needs either.
#[derive(Clone, Copy)]
pub struct Field {
    pub number: u8,
    rex: u8,
}

/// A field that extends the opcode.
pub const fn digit(number: u8) -> Field {
    Field { number, rex: 0 }
}

/// What the ModRM byte can name.
#[derive(Clone, Copy)]
pub enum Rm<'a> {
    Register(Field),
    Memory(&'a Addr),
}

#[inline(always)]
fn numbered(number: u8) -> Result<Field, Refusal> {
    if number < 16 { Ok(digit(number)) } else { Err(Refusal::Register) }
}

#[inline(always)]
pub fn gpr(value: &Value, width: Width) -> Result<Field, Refusal> {
    match *value {
        Value::Reg(number @ 0..16, own) if own == width => {
            Ok(Field { number, rex: if width == W8 && number >= 4 { REX } else { 0 } })
        }
        Value::High(number @ 0..4) if width == W8 => Ok(Field { number: number + 4, rex: NO_REX }),
        Value::Reg(..) | Value::High(_) => Err(Refusal::Register),
        _ => Err(Refusal::Operands),
    }
}

#[inline(always)]
pub fn xmm(value: &Value) -> Result<Field, Refusal> {
    if let Value::Xmm(number) = *value { numbered(number) } else { Err(Refusal::Operands) }
}

#[inline(always)]
pub fn gpr_or_memory(value: &Value, width: Width) -> Result<Rm<'_>, Refusal> {
    if let Value::Mem(addr) = value {
        Ok(Rm::Memory(addr))
    } else {
        gpr(value, width).map(Rm::Register)
    }
}

#[inline(always)]
pub fn xmm_or_memory(value: &Value) -> Result<Rm<'_>, Refusal> {
    if let Value::Mem(addr) = value { Ok(Rm::Memory(addr)) } else { xmm(value).map(Rm::Register) }
}

/// The signed value of an immediate. At 64 bits the processor sign-extends a field of 32.
#[inline(always)]
pub fn immediate(constant: i64, width: Width) -> Result<i64, Refusal> {
    let unused = 64 - width.min(W32).bits();
    let signed = constant << unused >> unused;
    let unsigned = width != W64 && constant >> width.bits() == 0;
    if signed == constant || unsigned { Ok(signed) } else { Err(Refusal::Immediate) }
}

pub fn fits_byte(constant: i64) -> bool {
    i8::try_from(constant).is_ok()
}

/// The prefix that an opcode needs, its REX bits, and its one or two bytes.
#[derive(Clone, Copy)]
pub struct Code {
    prefix: u8,
    rex: u8,
    opcode: u16,
}

/// An opcode that takes its size from a prefix.
#[inline(always)]
pub fn sized(opcode: u16, width: Width) -> Code {
    Code {
        prefix: if width == W16 { 0x66 } else { 0 },
        rex: if width == W64 { REX_W } else { 0 },
        opcode,
    }
}

/// An opcode whose lowest bit is clear for bytes.
#[inline(always)]
pub fn any_size(opcode: u16, width: Width) -> Code {
    sized(opcode & !1 | u16::from(width != W8), width)
}

/// An opcode with a fixed prefix, and REX.W if `width` is 64 bits.
#[inline(always)]
pub fn prefixed(prefix: u8, opcode: u16, width: Width) -> Code {
    Code { prefix, ..sized(opcode, width) }
}

impl Bytes<'_> {
    #[inline(always)]
    pub fn put(&mut self, bits: u64, count: usize) {
        self.buffer[self.length % 16..][..8].copy_from_slice(&bits.to_le_bytes());
        self.length += count;
    }

    #[inline(always)]
    fn byte_if(&mut self, byte: u8, present: bool) {
        self.buffer[self.length % 16] = byte;
        self.length += usize::from(present);
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.byte_if(byte, true);
    }

    #[inline(always)]
    pub fn constant(&mut self, constant: i64, width: Width) -> Encoded {
        self.put(constant as u64, width.min(W32).bytes() as usize);
        Ok(())
    }

    /// The prefixes and the opcode. `extension` holds the R, X and B bits.
    #[inline(always)]
    pub fn head(&mut self, code: Code, needs: u8, extension: u8) -> Encoded {
        let rex = code.rex | needs | extension | if extension != 0 { REX } else { 0 };
        if rex > NO_REX {
            return Err(Refusal::HighByte);
        }
        self.byte_if(code.prefix, code.prefix != 0);
        self.byte_if(rex, rex & REX != 0);
        self.byte_if(0x0f, code.opcode > 0xff);
        self.byte(code.opcode as u8);
        Ok(())
    }

    /// An opcode with a register in its low bits.
    #[inline(always)]
    pub fn short(&mut self, code: Code, register: Field) -> Encoded {
        let opcode = code.opcode | u16::from(register.number & 7);
        self.head(Code { opcode, ..code }, register.rex, register.number >> 3)
    }

    /// Writes a segment prefix, and gives the X and B bits.
    #[inline(always)]
    fn prepare(&mut self, rm: Rm) -> Result<u8, Refusal> {
        let addr = match rm {
            Rm::Register(field) => return Ok(field.number >> 3),
            Rm::Memory(addr) => addr,
        };
        self.byte_if(0x64, addr.base == Base::Fs);
        let base = if let Base::Reg(number) = addr.base { numbered(number)?.number } else { 0 };
        match addr.index {
            None => Ok(base >> 3),
            Some((index @ 0..16, 1 | 2 | 4 | 8)) if index != RSP && addr.base != Base::Rip => {
                Ok(index >> 3 << 1 | base >> 3)
            }
            Some(_) => Err(Refusal::Address),
        }
    }

    /// ModRM, SIB and the displacement.
    #[inline(always)]
    fn tail(&mut self, reg: Field, rm: Rm) {
        let reg = (reg.number & 7) << 3;
        let &Addr { base, index, disp } = match rm {
            Rm::Register(field) => return self.byte(0xc0 | reg | field.number & 7),
            Rm::Memory(addr) => addr,
        };
        // In these fields rsp's number means "a SIB byte" or "no index", and rbp's "no base".
        let scaled = index
            .map_or(RSP << 3, |(index, by)| (by.trailing_zeros() as u8) << 6 | (index & 7) << 3);
        let (mode, low, has_sib, disp_bytes) = match base {
            Base::Rip => (0, RBP, false, 4),
            Base::None | Base::Fs => (0, RBP, true, 4),
            Base::Reg(number) => {
                let (low, has_sib) = (number & 7, index.is_some() || number & 7 == RSP);
                // Sums rather than branches, because displacements follow no pattern.
                let long = u8::from(!fits_byte(disp.into()));
                let present = u8::from((disp != 0) | (low == RBP));
                ((present + long) << 6, low, has_sib, usize::from(present + 3 * long))
            }
        };
        self.byte(mode | reg | if has_sib { RSP } else { low });
        self.byte_if(scaled | low, has_sib);
        self.put(disp as u64, disp_bytes);
    }

    #[inline(always)]
    pub fn modrm(&mut self, code: Code, reg: Field, rm: Rm) -> Encoded {
        let extension = reg.number >> 3 << 2 | self.prepare(rm)?;
        let needs = reg.rex | if let Rm::Register(field) = rm { field.rex } else { 0 };
        self.head(code, needs, extension)?;
        self.tail(reg, rm);
        Ok(())
    }

    /// An instruction of the 0F38 map, under a three-byte VEX prefix.
    pub fn vex(
        &mut self,
        prefix: u8,
        opcode: u8,
        wide: bool,
        reg: Field,
        extra: Field,
        rm: Rm,
    ) -> Encoded {
        let extension = reg.number >> 3 << 2 | self.prepare(rm)?;
        let third = u8::from(wide) << 7 | (!extra.number & 15) << 3 | prefix;
        self.put(u32::from_le_bytes([0xc4, !extension << 5 | 2, third, opcode]).into(), 4);
        self.tail(reg, rm);
        Ok(())
    }

    pub fn fixed(&mut self, bytes: &[u8]) -> Encoded {
        bytes.iter().for_each(|&byte| self.byte(byte));
        Ok(())
    }

    /// A jump or a call. Its field counts from its end.
    pub fn relative(&mut self, short: Option<u8>, near: u16, target: &Value) -> Encoded {
        let distance = match (*target, short) {
            (Value::Relative(by @ -126..130), Some(opcode)) => {
                return self.fixed(&[opcode, (by - 2) as u8]);
            }
            (Value::Relative(by) | Value::Far(by), _) => by,
            _ => return Err(Refusal::Operands),
        };
        self.head(sized(near, W32), 0, 0)?;
        let field = distance.checked_sub(self.length as i32 + 4).ok_or(Refusal::Distance)?;
        self.constant(field.into(), W32)
    }
}
