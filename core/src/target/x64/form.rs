//! The operands of x86-64's opcodes.

use super::registers::{RAX, RCX, RDX};
use crate::target::table::{DEF, DEF_VEC, EARLY, USE, USE_VEC};
use crate::target::{Flow, OperandDesc};

forms! {
    /// A constant.
    LoadImm [DEF];
    /// Arithmetic in place, with a register.
    AluRr [DEF.reusing(1), USE, USE];
    /// Arithmetic in place, with a constant.
    AluRi [DEF.reusing(1), USE];
    /// Arithmetic in place, with nothing else.
    UnaryR [DEF.reusing(1), USE];
    /// A shift in place, by a constant.
    ShiftRi [DEF.reusing(1), USE];
    /// A shift in place, by `cl`.
    ShiftCl [DEF.reusing(1), USE, USE.fixed(RCX)];
    /// A comparison of two registers, and a byte that holds its answer.
    CmpSet [DEF, USE, USE] Compare;
    /// A result from one source, which is left alone.
    Convert [DEF, USE];
    /// A quotient. `rdx` takes the dividend's upper half before the divisor is read.
    DivQuo [DEF.fixed(RAX), EARLY.fixed(RDX), USE.fixed(RAX), USE] Divide;
    /// A remainder, likewise.
    DivRem [EARLY.fixed(RDX), DEF.fixed(RAX), USE.fixed(RAX), USE] Divide;
    /// An address.
    Lea [DEF];
    /// A load.
    Load [DEF];
    /// A store, or arithmetic on memory with a register.
    Store [USE];
    /// The first integer result.
    RetVal [USE.fixed(RAX)];
    /// The second integer result.
    RetVal2 [USE.fixed(RDX)];
    /// An integer argument. The convention fixes its register.
    ArgVal [DEF];
    /// A branch on a register, until layout.
    BrCond [USE] Branch;
    /// Flags from one register, perhaps with a constant or memory.
    Test [USE];
    /// A branch on the flags.
    Jcc [] Branch;
    /// A jump.
    Jmp [] Jump;
    /// A call. The convention gives its operands and clobbers.
    Call [] Call;
    /// A copy.
    Move [DEF, USE];
    /// A push.
    Push [USE] Stack;
    /// A pop.
    Pop [DEF] Stack;
    /// A return or a tail call.
    Ret [] Leave;
    /// A copy of a vector register.
    MoveVec [DEF_VEC, USE_VEC];
    /// A float from memory or from nothing.
    LoadVec [DEF_VEC];
    /// A store of a float.
    StoreVec [USE_VEC];
    /// Float arithmetic in place, with a register.
    AluVec [DEF_VEC.reusing(1), USE_VEC, USE_VEC];
    /// The first float result.
    RetValVec [USE_VEC.fixed(0)];
    /// The second float result.
    RetVal2Vec [USE_VEC.fixed(1)];
    /// A float argument.
    ArgValVec [DEF_VEC];
    /// A float in the other precision.
    ConvertVec [DEF_VEC, USE_VEC];
    /// A float from an integer register.
    ConvertToVec [DEF_VEC, USE];
    /// An integer from a vector register.
    ConvertFromVec [DEF, USE_VEC];
    /// A comparison of floats that one condition code answers.
    CmpSetVec [DEF, USE_VEC, USE_VEC] Compare;
    /// One that takes two, and a second byte to combine them in.
    CmpSetVecBoth [DEF, DEF, USE_VEC, USE_VEC];

    /// One whose answer is a constant, made only for its invalid flag.
    CmpSetVecKnown [DEF, USE_VEC, USE_VEC];
    /// A comparison with a constant, and a byte that holds its answer.
    CmpSetRi [DEF, USE] Compare;
    /// Flags from two registers.
    Cmp [USE, USE];
    /// Flags from two floats.
    CmpVec [USE_VEC, USE_VEC];
    /// Arithmetic in place, with memory.
    AluRm [DEF.reusing(1), USE];
    /// A conditional move, after a comparison.
    Cmov [DEF.reusing(1), USE, USE];
    /// A shift that leaves its sources alone.
    ShiftRr [DEF, USE, USE];
    /// The upper half of a product.
    MulHigh [DEF.fixed(RDX), DEF.fixed(RAX), USE.fixed(RAX), USE];
    /// Float arithmetic in place, alone or with memory.
    UnaryVec [DEF_VEC.reusing(1), USE_VEC];
    /// A product added to the first source.
    Fma [DEF_VEC.reusing(1), USE_VEC, USE_VEC, USE_VEC];
    /// No register, other than those of an address.
    Bare [];
    /// A deliberate fault.
    Trap [] Trap;
}
