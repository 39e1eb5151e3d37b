//! The opcode table of x86-64.

use super::Arg::{self, *};
use super::Mnemonic::{self, *};
use super::registers::{RAX, RCX, RDX};
use super::{Cond, Form};
use crate::target::Width::{self, *};
pub(super) use crate::target::table::{ADD, AND, OR, SUB, XOR};
use crate::target::table::{
    ALU, BELOW_64, EVERY, FLOATS, ONLY_32, ONLY_64, SIGNS, Variants, WIDE, float_width, pick,
};
use crate::target::{Family, Opcode, Takes};

const SHIFTS: Variants = &[("shl", 0), ("shr", 1), ("sar", 2), ("rol", 3), ("ror", 4)];
const ARITHMETIC: Variants = &[("add", 0), ("sub", 1), ("mul", 2), ("div", 3)];

const fn code(name: &'static str, cond: Cond) -> (&'static str, u8) {
    (name, cond as u8)
}

/// The ten integer predicates, in the IR's order, and then the two tests of a float's order.
#[rustfmt::skip]
pub(super) const CONDITIONS: Variants = &[
    code("eq", Cond::E), code("ne", Cond::Ne),
    code("slt", Cond::L), code("sle", Cond::Le), code("sgt", Cond::G), code("sge", Cond::Ge),
    code("ult", Cond::B), code("ule", Cond::Be), code("ugt", Cond::A), code("uge", Cond::Ae),
    code("uno", Cond::P), code("ord", Cond::Np),
];
const PREDICATES: Variants = CONDITIONS.split_at(10).0;

#[rustfmt::skip]
const FLOAT_PREDICATES: Variants = &[
    code("ogt", Cond::A), code("oge", Cond::Ae), code("one", Cond::Ne), code("ord", Cond::Np),
    code("uno", Cond::P), code("ueq", Cond::E), code("ult", Cond::B), code("ule", Cond::Be),
];
const SWAPPED_PREDICATES: Variants =
    &[code("olt", Cond::A), code("ole", Cond::Ae), code("ugt", Cond::B), code("uge", Cond::Be)];

const ABOVE_8: &[Width] = &[W16, W32, W64];

fn alu(opcode: Opcode) -> Mnemonic {
    pick(opcode, [Add, Sub, And, Or, Xor])
}

fn shift(opcode: Opcode) -> Mnemonic {
    pick(opcode, [Shl, Shr, Sar, Rol, Ror])
}

fn arithmetic(opcode: Opcode) -> Mnemonic {
    pick(opcode, [Adds, Subs, Muls, Divs])
}

fn cond(opcode: Opcode) -> Cond {
    Cond::from_code(opcode.variant())
}

/// Every write to 32 bits of a register clears the rest.
fn zero_extend(opcode: Opcode) -> Mnemonic {
    if opcode.width() < W32 { Movzx(opcode.width()) } else { Mov }
}

