//! From instructions to bytes. Where there are several encodings, it picks the one that GNU as and
//! llvm-mc pick.

mod fields;

use self::fields::*;
use super::registers::{RAX, RCX};
use super::{Instruction, Mnemonic, Value};
use crate::target::Refusal;
use crate::target::Width::{self, W8, W16, W32, W64};

/// Appends the bytes of `instruction`. After a refusal `out` is as it was.
pub fn encode(instruction: &Instruction, out: &mut Vec<u8>) -> Result<(), Refusal> {
    // Writing in place, and cutting off what is left over, costs less than a copy.
    let start = out.len();
    out.extend_from_slice(&[0; ROOM]);
    let mut bytes = Bytes { buffer: out.last_chunk_mut().expect("the room is there"), length: 0 };
    let result = bytes.instruction(instruction);
    let length = if result.is_ok() { bytes.length } else { 0 };
    out.truncate(start + length);
    result
}

pub(super) fn length(instruction: &Instruction) -> Result<i32, Refusal> {
    let mut bytes = Vec::new();
    encode(instruction, &mut bytes).map(|()| bytes.len() as i32)
}

/// The opcodes that go from a register and to one, or zeros. Their lowest bit gives the size.
#[inline(always)]
fn two_way_opcodes(mnemonic: Mnemonic) -> (u8, u8) {
    match mnemonic {
        Mnemonic::Add => (0x01, 0x03),
        Mnemonic::Or => (0x09, 0x0b),
        Mnemonic::And => (0x21, 0x23),
        Mnemonic::Sub => (0x29, 0x2b),
        Mnemonic::Xor => (0x31, 0x33),
        Mnemonic::Cmp => (0x39, 0x3b),
        Mnemonic::Test => (0x85, 0x85),
        Mnemonic::Mov => (0x89, 0x8b),
        _ => (0, 0),
    }
}

fn scalar_prefix(precision: Width) -> Result<u8, Refusal> {
    match precision {
        W32 => Ok(0xf3),
        W64 => Ok(0xf2),
        _ => Err(Refusal::Operands),
    }
}

impl Bytes<'_> {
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
    fn arithmetic(&mut self, group: u8, width: Width, constant: i64, to: &Value) -> Encoded {
        let row = u16::from(group) << 3;
        let constant = immediate(constant, width)?;
        let short = (width != W8) & fits_byte(constant);
        if matches!(*to, Value::Reg(RAX, own) if own == width) & !short {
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
        // Most instructions come this way, on which the mnemonic costs a look-up and no branch.
        let (store, load) = two_way_opcodes(*mnemonic);
        let is_constant = matches!(a, Value::Imm(_));
        if (store != 0) & !is_constant & matches!(c, Value::None) {
            return self.two_way(store.into(), load.into(), *width, a, b);
        }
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
            (Add | Or | And | Sub | Xor | Cmp, &Value::Imm(constant)) => {
                return self.arithmetic(two_way_opcodes(mnemonic).0 >> 3, width, constant, b);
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
