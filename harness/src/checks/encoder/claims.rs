//! Runs an opcode, to see that it does no more and needs no more than its form says.
//!
//! It runs twice from different junk: once on the case's registers, and once on registers that are
//! all distinct. Only what it declares may change, and both runs must give the same result.

use dissent_core::target::{Area, Family, Flow, Inst, Mem, RegClass, Role, Takes, Target};

use super::operands::constrained;
use crate::Result;
use crate::check::Tally;
use crate::oracles::backend::{CODE, DATA, Exit, PAGE, Processor, STACK_END, State, runtime};

/// The middle of the data, aligned for any access.
const TARGET: u64 = DATA + 128;

/// Whether the allocator could have chosen these registers.
fn is_allocation(target: &Target, family: &Family, inst: &Inst) -> bool {
    let usable =
        |class, number| target.registers.allocatable.iter(class).any(|other| other == number);
    let mut operands = Vec::from_iter(
        family.operands.iter().zip(inst.regs).map(|(o, number)| (o.class, number, o.role)),
    );
    operands.extend((inst.mem.area == Area::Register).then_some((
        RegClass::Int,
        inst.mem.base,
        Role::Use,
    )));
    operands.extend((inst.mem.scale != 0).then_some((RegClass::Int, inst.mem.index, Role::Use)));
    let may_share = |a, b| {
        matches!((a, b), (Role::Use, Role::Use) | (Role::Use, Role::Def) | (Role::Def, Role::Use))
    };
    *inst == constrained(family, *inst)
        && operands.iter().enumerate().all(|(at, &(class, number, role))| {
            let fits = |other: &(RegClass, u8, Role)| {
                (other.0, other.1) != (class, number) || may_share(role, other.2)
            };
            usable(class, number) && operands[..at].iter().all(fits)
        })
}

/// The registers that `inst` reads, in an order that does not depend on their numbers.
fn sources(family: &Family, inst: &Inst) -> Vec<(RegClass, u8)> {
    let uses =
        family.operands.iter().zip(inst.regs).filter(|(operand, _)| operand.role == Role::Use);
    let address =
        [(inst.mem.area == Area::Register, inst.mem.base), (inst.mem.scale != 0, inst.mem.index)];
    let address = address.into_iter().filter(|part| part.0).map(|part| (RegClass::Int, part.1));
    uses.map(|(operand, number)| (operand.class, number)).chain(address).collect()
}

fn assembly(target: &Target, inst: &Inst) -> String {
    (target.print)(inst, "label").unwrap_or_default().join("; ")
}

/// A part of `inst` that has a say in its bytes though its family does not take it, or the reverse.
pub fn misdeclared_part(target: &Target, inst: Inst) -> Option<(&'static str, String)> {
    let bytes = |inst: Inst| {
        let mut bytes = Vec::new();
        (target.write)(&inst, &mut bytes, &mut Vec::new()).ok().map(|()| bytes)
    };
    let (takes, own) = (target.family(inst.opcode).takes, Some(bytes(inst)?));
    let (kind, what) = if !takes.intersects(Takes::IMM | Takes::SYMBOL) && bytes(inst.imm(1)) != own
    {
        ("undeclared constant", "changes with a constant that its opcode does not take")
    } else if takes.contains(Takes::MEM)
        && inst.mem.scale != 0
        && bytes(inst.mem(Mem { scale: 0, ..inst.mem })) == own
    {
        ("ignored index", "is written alike with and without an index")
    } else {
        return None;
    };
    Some((kind, format!("`{}` {what}", assembly(target, &inst))))
}

