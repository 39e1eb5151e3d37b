//! From instructions to bytes. Where there are several encodings, it picks the one that GNU as and
//! llvm-mc pick.

use super::registers::{RAX, RBP, RCX, RSP};
use super::{Addr, Base, Instruction, Mnemonic, Value};
use crate::target::Refusal;
use crate::target::Width::{self, W8, W16, W32, W64};

/// Appends the bytes of `instruction`. After a refusal `out` is as it was.
#[inline]
pub fn encode(instruction: &Instruction, out: &mut Vec<u8>) -> Result<(), Refusal> {
    let mut bytes = Bytes::default();
    bytes.instruction(instruction)?;
    // A copy of constant size, and a cut, cost less than a copy of the exact size.
    let end = out.len() + bytes.length;
    out.extend_from_slice(&bytes.buffer[..16]);
    out.truncate(end);
    Ok(())
}

pub(super) fn length(instruction: &Instruction) -> Result<i32, Refusal> {
    let mut bytes = Bytes::default();
    bytes.instruction(instruction).map(|()| bytes.length as i32)
}

type Encoded = Result<(), Refusal>;

#[derive(Default)]
struct Bytes {
    /// Room for a write of eight bytes at any position of the longest instruction.
    buffer: [u8; 24],
    length: usize,
}

/// The bits of a REX prefix, and what the operands say about having one.
const REX: u8 = 0x40;
const REX_W: u8 = REX | 8;
const NO_REX: u8 = 0x80;

/// A register as it goes into a field: its number, and [`REX`] or [`NO_REX`] if it needs either.
#[derive(Clone, Copy)]
struct Field {
    number: u8,
    rex: u8,
}

/// A field that extends the opcode.
const fn digit(number: u8) -> Field {
    Field { number, rex: 0 }
}

/// What the ModRM byte can name.
#[derive(Clone, Copy)]
enum Rm<'a> {
    Register(Field),
    Memory(&'a Addr),
}

#[inline(always)]
fn numbered(number: u8) -> Result<Field, Refusal> {
    if number < 16 { Ok(digit(number)) } else { Err(Refusal::Register) }
}

#[inline(always)]
fn gpr(value: &Value, width: Width) -> Result<Field, Refusal> {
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
fn xmm(value: &Value) -> Result<Field, Refusal> {
    if let Value::Xmm(number) = *value { numbered(number) } else { Err(Refusal::Operands) }
}

#[inline(always)]
fn gpr_or_memory(value: &Value, width: Width) -> Result<Rm<'_>, Refusal> {
    if let Value::Mem(addr) = value {
        Ok(Rm::Memory(addr))
    } else {
        gpr(value, width).map(Rm::Register)
    }
}

#[inline(always)]
fn xmm_or_memory(value: &Value) -> Result<Rm<'_>, Refusal> {
    if let Value::Mem(addr) = value { Ok(Rm::Memory(addr)) } else { xmm(value).map(Rm::Register) }
}

/// The signed value of an immediate. At 64 bits the processor sign-extends a field of 32.
#[inline(always)]
fn immediate(constant: i64, width: Width) -> Result<i64, Refusal> {
    let unused = 64 - width.min(W32).bits();
    let signed = constant << unused >> unused;
    let unsigned = width != W64 && constant >> width.bits() == 0;
    if signed == constant || unsigned { Ok(signed) } else { Err(Refusal::Immediate) }
}

fn fits_byte(constant: i64) -> bool {
    i8::try_from(constant).is_ok()
}

/// The prefix that an opcode needs, its REX bits, and its one or two bytes.
#[derive(Clone, Copy)]
struct Code {
    prefix: u8,
    rex: u8,
    opcode: u16,
}

/// An opcode that takes its size from a prefix.
#[inline(always)]
fn sized(opcode: u16, width: Width) -> Code {
    Code {
        prefix: if width == W16 { 0x66 } else { 0 },
        rex: if width == W64 { REX_W } else { 0 },
        opcode,
    }
}

/// An opcode whose lowest bit is clear for bytes.
#[inline(always)]
fn any_size(opcode: u16, width: Width) -> Code {
    sized(opcode | u16::from(width != W8), width)
}

/// An opcode with a fixed prefix, and REX.W if `width` is 64 bits.
#[inline(always)]
fn prefixed(prefix: u8, opcode: u16, width: Width) -> Code {
    Code { prefix, ..sized(opcode, width) }
}

fn scalar_prefix(precision: Width) -> Result<u8, Refusal> {
    match precision {
        W32 => Ok(0xf3),
        W64 => Ok(0xf2),
        _ => Err(Refusal::Operands),
    }
}

