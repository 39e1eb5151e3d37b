//! The opcode table of AArch64.

use super::Arg::{self, *};
use super::Mnemonic::{self, *};
use super::{Cond, Form};
use crate::target::Width::{self, *};
pub(super) use crate::target::table::{ADD, AND, OR, SUB, XOR};
use crate::target::table::{
    ALU, BELOW_64, EVERY, FLOATS, NARROW, ONLY_32, ONLY_64, SIGNS, Variants, WIDE, pick,
};
use crate::target::{Family, Opcode, Takes};

const SHIFTS: Variants = &[("lsl", 0), ("lsr", 1), ("asr", 2), ("ror", 3)];
const ZERO_TESTS: Variants = &[("zero", 0), ("nonzero", 1)];
const QUARTERS: Variants = &[("0", 0), ("16", 1), ("32", 2), ("48", 3)];

const fn code(name: &'static str, cond: Cond) -> (&'static str, u8) {
    (name, cond as u8)
}

/// The ten integer predicates, in the IR's order, and then the codes that only floats need.
#[rustfmt::skip]
pub(super) const CONDITIONS: Variants = &[
    code("eq", Cond::Eq), code("ne", Cond::Ne),
    code("slt", Cond::Lt), code("sle", Cond::Le), code("sgt", Cond::Gt), code("sge", Cond::Ge),
    code("ult", Cond::Lo), code("ule", Cond::Ls), code("ugt", Cond::Hi), code("uge", Cond::Hs),
    code("mi", Cond::Mi), code("pl", Cond::Pl), code("vs", Cond::Vs), code("vc", Cond::Vc),
];
const PREDICATES: Variants = CONDITIONS.split_at(10).0;

/// The float predicates that one condition code answers.
#[rustfmt::skip]
pub(super) const FLOAT_PREDICATES: Variants = &[
    code("oeq", Cond::Eq), code("ogt", Cond::Gt), code("oge", Cond::Ge), code("olt", Cond::Mi),
    code("ole", Cond::Ls), code("ord", Cond::Vc), code("uno", Cond::Vs), code("ugt", Cond::Hi),
    code("uge", Cond::Pl), code("ult", Cond::Lt), code("ule", Cond::Le), code("une", Cond::Ne),
];

fn alu(opcode: Opcode) -> Mnemonic {
    pick(opcode, [Add, Sub, And, Orr, Eor])
}

fn by_width(opcode: Opcode, mnemonics: [Mnemonic; 3]) -> Mnemonic {
    mnemonics[opcode.width() as usize % 3]
}

