//! The opcodes that target-independent passes write.
//!
//! Their registers come in one order on every target: the result, and then the sources.

use super::{Opcode, RegClass};

/// How a register of one class is moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClassMoves {
    /// To another register.
    pub copy: Opcode,
    /// To the frame.
    pub spill: Opcode,
    /// From the frame.
    pub reload: Opcode,
    /// The size and alignment of its place in the frame.
    pub bytes: u32,
}

/// Pushing and popping two registers at once. The first lies at the lower address.
/// On a target with pairs, a single push also moves the stack pointer by 16 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    /// Pushes them.
    pub push: Opcode,
    /// Pops them.
    pub pop: Opcode,
}

/// How the stack is touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Probe {
    /// Reads its address, and changes no register and no memory.
    pub touch: Opcode,
    /// The size of the smallest guard: no two touches lie further apart.
    pub interval: u32,
}

/// What prologues, epilogues, spills and reloads are made of.
#[derive(Debug, Clone, Copy)]
pub struct FrameInsts {
    /// Comes before each opcode in printed machine IR.
    pub prefix: &'static str,
    /// The moves of each [`RegClass`], up to the last that is ever spilled.
    pub classes: &'static [ClassMoves],
    /// Saves an integer register.
    pub push: Opcode,
    /// Restores it.
    pub pop: Opcode,
    /// The same for two, if the target can.
    pub pair: Option<Pair>,
    /// Adds one of [`Self::steps`] to a register.
    pub add: Opcode,
    /// Subtracts one of [`Self::steps`] from a register.
    pub sub: Opcode,
    /// Subtracts a register from another, which may be the stack pointer.
    pub grow: Opcode,
    /// Masks a register with a negated power of two.
    pub align: Opcode,
    /// Loads an unsigned constant of 32 bits.
    pub imm: Opcode,
    /// Computes an address. The result may be the stack pointer.
    pub lea: Opcode,
    /// Adds an index register to a base register, for addresses that need both folded into one.
    pub sum: Opcode,
    /// Returns.
    pub ret: Opcode,
    /// Writes whether two registers differ.
    pub differ: Opcode,
    /// Writes whether one register is above another, as unsigned numbers.
    pub above: Opcode,
    /// Calls a symbol.
    pub call: Opcode,
    /// Touches the stack, if the target can.
    pub probe: Option<Probe>,
    /// Accepts an indirect branch: a call if its immediate is 0, and a jump if it is 1.
    pub landing: Option<Opcode>,
    /// The shortest instruction that does nothing.
    pub pad: Option<Opcode>,
    /// The bits in the constant of `add` and `sub`, which may also be shifted left by as many.
    /// `None` if they take any size.
    pub step_bits: Option<u32>,
    /// Whether an opcode can address a register plus this displacement. `None` if all can.
    pub reaches: Option<fn(Opcode, i32) -> bool>,
}

impl FrameInsts {
    /// The constants of the `add`s or `sub`s that together move by `bytes`, largest first.
    pub fn steps(&self, bytes: u32) -> Vec<u32> {
        let Some(bits) = self.step_bits else { return vec![bytes] };
        let low_mask = (1 << bits) - 1;
        let (largest, high, low) = (low_mask << bits, bytes & !low_mask, bytes & low_mask);
        let mut steps = vec![largest; (high / largest) as usize];
        steps.extend([high % largest, low].into_iter().filter(|&step| step != 0));
        if steps.is_empty() {
            steps.push(0);
        }
        steps
    }

    /// The moves of `class`, or `None` if it is never spilled.
    pub fn moves(&self, class: RegClass) -> Option<ClassMoves> {
        self.classes.get(class as usize).copied()
    }
}

/// What calls, returns and jumps are made of. Arrays are indexed by [`RegClass`].
#[derive(Debug, Clone, Copy)]
pub struct ControlInsts {
    /// Defines an argument in its register, and encodes to nothing.
    pub arg_val: [Opcode; 2],
    /// Holds the first or a later result in its register, and encodes to nothing.
    pub ret_val: [[Opcode; 2]; 2],
    /// Branches if a register is not zero. Layout writes it as `test` and `jump_nonzero`.
    pub br_cond: Opcode,
    /// Sets the flags from a register.
    pub test: Opcode,
    /// Branches if the test found a set bit. Its other variants are the other condition codes.
    pub jump_nonzero: Opcode,
    /// Jumps to a label.
    pub jump: Opcode,
    /// Jumps to a label whose address is in a register.
    pub jump_through: Opcode,
    /// Calls the address in a register.
    pub call_through: Opcode,
    /// Jumps to a symbol.
    pub tail_call: Opcode,
    /// Jumps to a function whose address is in a register.
    pub tail_call_through: Opcode,
    /// Raises an illegal-instruction fault.
    pub trap: Opcode,
    /// Computes a label's address.
    pub label_address: Opcode,
    /// Loads a symbol's address.
    pub symbol_address: Opcode,
    /// Loads the stack protector's secret.
    pub guard: Opcode,
    /// Loads, at any width of the class.
    pub load: [Opcode; 2],
    /// Stores, at any width of the class.
    pub store: [Opcode; 2],
    /// Copies bits into the class from the other one.
    pub bitcast: [Opcode; 2],
}