/// The broken claim and its particulars, if there is one.
pub fn check(
    target: &Target,
    processor: &mut dyn Processor,
    inst: Inst,
    seed: u64,
    tally: &mut Tally,
) -> Result<Option<(&'static str, String)>> {
    let (family, mem) = (target.family(inst.opcode), inst.mem);
    let stays_here = matches!(
        family.flow,
        Flow::Next | Flow::Compare | Flow::Divide | Flow::Stack | Flow::Branch
    );
    let addressable = !family.takes.contains(Takes::MEM)
        || mem.area == Area::Register && (mem.scale == 0 || mem.base != mem.index);
    if !stays_here
        || !addressable
        || family.takes.contains(Takes::SYMBOL)
        || !is_allocation(target, family, &inst)
    {
        return Ok(None);
    }
    let mut apart = constrained(family, Inst { regs: [8, 9, 10, 11], ..inst });
    (apart.mem.base, apart.mem.index) = (12, 14);

    // Each copy has 64 bytes, and its label lies at the same place among the closing traps.
    let (mut code, mut starts) = (runtime::illegal(target).repeat(48), Vec::new());
    for (copy, inst) in [inst, apart].into_iter().enumerate() {
        let (mut bytes, at) = (Vec::new(), 64 * copy);
        let inst =
            if family.takes.contains(Takes::LABEL) { inst.label(160 - at as u32) } else { inst };
        if (target.write)(&inst, &mut bytes, &mut Vec::new()).is_err() || bytes.is_empty() {
            return Ok(None);
        }
        bytes.extend(runtime::illegal(target));
        code[at..][..bytes.len()].copy_from_slice(&bytes);
        let mut state = State::junk(seed + copy as u64, CODE + at as u64, STACK_END - PAGE);
        state.int[usize::from(target.registers.sp)] = state.window + 64;
        starts.push(state);
    }
    let [first, second] = &mut starts[..] else { unreachable!("there are two copies") };
    if seed.is_multiple_of(4) {
        // Small numbers are valid settings of a control register, and junk is not.
        first.data = [0; _];
    }
    if mem.area == Area::Register {
        let scaled = if mem.scale == 0 {
            0
        } else {
            first.int[usize::from(mem.index)].wrapping_mul(mem.scale.into())
        };
        first.int[usize::from(mem.base)] =
            TARGET.wrapping_sub(scaled).wrapping_sub(mem.disp as u64);
    }
    (second.data, second.stack, second.flags) = (first.data, first.stack, first.flags);
    for ((class, from), (_, to)) in sources(family, &inst).into_iter().zip(sources(family, &apart))
    {
        let (from, to) = (usize::from(from), usize::from(to));
        match class {
            RegClass::Int => second.int[to] = first.int[from],
            RegClass::Float => second.float[to] = first.float[from],
        }
    }

    let mut ends = starts.clone();
    processor.run(&code, &mut ends, tally)?;
    let text = assembly(target, &inst);
    if ends[0].exit == Exit::Illegal {
        tally.count("opcodes run", 1);
        if let Some(what) = undeclared_change(target, family, &inst, &starts[0], &ends[0]) {
            return Ok(Some(("undeclared change", format!("`{text}` changed {what}"))));
        }
    }
    // Of a register, only the low byte is certain to belong to the result.
    let defined = family.operands.first().filter(|operand| operand.role != Role::Use);
    let [own, other] = [(inst, ends[0]), (apart, ends[1])].map(|(inst, mut end)| {
        let result = defined
            .filter(|_| end.exit == Exit::Illegal)
            .map(|operand| *end.register(operand.class, inst.regs[0]) as u8);
        (end.exit, end.pc == CODE + 160, result, end.data)
    });
    Ok((own != other).then(|| {
        (
            "undeclared need",
            format!("`{text}` does otherwise than on distinct registers with the same contents"),
        )
    }))
}

fn undeclared_change(
    target: &Target,
    family: &Family,
    inst: &Inst,
    before: &State,
    after: &State,
) -> Option<String> {
    let moves_sp = family.flow == Flow::Stack;
    let declared = |class, number: usize| {
        let mut operands = family.operands.iter().zip(inst.regs);
        operands.any(|(operand, own)| {
            (operand.class, usize::from(own)) == (class, number) && operand.role != Role::Use
        }) || moves_sp && (class, number) == (RegClass::Int, target.registers.sp.into())
    };
    let stores = family.takes.contains(Takes::MEM)
        && family.operands.iter().all(|operand| operand.role == Role::Use);
    let int = (0..32).find(|&n| before.int[n] != after.int[n] && !declared(RegClass::Int, n));
    let float =
        (0..32).find(|&n| before.float[n] != after.float[n] && !declared(RegClass::Float, n));
    let written = if stores { 128..144 } else { 0..0 };
    let data = (0..before.data.len())
        .any(|at| before.data[at] != after.data[at] && !written.contains(&at));
    (int.map(|n| format!("integer register {n}")))
        .or(float.map(|n| format!("vector register {n}")))
        .or((data || !moves_sp && before.stack != after.stack).then(|| "memory".to_owned()))
}