impl Bytes {
    #[inline(always)]
    fn put(&mut self, bits: u64, count: usize) {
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
    fn constant(&mut self, constant: i64, width: Width) -> Encoded {
        self.put(constant as u64, width.min(W32).bytes() as usize);
        Ok(())
    }

    /// The prefixes and the opcode. `extension` holds the R, X and B bits.
    #[inline(always)]
    fn head(&mut self, code: Code, needs: u8, extension: u8) -> Encoded {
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
    fn short(&mut self, code: Code, register: Field) -> Encoded {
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
                match disp {
                    0 if low != RBP => (0, low, has_sib, 0),
                    -128..128 => (0x40, low, has_sib, 1),
                    _ => (0x80, low, has_sib, 4),
                }
            }
        };
        self.byte(mode | reg | if has_sib { RSP } else { low });
        self.byte_if(scaled | low, has_sib);
        self.put(disp as u64, disp_bytes);
    }

    #[inline(always)]
    fn modrm(&mut self, code: Code, reg: Field, rm: Rm) -> Encoded {
        let extension = reg.number >> 3 << 2 | self.prepare(rm)?;
        let needs = reg.rex | if let Rm::Register(field) = rm { field.rex } else { 0 };
        self.head(code, needs, extension)?;
        self.tail(reg, rm);
        Ok(())
    }

