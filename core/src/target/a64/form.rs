//! The operands of AArch64's opcodes.

use crate::target::table::{DEF, DEF_VEC, USE, USE_VEC};
use crate::target::{Flow, OperandDesc};

forms! {
    /// An integer from a constant, an address, memory, the caller or a control register.
    Def [DEF];
    /// An integer that is stored, tested or returned.
    Use [USE];
    /// A result from one source.
    Unary [DEF, USE];
    /// A constant inserted in place.
    Insert [DEF.reusing(1), USE];
    /// A result from two sources.
    Binary [DEF, USE, USE];
    /// A result from three sources.
    Ternary [DEF, USE, USE, USE];
    /// Flags from two registers.
    Cmp [USE, USE];
    /// A comparison of two registers, and its answer.
    CmpSet [DEF, USE, USE] Compare;
    /// A comparison with a constant, and its answer.
    CmpSetRi [DEF, USE] Compare;
    /// A push.
    Push [USE] Stack;
    /// A push of two.
    PushPair [USE, USE] Stack;
    /// A pop.
    Pop [DEF] Stack;
    /// A pop of two.
    PopPair [DEF, DEF] Stack;
    /// A branch on a register.
    BrCond [USE] Branch;
    /// A branch on the flags.
    Jcc [] Branch;
    /// A jump.
    Jmp [] Jump;
    /// A call. The convention gives its operands and clobbers.
    Call [] Call;
    /// A return or a tail call.
    Ret [] Leave;
    /// A deliberate fault.
    Trap [] Trap;
    /// No register, other than those of an address.
    Bare [];
    /// A float from memory or from the caller.
    DefVec [DEF_VEC];
    /// A float that is stored or returned.
    UseVec [USE_VEC];
    /// A float from one float.
    UnaryVec [DEF_VEC, USE_VEC];
    /// A float from two.
    BinaryVec [DEF_VEC, USE_VEC, USE_VEC];
    /// A float from three.
    TernaryVec [DEF_VEC, USE_VEC, USE_VEC, USE_VEC];
    /// A float from an integer register.
    ConvertToVec [DEF_VEC, USE];
    /// An integer from a float register.
    ConvertFromVec [DEF, USE_VEC];
    /// Flags from two floats.
    CmpVec [USE_VEC, USE_VEC];
    /// A comparison of floats that one condition code answers.
    CmpSetVec [DEF, USE_VEC, USE_VEC] Compare;
    /// One that takes two, and a second register to combine them in.
    CmpSetVecBoth [DEF, DEF, USE_VEC, USE_VEC];
    /// One whose answer is a constant, made only for its invalid flag.
    CmpSetVecKnown [DEF, USE_VEC, USE_VEC];
}
