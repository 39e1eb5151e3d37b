//! `steps` and `reaches`, against the encoder.

use dissent_core::target::{FrameInsts, Inst, Mem, Takes, Target};

/// A broken invariant, and its particulars.
pub type Fault = (&'static str, String);

/// The type of [`FrameInsts::steps`].
pub type Steps = fn(&FrameInsts, u32) -> Vec<u32>;

fn encodes(target: &Target, inst: Inst, bytes: &mut Vec<u8>) -> bool {
    bytes.clear();
    (target.write)(&inst, bytes, &mut Vec::new()).is_ok()
}

/// What is wrong with the steps that `rule` splits `size` into.
pub fn check_steps(target: &Target, rule: Steps, size: u32) -> Option<Fault> {
    let (frame, sp) = (&target.frame, target.registers.sp);
    let (steps, mut bytes) = (rule(frame, size), Vec::with_capacity(16));
    let refused = |&step: &u32| {
        [frame.add, frame.sub]
            .iter()
            .any(|&op| !encodes(target, Inst::new(op, &[sp, sp]).imm(step.into()), &mut bytes))
    };
    let most = match frame.step_bits {
        None => 1,
        Some(_) => (size & !0xfff).div_ceil(0xff_f000) as usize + 1,
    };
    let problem = match () {
        () if steps.iter().map(|&step| u64::from(step)).sum::<u64>() != u64::from(size) => {
            "do not add up"
        }
        () if size != 0 && steps.contains(&0) => "include an empty one",
        () if steps.len() > most => "are too many",
        () if !steps.is_sorted_by(|a, b| a >= b) => "do not go from large to small",
        () if steps.iter().any(refused) => "cannot all be encoded",
        () => return None,
    };
    Some(("wrong steps", format!("the steps of {size:#x}, {steps:#x?}, {problem}")))
}

/// Where `reaches` and the encoder disagree about `disp`.
pub fn check_reaches(target: &Target, disp: i32) -> Option<Fault> {
    let (reaches, mut bytes) = (target.frame.reaches?, Vec::with_capacity(16));
    let mut addressing =
        target.opcodes().filter(|&opcode| target.family(opcode).takes.contains(Takes::MEM));
    let inst = |opcode| Inst::new(opcode, &[1]).mem(Mem::at(target.registers.sp, disp));
    let opcode = addressing
        .find(|&opcode| reaches(opcode, disp) != encodes(target, inst(opcode), &mut bytes))?;
    let name = target.opcode_name(opcode);
    Some((
        "wrong reach",
        format!(
            "`reaches` says {} for {name} at {disp}, unlike the encoder",
            reaches(opcode, disp)
        ),
    ))
}
