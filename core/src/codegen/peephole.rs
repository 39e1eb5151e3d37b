//! Removes a test whose answer the flags already hold.

use crate::target::{Flow, Inst, RegClass, Target, Width};

/// How many moves may lie between a comparison and the test of its result.
const MAX_MOVES: usize = 8;

pub fn run(insts: &mut Vec<Inst>, target: &Target) {
    let control = &target.control;
    let (test, nonzero) = (control.test.at(Width::W8), control.jump_nonzero);
    let mut kept = 0;
    for at in 0..insts.len() {
        let mut inst = insts[at];
        if (inst.opcode == nonzero || inst.opcode == nonzero.inverted())
            && let [before @ .., tested] = &insts[..kept]
            && tested.opcode == test
            && let Some(code) = condition_behind(before, tested.regs[0], target)
        {
            inst.opcode = nonzero.with(code ^ u8::from(inst.opcode != nonzero));
            kept -= 1;
        }
        insts[kept] = inst;
        kept += 1;
    }
    insts.truncate(kept);
}

/// The condition code that holds exactly when `register` is not zero, at the end of `before`.
fn condition_behind(before: &[Inst], register: u8, target: &Target) -> Option<u8> {
    for inst in before.iter().rev().take(MAX_MOVES + 1) {
        let names_it = inst.regs[0] == register;
        if target.family(inst.opcode).flow == Flow::Compare {
            return names_it.then(|| inst.opcode.variant());
        }
        let harmless = |class| {
            target.frame.moves(class).is_some_and(|moves| {
                let writes = inst.opcode == moves.copy || inst.opcode == moves.reload;
                inst.opcode == moves.spill || writes && !(names_it && class == RegClass::Int)
            })
        };
        if !RegClass::ALL.into_iter().any(harmless) {
            break;
        }
    }
    None
}