opcode_table! { |op|
    LOAD_IMM: LoadImm, WIDE => {Mov} [Imm, R(0)];
    LOAD_IMM64: LoadImm, ONLY_64 => {Movabs} [Imm, R(0)];
    ZERO: LoadImm, ONLY_32 => {Xor} [R(0), R(0)];
    MOVE: Move, ONLY_64 => {Mov} [R(1), R(0)];
    ZEXT: Convert, BELOW_64 => {zero_extend(op)} @W32 [Own(1), R(0)];
    SEXT: Convert, BELOW_64 => {Movsx(op.width())} @W64 [Own(1), R(0)];

    ALU_RR: AluRr, EVERY, ALU => {alu(op)} [R(2), R(0)];
    ALU_RI: AluRi, EVERY, ALU => {alu(op)} [Imm, R(0)];
    ALU_RM: AluRm, EVERY, ALU => {alu(op)} [Mem, R(0)];
    ALU_MR: Store, EVERY, ALU => {alu(op)} [R(0), Mem];
    ALU_MI: Bare, EVERY, ALU => {alu(op)} [Imm, Mem];
    MUL_RR: AluRr, ABOVE_8 => {Imul} [R(2), R(0)];
    MUL_RM: AluRm, ABOVE_8 => {Imul} [Mem, R(0)];
    MUL_RI: Convert, WIDE => {Imul} [Imm, R(1), R(0)];
    MUL_HIGH: MulHigh, ONLY_64, SIGNS => {pick(op, [Mul, Imul])} [R(3)];
    NEG: UnaryR, EVERY => {Neg} [R(0)];
    NOT: UnaryR, EVERY => {Not} [R(0)];
    BSWAP: UnaryR, WIDE => {Bswap} [R(0)];
    SHIFT_RI: ShiftRi, EVERY, SHIFTS => {shift(op)} [Imm, R(0)];
    SHIFT_CL: ShiftCl, EVERY, SHIFTS => {shift(op)} [Named(RCX, W8), R(0)];
    SHIFT_RR: ShiftRr, WIDE, SHIFTS.split_at(3).0 => {pick(op, [Shlx, Shrx, Sarx])} [R(2), R(1), R(0)];
    COUNT: Convert, WIDE, &[("leading", 0), ("trailing", 1), ("ones", 2)]
        => {pick(op, [Lzcnt, Tzcnt, Popcnt])} [R(1), R(0)];
    // The position of a set bit, or the constant if there is none.
    SCAN: Convert, WIDE, &[("highest", 0), ("lowest", 1)]
        => {pick(op, [Bsr, Bsf])} [R(1), R(0)], {J(Cond::Ne)} [Over], {Mov} @W32 [Imm, R(0)];

    UDIV: DivQuo, ABOVE_8 => {Xor} @W32 [Named(RDX, W32), Named(RDX, W32)], {Div} [R(3)];
    UREM: DivRem, ABOVE_8 => {Xor} @W32 [Named(RDX, W32), Named(RDX, W32)], {Div} [R(3)];
    SDIV: DivQuo, EVERY => {Cwd} [], {Idiv} [R(3)];
    SREM: DivRem, ABOVE_8 => {Cwd} [], {Idiv} [R(3)];
    // A byte's dividend is all of ax, and its remainder arrives in ah.
    UDIV8: DivQuo, &[W8] => {Movzx(W8)} @W32 [Named(RAX, W8), Named(RAX, W32)], {Div} [R(3)];
    UREM8: DivRem, &[W8] => {Movzx(W8)} @W32 [Named(RAX, W8), Named(RAX, W32)], {Div} [R(3)],
        {Movzx(W8)} @W32 [High(RAX), Named(RDX, W32)];
    SREM8: DivRem, &[W8] => {Cwd} [], {Idiv} [R(3)], {Movzx(W8)} @W32 [High(RAX), Named(RDX, W32)];

    CMP_SET_RR: CmpSet, EVERY, PREDICATES => {Cmp} [R(2), R(1)], {Set(cond(op))} @W8 [R(0)];
    CMP_SET_RI: CmpSetRi, EVERY, PREDICATES => {Cmp} [Imm, R(1)], {Set(cond(op))} @W8 [R(0)];
    CMP_RR: Cmp, EVERY => {Cmp} [R(1), R(0)];
    CMP_RI: Test, EVERY => {Cmp} [Imm, R(0)];
    CMP_RM: Test, EVERY => {Cmp} [Mem, R(0)];
    CMP_MI: Bare, EVERY => {Cmp} [Imm, Mem];
    TEST: Test, EVERY => {Test} [R(0), R(0)];
    TEST_RI: Test, EVERY => {Test} [Imm, R(0)];
    CMOV: Cmov, WIDE, CONDITIONS => {Cmov(cond(op))} [R(2), R(0)];

    LEA: Lea, WIDE => {Lea} [Mem, R(0)];
    LEA_LABEL: Lea, ONLY_64 => {Lea} [LabelAddress, R(0)];
    LOAD: Load, EVERY => {zero_extend(op)} [Mem, Whole(0)];
    LOAD_SEXT: Load, BELOW_64 => {Movsx(op.width())} @W64 [Mem, R(0)];
    LOAD_SYMBOL: Load, ONLY_64 => {Mov} [Slot, R(0)];
    LOAD_GUARD: Load, ONLY_64 => {Mov} [Guard, R(0)];
    STORE: Store, EVERY => {Mov} [R(0), Mem];
    STORE_IMM: Bare, EVERY => {Mov} [Imm, Mem];
    PUSH: Push, ONLY_64 => {Push} [R(0)];
    POP: Pop, ONLY_64 => {Pop} [R(0)];
    PROBE: Bare, ONLY_64 => {Cmp} [Lit(0), Mem];

    ARG_VAL: ArgVal, ONLY_64 => ;
    ARG_VAL_VEC: ArgValVec, ONLY_64 => ;
    RET_VAL: RetVal, ONLY_64 => ;
    RET_VAL2: RetVal2, ONLY_64 => ;
    RET_VAL_VEC: RetValVec, ONLY_64 => ;
    RET_VAL2_VEC: RetVal2Vec, ONLY_64 => ;
    BR_COND: BrCond, EVERY => ;
    JCC: Jcc, ONLY_64, CONDITIONS => {J(cond(op))} [Label];
    JMP: Jmp, ONLY_64 => {Jmp} [Label];
    JMP_THROUGH: Jmp, ONLY_64 => {Jmp} [Through];
    CALL: Call, ONLY_64 => {Call} [Symbol];
    CALL_THROUGH: Call, ONLY_64 => {Call} [Through];
    TAIL_CALL: Ret, ONLY_64 => {Jmp} [Symbol];
    TAIL_CALL_THROUGH: Ret, ONLY_64 => {Jmp} [Through];
    RET: Ret, ONLY_64 => {Ret} [];
    TRAP: Trap, ONLY_64 => {Ud2} [];
    LANDING: Bare, ONLY_64 => {Endbr64} [];
    PAD: Bare, ONLY_64 => {Nop} [];

    MOVE_VEC: MoveVec, ONLY_64 => {Movaps} [Xmm(1), Xmm(0)];
    ZERO_VEC: LoadVec, ONLY_64 => {Xorps} [Xmm(0), Xmm(0)];
    LOAD_VEC: LoadVec, WIDE => {Movs} [Mem, Xmm(0)];
    STORE_VEC: StoreVec, WIDE => {Movs} [Xmm(0), Mem];
    RELOAD_VEC: LoadVec, ONLY_64 => {Movaps} [Mem, Xmm(0)];
    SPILL_VEC: StoreVec, ONLY_64 => {Movaps} [Xmm(0), Mem];
    ALU_VEC: AluVec, WIDE, ARITHMETIC => {arithmetic(op)} [Xmm(2), Xmm(0)];
    ALU_VEC_RM: UnaryVec, WIDE, ARITHMETIC => {arithmetic(op)} [Mem, Xmm(0)];
    AND_VEC: AluVec, ONLY_64 => {Andps} [Xmm(2), Xmm(0)];
    XOR_VEC: AluVec, ONLY_64 => {Xorps} [Xmm(2), Xmm(0)];
    SQRT: UnaryVec, WIDE => {Sqrts} [Xmm(0), Xmm(0)];
    FMA: Fma, WIDE => {Vfmadd231s} [Xmm(3), Xmm(2), Xmm(0)];
    CMOV_VEC: AluVec, ONLY_64, CONDITIONS => {J(cond(op.inverted()))} [Over], {Movaps} [Xmm(2), Xmm(0)];
    CONVERT_VEC: ConvertVec, WIDE => {Cvts2s} [Xmm(1), Xmm(0)];
    // Clearing the destination spares the conversion from waiting for its last writer.
    INT_TO_VEC: ConvertToVec, WIDE, FLOATS
        => {Xorps} [Xmm(0), Xmm(0)], {Cvtsi2s(float_width(op))} [R(1), Xmm(0)];
    TRUNCATE: ConvertFromVec, WIDE, FLOATS => {Cvtts2si(float_width(op))} [Xmm(1), R(0)];
    ROUND: ConvertFromVec, ONLY_64, FLOATS => {Cvts2si(float_width(op))} [Xmm(1), R(0)];
    BITS_TO_VEC: ConvertToVec, WIDE => {Movd} [R(1), Xmm(0)];
    BITS_FROM_VEC: ConvertFromVec, WIDE => {Movd} [Xmm(1), R(0)];
    CMP_VEC: CmpVec, WIDE => {Ucomis} [Xmm(1), Xmm(0)];
    CMP_SET_VEC: CmpSetVec, WIDE, FLOAT_PREDICATES
        => {Ucomis} [Xmm(2), Xmm(1)], {Set(cond(op))} @W8 [R(0)];
    CMP_SET_VEC_SWAPPED: CmpSetVec, WIDE, SWAPPED_PREDICATES
        => {Ucomis} [Xmm(1), Xmm(2)], {Set(cond(op))} @W8 [R(0)];
    CMP_SET_VEC_BOTH: CmpSetVecBoth, WIDE, &[("oeq", 0), ("une", 1)]
        => {Ucomis} [Xmm(3), Xmm(2)], {pick(op, [Set(Cond::E), Set(Cond::Ne)])} @W8 [R(0)],
        {pick(op, [Set(Cond::Np), Set(Cond::P)])} @W8 [R(1)], {pick(op, [And, Or])} @W8 [R(1), R(0)];
    CMP_SET_VEC_FALSE: CmpSetVecKnown, WIDE => {Ucomis} [Xmm(2), Xmm(1)], {Mov} @W32 [Lit(0), R(0)];
    CMP_SET_VEC_TRUE: CmpSetVecKnown, WIDE => {Ucomis} [Xmm(2), Xmm(1)], {Mov} @W32 [Lit(1), R(0)];
    LOAD_MXCSR: Bare, ONLY_32 => {Ldmxcsr} [Mem];
    STORE_MXCSR: Bare, ONLY_32 => {Stmxcsr} [Mem];
}
