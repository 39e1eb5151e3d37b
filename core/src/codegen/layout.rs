//! Block layout: jumps go straight to where they end up, and those to the next block are dropped.

use super::MachineCode;
use crate::target::{Flow, Inst, Opcode, Target};

pub fn run(code: &mut MachineCode, target: &Target) {
    let control = &target.control;
    let destinations = destinations(code, control.jump);
    let mut wanted = vec![false; destinations.len()];
    for inst in &mut code.insts {
        if let Some(label) = inst.named_label().filter(|_| inst.opcode != Opcode::LABEL) {
            let label = destinations[label];
            *inst = inst.label(label);
            wanted[label as usize] = true;
        }
    }

    let mut laid_out = Vec::with_capacity(code.insts.len() + 16);
    let mut reachable = true;
    for &inst in &code.insts {
        match inst.named_label() {
            Some(label) if inst.opcode == Opcode::LABEL => {
                if wanted[label] {
                    fall_into(&mut laid_out, label, target);
                    laid_out.push(inst);
                    reachable = true;
                }
            }
            _ if inst.opcode == Opcode::UNWIND => laid_out.push(inst),
            _ if !reachable => {}
            Some(label) if inst.opcode.family == control.br_cond.family => {
                laid_out.push(Inst::new(control.test.at(inst.opcode.width()), &inst.regs));
                laid_out.push(control.jump_nonzero.label(label as u32));
            }
            _ => {
                laid_out.push(inst);
                let flow = target.family(inst.opcode).flow;
                reachable = !matches!(flow, Flow::Jump | Flow::Leave | Flow::Trap);
            }
        }
    }
    code.insts = laid_out;
}

/// For each label, the one that it leads to through blocks that hold only a jump.
fn destinations(code: &MachineCode, jump: Opcode) -> Vec<u32> {
    let mut leads_to: Vec<_> = (0..code.labels).collect();
    let end_of = |leads_to: &mut [u32], mut label: usize| {
        while leads_to[label] as usize != label {
            leads_to[label] = leads_to[leads_to[label] as usize];
            label = leads_to[label] as usize;
        }
        label as u32
    };
    for pair in code
        .insts
        .windows(2)
        .filter(|pair| pair[0].opcode == Opcode::LABEL && pair[1].opcode == jump)
    {
        // A cycle of such blocks ends at the one that closes it, which then jumps to itself.
        leads_to[pair[0].mem.disp as usize] = end_of(&mut leads_to, pair[1].mem.disp as usize);
    }
    (0..leads_to.len()).map(|label| end_of(&mut leads_to, label)).collect()
}

/// Lets the code so far run on into `label`, if it ends by jumping or branching there.
fn fall_into(insts: &mut Vec<Inst>, label: usize, target: &Target) {
    match insts[..] {
        [.., last] if last.opcode != target.control.jump => return,
        [.., last] if last.named_label() == Some(label) => {}
        [.., ref mut branch, last]
            if branch.named_label() == Some(label)
                && target.family(branch.opcode).flow == Flow::Branch =>
        {
            (branch.opcode, branch.mem) = (branch.opcode.inverted(), last.mem);
        }
        _ => return,
    }
    insts.pop();
}
