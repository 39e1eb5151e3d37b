//! The threaded engine's form of an instruction, which also knows the opcode that follows it.
//!
//! Dispatch is most of an interpreter's work, and common pairs of opcodes share one. A pair's handler
//! still fetches each instruction from its own slot, so a jump to the second needs nothing special.

use super::table::opcodes;
use super::{Inst, Isa, Op, Reg, Rv, Syntax, TABLE};
use crate::guest::Instruction;
use crate::interp::{Fetcher, Handler, handler, pair_handler};

/// An instruction whose opcode may stand for a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fused<const XLEN: u32> {
    /// The index of its handler: an [`Op`], or after those a pair of a first and a second.
    code: u16,
    rd: Reg,
    rs1: Reg,
    rs2: Reg,
    /// The immediate, without the zeros of an upper one. Only those and `jal`'s need `high`.
    high: i8,
    low: i16,
}

macro_rules! pairs {
    ([$($first:ident)*] $ends:tt) => { pairs!(@ [$($first)*] $ends [$($first)*]); };
    (@ [$($first:ident)*] [$($end:ident)*] [$($again:ident)*]) => { pairs!(@@ [$($first)*] [$($again)* $($end)*]); };
    (@@ [$($first:ident)*] $seconds:tt) => {
        const FIRSTS: &[Op] = &[$(Op::$first),*];
        const SECONDS: &[Op] = pairs!(@ops $seconds);

        impl<const XLEN: u32> Fused<XLEN> {
            const fn pair_handlers<F: Fetcher<Self>>() -> [[Handler<Self, F>; SECONDS.len()]; FIRSTS.len()] {
                [$(pairs!(@row $first $seconds)),*]
            }
        }
    };
    (@ops [$($second:ident)*]) => { &[$(Op::$second),*] };
    (@row $first:ident [$($second:ident)*]) => {
        [$(match exists::<XLEN>(Op::$first) && exists::<XLEN>(Op::$second) {
            true => pair_handler::<Self, opcodes::$first, opcodes::$second, F>,
            // No slot has this code, and so no code is built for it.
            false => handler::<Self, opcodes::$first, F>,
        }),*]
    };
}

// What compilers emit most, and then the jumps, which can only come second.
pairs!(
    [
        CLdsp CSdsp Ld CLd Sd CSd Lw CLw Sw CSw Lbu Sb Lhu Fld
        CMv CLi CAddi Addi Addiw CAddiw CAddi16sp Lui Auipc
        CAdd Add Addw CAddw Sub Subw Mul Mulw Slli CSlli Srli CSrli Slliw Srliw
        Andi And CAnd Or COr Xor CXor
        Beq Bne CBeqz CBnez Blt Bge Bltu Bgeu
    ]
    [Jal CJ CJr]
);

const CODES: usize = TABLE.len() + FIRSTS.len() * SECONDS.len();

const fn exists<const XLEN: u32>(op: Op) -> bool {
    Isa::all().with_width(Rv::<XLEN>::WIDTH).contains(TABLE[op as usize].needs)
}

/// For each opcode, its position in `list`.
const fn positions(list: &[Op]) -> [Option<u8>; TABLE.len()] {
    let (mut positions, mut index) = ([None; _], 0);
    while index < list.len() {
        positions[list[index] as usize] = Some(index as u8);
        index += 1;
    }
    positions
}

static AS_FIRST: [Option<u8>; TABLE.len()] = positions(FIRSTS);
static AS_SECOND: [Option<u8>; TABLE.len()] = positions(SECONDS);

/// The bits to shift out of the immediate of `op`, if it may not fit in sixteen.
#[inline(always)]
const fn wide_shift(op: Op) -> Option<u32> {
    match (op, TABLE[op as usize].operands) {
        (Op::Jal, _) => Some(0),
        (_, [.., last]) if matches!(last.syntax, Syntax::Upper) => Some(12),
        _ => None,
    }
}

/// How to widen the immediate of one opcode.
#[derive(Clone, Copy)]
pub(super) struct Unpacking(Op, Option<u32>);

impl Unpacking {
    #[inline(always)]
    pub const fn of(op: Op) -> Self {
        Self(op, wide_shift(op))
    }
}

impl<const XLEN: u32> Fused<XLEN> {
    const fn pack(inst: Inst, code: u16) -> Self {
        let imm = match wide_shift(inst.op) {
            Some(shift) => inst.imm >> shift,
            None => inst.imm,
        };
        Self {
            code,
            rd: inst.rd,
            rs1: inst.rs1,
            rs2: inst.rs2,
            high: (imm >> 16) as i8,
            low: imm as i16,
        }
    }

    #[inline(always)]
    pub(super) fn unpack_as(&self, Unpacking(op, wide): Unpacking) -> Inst {
        let imm = match wide {
            Some(shift) => (i32::from(self.high) << 16 | i32::from(self.low as u16)) << shift,
            None => self.low.into(),
        };
        Inst { op, rd: self.rd, rs1: self.rs1, rs2: self.rs2, imm }
    }

    #[inline]
    fn op(&self) -> Op {
        match usize::from(self.code).checked_sub(TABLE.len()) {
            Some(pair) => FIRSTS[pair / SECONDS.len()],
            None => TABLE[usize::from(self.code)].op,
        }
    }

    /// The instruction itself, without the bits of an illegal one.
    #[inline]
    pub fn unpack(&self) -> Inst {
        self.unpack_as(Unpacking::of(self.op()))
    }

    /// The handlers, and this instruction's index among them.
    #[inline(always)]
    pub(crate) fn handlers<'a, F: Fetcher<Self> + 'a>(
        &self,
    ) -> (&'a [Handler<Self, F>; CODES], usize) {
        let handlers = &const {
            let (singles, pairs) = (opcodes::handlers::<Self, F>(), Self::pair_handlers::<F>());
            let (mut all, mut code) = ([singles[0]; CODES], 0);
            while code < CODES {
                all[code] = match code.checked_sub(TABLE.len()) {
                    Some(pair) => pairs[pair / SECONDS.len()][pair % SECONDS.len()],
                    None => singles[code],
                };
                code += 1;
            }
            all
        };
        (handlers, self.code.into())
    }
}

impl<const XLEN: u32> Instruction for Fused<XLEN> {
    type Isa = Isa;

    const STEP: u8 = Rv::<XLEN>::STEP;
    const MAX_SIZE: u8 = Rv::<XLEN>::MAX_SIZE;
    const LOOKAHEAD: u8 = Self::MAX_SIZE;
    const ADDRESS_MASK: u64 = Rv::<XLEN>::ADDRESS_MASK;
    const SENTINEL: Self = Self::pack(Rv::<XLEN>::SENTINEL.0, Op::Sentinel as u16);

    #[inline(always)]
    fn alignment(isa: Isa) -> u8 {
        isa.alignment()
    }

    #[inline]
    fn decode(isa: Isa, bytes: &[u8]) -> Option<Self> {
        let Rv(inst) = Rv::<XLEN>::decode(isa, bytes)?;
        let pair = AS_FIRST[inst.op as usize].and_then(|first| {
            let Rv(next) = Rv::<XLEN>::decode(isa, &bytes[inst.size().into()..])?;
            Some(
                TABLE.len()
                    + usize::from(first) * SECONDS.len()
                    + usize::from(AS_SECOND[next.op as usize]?),
            )
        });
        Some(Self::pack(inst, pair.unwrap_or(inst.op as usize) as u16))
    }

    #[inline]
    fn size(&self) -> u8 {
        self.op().size()
    }
}