    /// An instruction of the 0F38 map, under a three-byte VEX prefix.
    fn vex(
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

    fn fixed(&mut self, bytes: &[u8]) -> Encoded {
        bytes.iter().for_each(|&byte| self.byte(byte));
        Ok(())
    }

    /// A jump or a call. Its field counts from its end.
    fn relative(&mut self, short: Option<u8>, near: u16, target: &Value) -> Encoded {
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

    /// The shapes of `mov`, `test` and the arithmetic group that have no immediate.
    #[inline(always)]
    fn two_way(
        &mut self,
        store: u16,
        load: u16,
        width: Width,
        from: &Value,
        to: &Value,
    ) -> Encoded {
        let (opcode, reg, rm) =
            if let Value::Mem(_) = from { (load, to, from) } else { (store, from, to) };
        self.modrm(any_size(opcode, width), gpr(reg, width)?, gpr_or_memory(rm, width)?)
    }

    #[inline(always)]
    fn arithmetic(&mut self, group: u8, width: Width, from: &Value, to: &Value) -> Encoded {
        let row = u16::from(group) << 3;
        let Value::Imm(constant) = *from else {
            return self.two_way(row, row | 2, width, from, to);
        };
        let constant = immediate(constant, width)?;
        let short = width != W8 && fits_byte(constant);
        if !short && *to == Value::Reg(RAX, width) {
            self.head(any_size(row | 4, width), 0, 0)?;
        } else {
            let code = any_size(if short { 0x82 } else { 0x80 }, width);
            self.modrm(code, digit(group), gpr_or_memory(to, width)?)?;
        }
        self.constant(constant, if short { W8 } else { width })
    }

    #[inline(always)]
    fn shift(&mut self, group: u8, width: Width, count: &Value, to: &Value) -> Encoded {
        let (opcode, constant) = match *count {
            Value::Reg(RCX, W8) => (0xd2, None),
            Value::Imm(1) => (0xd0, None),
            Value::Imm(count @ 0..256) => (0xc0, Some(count)),
            Value::Imm(_) => return Err(Refusal::Immediate),
            _ => return Err(Refusal::Register),
        };
        self.modrm(any_size(opcode, width), digit(group), gpr_or_memory(to, width)?)?;
        constant.map_or(Ok(()), |count| self.constant(count, W8))
    }

    #[inline(always)]
    fn instruction(&mut self, instruction: &Instruction) -> Encoded {
        let Instruction { mnemonic, width, operands: [a, b, c] } = instruction;
        match (a, b, c) {
            (Value::None, Value::None, Value::None) => self.nullary(*mnemonic, *width),
            (_, Value::None, Value::None) => self.unary(*mnemonic, *width, a),
            (_, _, Value::None) => self.binary(*mnemonic, *width, a, b),
            _ => self.ternary(*mnemonic, *width, a, b, c),
        }
    }

    fn nullary(&mut self, mnemonic: Mnemonic, width: Width) -> Encoded {
        match mnemonic {
            Mnemonic::Ret => self.fixed(&[0xc3]),
            Mnemonic::Nop => self.fixed(&[0x90]),
            Mnemonic::Ud2 => self.fixed(&[0x0f, 0x0b]),
            Mnemonic::Endbr64 => self.fixed(&[0xf3, 0x0f, 0x1e, 0xfa]),
            Mnemonic::Cwd if width == W8 => self.fixed(&[0x66, 0x98]),
            Mnemonic::Cwd => self.head(sized(0x99, width), 0, 0),
            _ => Err(Refusal::Operands),
        }
    }

    #[inline(always)]
    fn unary(&mut self, mnemonic: Mnemonic, width: Width, a: &Value) -> Encoded {
        use Mnemonic::*;
        let direct = matches!(a, Value::Relative(_) | Value::Far(_));
        let in_memory = matches!(a, Value::Mem(_));
        let (code, group, width) = match mnemonic {
            Not => (any_size(0xf6, width), 2, width),
            Neg => (any_size(0xf6, width), 3, width),
            Mul => (any_size(0xf6, width), 4, width),
            Imul => (any_size(0xf6, width), 5, width),
            Div => (any_size(0xf6, width), 6, width),
            Idiv => (any_size(0xf6, width), 7, width),
            Set(cond) => (sized(0x0f90 | cond as u16, W8), 0, W8),
            J(cond) => return self.relative(Some(0x70 | cond as u8), 0x0f80 | cond as u16, a),
            Jmp if direct => return self.relative(Some(0xeb), 0xe9, a),
            Call if direct => return self.relative(None, 0xe8, a),
            Jmp => (sized(0xff, W32), 4, W64),
            Call => (sized(0xff, W32), 2, W64),
            Push if width == W64 => return self.short(sized(0x50, W32), gpr(a, W64)?),
            Pop if width == W64 => return self.short(sized(0x58, W32), gpr(a, W64)?),
            Bswap if width >= W32 => return self.short(sized(0x0fc8, width), gpr(a, width)?),
            Ldmxcsr if in_memory => (sized(0x0fae, W32), 2, W32),
            Stmxcsr if in_memory => (sized(0x0fae, W32), 3, W32),
            _ => return Err(Refusal::Operands),
        };
        self.modrm(code, digit(group), gpr_or_memory(a, width)?)
    }

    #[inline(always)]
    fn binary(&mut self, mnemonic: Mnemonic, width: Width, a: &Value, b: &Value) -> Encoded {
        use Mnemonic::*;
        let (code, from) = match (mnemonic, a) {
            (Add | Or | And | Sub | Xor | Cmp, _) => {
                let group = match mnemonic {
                    Add => 0,
                    Or => 1,
                    And => 4,
                    Sub => 5,
                    Xor => 6,
                    _ => 7,
                };
                return self.arithmetic(group, width, a, b);
            }
            (Rol | Ror | Shl | Shr | Sar, _) => {
                let group = match mnemonic {
                    Rol => 0,
                    Ror => 1,
                    Shl => 4,
                    Shr => 5,
                    _ => 7,
                };
                return self.shift(group, width, a, b);
            }
            (Mov | Test, &Value::Imm(constant)) => {
                let constant = immediate(constant, width)?;
                match (mnemonic, gpr_or_memory(b, width)?) {
                    (Mov, Rm::Register(to)) if width != W64 => {
                        self.short(sized(if width == W8 { 0xb0 } else { 0xb8 }, width), to)?;
                    }
                    (Test, Rm::Register(Field { number: RAX, .. })) => {
                        self.head(any_size(0xa8, width), 0, 0)?;
                    }
                    (_, to) => {
                        let opcode = if mnemonic == Mov { 0xc6 } else { 0xf6 };
                        self.modrm(any_size(opcode, width), digit(0), to)?;
                    }
                }
                return self.constant(constant, width);
            }
            (Mov | Test, _) => {
                let (store, load) = if mnemonic == Mov { (0x88, 0x8a) } else { (0x84, 0x84) };
                return self.two_way(store, load, width, a, b);
            }
            (Movabs, &Value::Imm(constant)) if width == W64 => {
                self.short(sized(0xb8, W64), gpr(b, W64)?)?;
                self.put(constant as u64, 8);
                return Ok(());
            }
            (Movzx(from @ (W8 | W16)), _) if from < width => {
                (sized(0x0fb6 | from as u16, width), from)
            }
            (Movsx(from @ (W8 | W16)), _) if from < width => {
                (sized(0x0fbe | from as u16, width), from)
            }
            (Movsx(W32), _) if width == W64 => (sized(0x63, W64), W32),
            (Lea, Value::Mem(_)) if width != W8 => (sized(0x8d, width), width),
            (Imul, _) if width != W8 => (sized(0x0faf, width), width),
            (Cmov(cond), _) if width != W8 => (sized(0x0f40 | cond as u16, width), width),
            (Bsf, _) if width != W8 => (sized(0x0fbc, width), width),
            (Bsr, _) if width != W8 => (sized(0x0fbd, width), width),
            (Popcnt, _) if width >= W32 => (prefixed(0xf3, 0x0fb8, width), width),
            (Tzcnt, _) if width >= W32 => (prefixed(0xf3, 0x0fbc, width), width),
            (Lzcnt, _) if width >= W32 => (prefixed(0xf3, 0x0fbd, width), width),
            _ => return self.vector(mnemonic, width, a, b),
        };
        self.modrm(code, gpr(b, width)?, gpr_or_memory(a, from)?)
    }

    fn vector(&mut self, mnemonic: Mnemonic, width: Width, a: &Value, b: &Value) -> Encoded {
        use Mnemonic::*;
        let scalar = |opcode| Ok::<_, Refusal>(prefixed(scalar_prefix(width)?, opcode, W32));
        let converting = |float, opcode| {
            scalar_prefix(width)
                .and(scalar_prefix(float))
                .map(|prefix| prefixed(prefix, opcode, width))
        };
        let stores = matches!(b, Value::Mem(_));
        let loading = |code| Ok::<_, Refusal>((code, xmm(b)?, xmm_or_memory(a)?));
        let (code, reg, rm) = match mnemonic {
            Movs if stores => (scalar(0x0f11)?, xmm(a)?, xmm_or_memory(b)?),
            Movaps if stores => (sized(0x0f29, W32), xmm(a)?, xmm_or_memory(b)?),
            Movs => loading(scalar(0x0f10)?)?,
            Movaps => loading(sized(0x0f28, W32))?,
            Andps => loading(sized(0x0f54, W32))?,
            Xorps => loading(sized(0x0f57, W32))?,
            Sqrts => loading(scalar(0x0f51)?)?,
            Adds => loading(scalar(0x0f58)?)?,
            Muls => loading(scalar(0x0f59)?)?,
            Cvts2s => loading(scalar(0x0f5a)?)?,
            Subs => loading(scalar(0x0f5c)?)?,
            Divs => loading(scalar(0x0f5e)?)?,
            Ucomis if width >= W32 => {
                loading(prefixed(if width == W64 { 0x66 } else { 0 }, 0x0f2e, W32))?
            }
            Movd if width >= W32 => {
                let (opcode, vector, int) =
                    if let Value::Xmm(_) = b { (0x0f6e, b, a) } else { (0x0f7e, a, b) };
                (prefixed(0x66, opcode, width), xmm(vector)?, Rm::Register(gpr(int, width)?))
            }
            Cvtsi2s(float) => (converting(float, 0x0f2a)?, xmm(b)?, gpr_or_memory(a, width)?),
            Cvtts2si(float) => (converting(float, 0x0f2c)?, gpr(b, width)?, xmm_or_memory(a)?),
            Cvts2si(float) => (converting(float, 0x0f2d)?, gpr(b, width)?, xmm_or_memory(a)?),
            _ => return Err(Refusal::Operands),
        };
        self.modrm(code, reg, rm)
    }

    fn ternary(
        &mut self,
        mnemonic: Mnemonic,
        width: Width,
        a: &Value,
        b: &Value,
        c: &Value,
    ) -> Encoded {
        use Mnemonic::*;
        let wide = width == W64;
        match (mnemonic, a) {
            (Imul, &Value::Imm(constant)) if width != W8 => {
                let constant = immediate(constant, width)?;
                let (opcode, size) = if fits_byte(constant) { (0x6b, W8) } else { (0x69, width) };
                self.modrm(sized(opcode, width), gpr(c, width)?, gpr_or_memory(b, width)?)?;
                self.constant(constant, size)
            }
            (Shlx | Sarx | Shrx, _) if width >= W32 => {
                let prefix = match mnemonic {
                    Shlx => 1,
                    Sarx => 2,
                    _ => 3,
                };
                self.vex(
                    prefix,
                    0xf7,
                    wide,
                    gpr(c, width)?,
                    gpr(a, width)?,
                    gpr_or_memory(b, width)?,
                )
            }
            (Vfmadd231s, _) if width >= W32 => {
                self.vex(1, 0xb9, wide, xmm(c)?, xmm(b)?, xmm_or_memory(a)?)
            }
            _ => Err(Refusal::Operands),
        }
    }
}