opcode_table! { |op|
    MOVZ: Def, ONLY_64, QUARTERS => {Movz} [R(0), Imm, Quarter];
    MOVN: Def, ONLY_64, QUARTERS => {Movn} [R(0), Imm, Quarter];
    MOVK: Insert, ONLY_64, QUARTERS.split_at(1).1 => {Movk} [R(0), Imm, Quarter];
    LOAD_MASK: Def, ONLY_64 => {Orr} [R(0), Zr, Imm];
    LOAD_IMM32: Def, ONLY_32 => {Movz} [R(0), LowHalf], {Movk} [R(0), HighHalf, Shift(16)];
    MOVE: Unary, ONLY_64 => {Mov} [R(0), R(1)];
    ZEXT: Unary, BELOW_64 => {by_width(op, [Uxtb, Uxth, Mov])} @W32 [R(0), R(1)];
    SEXT: Unary, BELOW_64 => {by_width(op, [Sxtb, Sxth, Sxtw])} @W64 [R(0), W(1)];

    // The constant shifts the second source left.
    ALU_RR: Binary, WIDE, ALU => {alu(op)} [R(0), R(1), R(2), ShiftByImm];
    ADD_RI: Unary, WIDE, ALU.split_at(2).0 => {alu(op)} [R(0), R(1), Imm];
    LOGIC_RI: Unary, WIDE, ALU.split_at(2).1 => {alu(op)} [R(0), R(1), Imm];
    SHIFT_RR: Binary, WIDE, SHIFTS => {pick(op, [Lsl, Lsr, Asr, Ror])} [R(0), R(1), R(2)];
    SHIFT_RI: Unary, WIDE, SHIFTS => {pick(op, [Lsl, Lsr, Asr, Ror])} [R(0), R(1), Imm];
    MUL: Binary, WIDE => {Mul} [R(0), R(1), R(2)];
    MUL_ADD: Ternary, WIDE, ALU.split_at(2).0 => {pick(op, [Madd, Msub])} [R(0), R(1), R(2), R(3)];
    MUL_HIGH: Binary, ONLY_64, SIGNS => {pick(op, [Umulh, Smulh])} [R(0), R(1), R(2)];
    DIV: Binary, WIDE, SIGNS => {pick(op, [Udiv, Sdiv])} [R(0), R(1), R(2)];
    NEG: Unary, WIDE => {Neg} [R(0), R(1)];
    NOT: Unary, WIDE => {Mvn} [R(0), R(1)];
    CLZ: Unary, WIDE => {Clz} [R(0), R(1)];
    RBIT: Unary, WIDE => {Rbit} [R(0), R(1)];
    REV: Unary, WIDE => {Rev} [R(0), R(1)];

    CMP_SET_RR: CmpSet, WIDE, PREDICATES => {Cmp} [R(1), R(2)], {Cset} [W(0), OwnCond];
    CMP_SET_RI: CmpSetRi, WIDE, PREDICATES => {Cmp} [R(1), Imm], {Cset} [W(0), OwnCond];
    CMP_RR: Cmp, WIDE => {Cmp} [R(0), R(1)];
    CMP_RI: Use, WIDE => {Cmp} [R(0), Imm];
    CMN_RI: Use, WIDE => {Cmn} [R(0), Imm];
    TEST: Use, NARROW => {Tst} [W(0), OwnMask];
    CSEL: Binary, ONLY_64, CONDITIONS => {Csel} [R(0), R(1), R(2), OwnCond];

    LEA: Def, ONLY_64 => {Add} [R(0), Base, Disp];
    LABEL_ADDRESS: Def, ONLY_64 => {Adr} [R(0), Label];
    LOAD: Def, EVERY => {Ldr(op.width())} [R(0), Mem];
    LOAD_SEXT: Def, BELOW_64 => {Ldrs(op.width())} @W64 [R(0), Mem];
    LOAD_SYMBOL: Def, ONLY_64 => {Adrp} [R(0), SlotPage], {Ldr(W64)} [R(0), Slot(0)];
    LOAD_GUARD: Def, ONLY_64
        => {Adrp} [R(0), SlotPage], {Ldr(W64)} [R(0), Slot(0)], {Ldr(W64)} [R(0), At(0)];
    STORE: Use, EVERY => {Str(op.width())} [R(0), Mem];
    STORE_ZERO: Bare, EVERY => {Str(op.width())} [Zr, Mem];
    PUSH: Push, ONLY_64 => {Str(W64)} [R(0), Pushed];
    POP: Pop, ONLY_64 => {Ldr(W64)} [R(0), Popped];
    PUSH_PAIR: PushPair, ONLY_64 => {Stp} [R(0), R(1), Pushed];
    POP_PAIR: PopPair, ONLY_64 => {Ldp} [R(0), R(1), Popped];
    PROBE: Bare, ONLY_64 => {Ldr(W64)} [Zr, Mem];

    ARG_VAL: Def, ONLY_64 => ;
    ARG_VAL_VEC: DefVec, ONLY_64 => ;
    RET_VAL: Use, ONLY_64 => ;
    RET_VAL_VEC: UseVec, ONLY_64 => ;
    BR_COND: BrCond, NARROW => ;
    BR_ZERO: BrCond, WIDE, ZERO_TESTS => {pick(op, [Cbz, Cbnz])} [R(0), Label];
    BR_BIT: BrCond, WIDE, ZERO_TESTS => {pick(op, [Tbz, Tbnz])} [R(0), Imm, Label];
    JCC: Jcc, ONLY_64, CONDITIONS => {BCond(Cond::from_code(op.variant()))} [Label];
    JMP: Jmp, ONLY_64 => {B} [Label];
    JMP_THROUGH: Jmp, ONLY_64 => {Br} [Through];
    CALL: Call, ONLY_64 => {Bl} [Symbol];
    CALL_THROUGH: Call, ONLY_64 => {Blr} [Through];
    TAIL_CALL: Ret, ONLY_64 => {B} [Symbol];
    TAIL_CALL_THROUGH: Ret, ONLY_64 => {Br} [Through];
    RET: Ret, ONLY_64 => {Ret} [];
    TRAP: Trap, ONLY_64 => {Udf} [Lit(0)];
    LANDING: Bare, ONLY_64 => {Bti} [Arrival];
    PAD: Bare, ONLY_64 => {Nop} [];

    MOVE_VEC: UnaryVec, ONLY_64 => {Fmov} [F(0), F(1)];
    LOAD_VEC: DefVec, WIDE => {Ldr(op.width())} [F(0), Mem];
    STORE_VEC: UseVec, WIDE => {Str(op.width())} [F(0), Mem];
    ALU_VEC: BinaryVec, WIDE, &[("add", 0), ("sub", 1), ("mul", 2), ("div", 3)]
        => {pick(op, [Fadd, Fsub, Fmul, Fdiv])} [F(0), F(1), F(2)];
    UNARY_VEC: UnaryVec, WIDE, &[("neg", 0), ("abs", 1), ("sqrt", 2)]
        => {pick(op, [Fneg, Fabs, Fsqrt])} [F(0), F(1)];
    ROUND: UnaryVec, WIDE => {Frintx} [F(0), F(1)];
    FMA: TernaryVec, WIDE => {Fmadd} [F(0), F(1), F(2), F(3)];
    CSEL_VEC: BinaryVec, ONLY_64, CONDITIONS => {Fcsel} [F(0), F(1), F(2), OwnCond];
    CONVERT_VEC: UnaryVec, WIDE => {Fcvt} [OtherF(0), F(1)];
    SIGNED_TO_VEC: ConvertToVec, WIDE, FLOATS => {Scvtf} [VariantF(0), R(1)];
    UNSIGNED_TO_VEC: ConvertToVec, WIDE, FLOATS => {Ucvtf} [VariantF(0), R(1)];
    SIGNED_FROM_VEC: ConvertFromVec, WIDE, FLOATS => {Fcvtzs} [R(0), VariantF(1)];
    UNSIGNED_FROM_VEC: ConvertFromVec, WIDE, FLOATS => {Fcvtzu} [R(0), VariantF(1)];
    BITS_TO_VEC: ConvertToVec, WIDE => {Fmov} [F(0), R(1)];
    BITS_FROM_VEC: ConvertFromVec, WIDE => {Fmov} [R(0), F(1)];
    CMP_VEC: CmpVec, WIDE => {Fcmp} [F(0), F(1)];
    CMP_SET_VEC: CmpSetVec, WIDE, FLOAT_PREDICATES => {Fcmp} [F(1), F(2)], {Cset} [W(0), OwnCond];
    CMP_SET_VEC_ONE: CmpSetVecBoth, WIDE => {Fcmp} [F(2), F(3)],
        {Cset} [W(0), If(Cond::Mi)], {Cset} [W(1), If(Cond::Gt)], {Orr} [W(0), W(0), W(1)];
    CMP_SET_VEC_UEQ: CmpSetVecBoth, WIDE => {Fcmp} [F(2), F(3)],
        {Cset} [W(0), If(Cond::Eq)], {Cset} [W(1), If(Cond::Vs)], {Orr} [W(0), W(0), W(1)];
    CMP_SET_VEC_FALSE: CmpSetVecKnown, WIDE => {Fcmp} [F(1), F(2)], {Movz} [W(0), Lit(0)];
    CMP_SET_VEC_TRUE: CmpSetVecKnown, WIDE => {Fcmp} [F(1), F(2)], {Movz} [W(0), Lit(1)];
    READ_FPCR: Def, ONLY_64 => {Mrs} [R(0), Fpcr];
    WRITE_FPCR: Use, ONLY_64 => {Msr} [Fpcr, R(0)];
    READ_FPSR: Def, ONLY_64 => {Mrs} [R(0), Fpsr];
    WRITE_FPSR: Use, ONLY_64 => {Msr} [Fpsr, R(0)];
}
