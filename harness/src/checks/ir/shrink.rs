//! Makes a diverging program smaller.

use dissent_core::ir::eval::Machine;
use dissent_core::ir::{self, Block, Function, Op, Symbol, Terminator, Value};
use rustc_hash::FxHashMap;

use super::{Case, Ir, Route, Settings, tidy};
use crate::check::Shrinker;
use crate::oracles::backend::DATA_BYTES;

/// `case` after `edit`, tidied, unless that changes nothing or makes it ill formed.
fn edited(case: &Case, edit: impl FnOnce(&mut Case)) -> Option<Case> {
    let mut candidate = case.clone();
    edit(&mut candidate);
    tidy::unreachable_code(&mut candidate.module);
    (candidate != *case && ir::verify(&candidate.module).is_ok()).then_some(candidate)
}

fn attempt(shrinker: &mut Shrinker<Ir>, edit: impl FnOnce(&mut Case)) -> bool {
    !shrinker.exhausted()
        && edited(shrinker.case(), edit).is_some_and(|candidate| shrinker.attempt(candidate))
}

fn body(case: &mut Case, symbol: Symbol) -> Option<&mut Function> {
    case.module.declarations.get_mut(symbol.0 as usize)?.body.as_mut()
}

fn instructions(case: &Case) -> Vec<(Symbol, Value)> {
    case.module
        .functions()
        .flat_map(|(symbol, f)| f.insts().map(move |inst| (symbol, inst)))
        .collect()
}

pub fn shrink(shrinker: &mut Shrinker<Ir>, machine: Machine) {
    // Shrinking is far faster from memory.
    attempt(shrinker, |case| case.route = Route::Memory);
    let input = shrinker.divergence().input;
    attempt(shrinker, |case| case.inputs = vec![case.inputs[input].clone()]);
    while !shrinker.exhausted() {
        let mut progress = simplify_control(shrinker);
        progress |= attempt(shrinker, |case| tidy::straighten(&mut case.module));
        progress |= remove_instructions(shrinker, machine);
        progress |= remove_params(shrinker, machine);
        progress |= attempt(shrinker, |case| tidy::unused_names(&mut case.module));
        for simplify in Settings::SIMPLIFICATIONS {
            progress |= attempt(shrinker, |case| simplify(&mut case.settings));
        }
        progress = progress || start_at_a_callee(shrinker, machine) || return_early(shrinker);
        if !progress && !bypass_instructions(shrinker) {
            break;
        }
    }
}

/// Turns branches into jumps, and the ends of blocks into returns.
fn simplify_control(shrinker: &mut Shrinker<Ir>) -> bool {
    let mut progress = false;
    for symbol in (0..shrinker.case().module.declarations.len() as u32).rev().map(Symbol) {
        let blocks = |case: &Case| {
            case.module.get(symbol).and_then(|d| d.body.as_ref()).map_or(0, |f| f.blocks.len())
        };
        let mut block = Block::ENTRY;
        while block.index() < blocks(shrinker.case()) && !shrinker.exhausted() {
            progress |= (0..4).any(|way| {
                attempt(shrinker, |case| {
                    _ = body(case, symbol).map(|function| simplify_end(function, block, way))
                })
            });
            block.0 += 1;
        }
    }
    progress
}

fn simplify_end(function: &mut Function, block: Block, way: usize) {
    let label = |address: Value| {
        if let Op::BlockAddr(label) = function[address].op { Some(label) } else { None }
    };
    function[block].terminator = match (function[block].terminator.clone(), way) {
        (Terminator::Return(_), _) => return,
        (Terminator::Branch(_, edge, _), 1) | (Terminator::Branch(_, _, edge), 2) => {
            Terminator::Jump(edge)
        }
        (Terminator::Goto(_, args), 1..) => {
            let Some(block) = function.insts().filter_map(label).nth(way - 1) else { return };
            Terminator::Jump(ir::Edge { block, args })
        }
        (_, 0) => {
            let types = function.signature.results.clone();
            Terminator::Return(
                types.into_iter().map(|ty| function.add_node(ty, Op::Const(0))).collect(),
            )
        }
        _ => return,
    };
}

/// The first bits that each value had, on the first input.
fn trace(case: &Case, machine: Machine) -> FxHashMap<(Symbol, Value), u64> {
    let mut evaluator = case.evaluator(&case.inputs[0], machine, 0);
    evaluator.trace = Some(Vec::new());
    evaluator.call(case.entry().0, &case.inputs[0].args).ok();
    evaluator
        .trace
        .into_iter()
        .flatten()
        .rev()
        .map(|(symbol, value, bits)| ((symbol, value), bits))
        .collect()
}

/// Replaces instructions by the constants that they gave, which keeps the rest on its course.
fn remove_instructions(shrinker: &mut Shrinker<Ir>, machine: Machine) -> bool {
    let seen = trace(shrinker.case(), machine);
    shrinker.remove_runs(
        |case| instructions(case).len(),
        |_, case, run| {
            edited(case, |candidate| {
                for &(symbol, inst) in &instructions(case)[run] {
                    let Some(function) = body(candidate, symbol) else { continue };
                    let results = if let Op::Call(call) = &function[inst].op {
                        call.results.to_vec()
                    } else {
                        Vec::new()
                    };
                    for value in results.into_iter().chain([inst]) {
                        let bits = seen.get(&(symbol, value)).copied().unwrap_or_default();
                        function[value].op = Op::Const(bits & function[value].ty.mask());
                    }
                }
                tidy::unlist_constants(&mut candidate.module);
            })
        },
    )
}

/// Replaces parameters of blocks by the constants that they first had.
fn remove_params(shrinker: &mut Shrinker<Ir>, machine: Machine) -> bool {
    let params = |case: &Case| {
        let of = |(symbol, f): (Symbol, &Function)| {
            Vec::from_iter(
                f.blocks[1..].iter().flat_map(|b| &b.params).map(|&param| (symbol, param)),
            )
        };
        Vec::from_iter(case.module.functions().flat_map(of))
    };
    let seen = trace(shrinker.case(), machine);
    shrinker.remove_runs(
        |case| params(case).len(),
        |_, case, run| {
            edited(case, |candidate| {
                for &(symbol, param) in &params(case)[run] {
                    let bits = seen.get(&(symbol, param)).copied().unwrap_or_default();
                    body(candidate, symbol)
                        .into_iter()
                        .for_each(|function| tidy::fix_param(function, param, bits));
                }
            })
        },
    )
}

/// Lets the users of an instruction take one of its operands instead.
fn bypass_instructions(shrinker: &mut Shrinker<Ir>) -> bool {
    let mut progress = false;
    for (symbol, inst) in instructions(shrinker.case()).into_iter().rev() {
        progress |= (0..3).any(|position| {
            attempt(shrinker, |case| {
                let Some(function) = body(case, symbol) else { return };
                let mut operands = Vec::new();
                function[inst].op.each_operand(|&operand| operands.push(operand));
                let fits = |&&operand: &&Value| {
                    function[inst].op.has_result() && function[operand].ty == function[inst].ty
                };
                if let Some(&operand) = operands.get(position).filter(fits) {
                    tidy::substitute(function, &[(inst, operand)]);
                    function
                        .blocks
                        .iter_mut()
                        .for_each(|block| block.insts.retain(|&other| other != inst));
                }
            })
        });
    }
    progress
}

/// Makes the entry return the earliest value that already shows the fault.
fn return_early(shrinker: &mut Shrinker<Ir>) -> bool {
    let (entry, length) = (shrinker.case().entry().0, shrinker.case().instructions());
    let cut = |case: &mut Case, inst: Value| {
        let Some(function) = body(case, entry).filter(|function| function[inst].op.has_result())
        else {
            return;
        };
        function.signature.results = vec![function[inst].ty];
        for block in &mut function.blocks {
            if let Some(position) = block.insts.iter().position(|&other| other == inst) {
                block.insts.truncate(position + 1);
                block.terminator = Terminator::Return([inst].into_iter().collect());
            } else if matches!(block.terminator, Terminator::Return(_) | Terminator::TailCall(_)) {
                block.terminator = Terminator::Trap(0);
            }
        }
        case.module.declarations[entry.0 as usize].signature = function.signature.clone();
    };
    instructions(shrinker.case()).into_iter().filter(|&(symbol, _)| symbol == entry).any(
        |(_, inst)| {
            let candidate = (!shrinker.exhausted())
                .then(|| edited(shrinker.case(), |case| cut(case, inst)))
                .flatten();
            candidate.is_some_and(|candidate| {
                candidate.instructions() < length && shrinker.attempt(candidate)
            })
        },
    )
}

/// Calls a callee directly, with the arguments that it first had.
fn start_at_a_callee(shrinker: &mut Shrinker<Ir>, machine: Machine) -> bool {
    let seen = trace(shrinker.case(), machine);
    (0..shrinker.case().entry().0.0).map(Symbol).any(|symbol| {
        attempt(shrinker, |case| {
            let params = body(case, symbol)
                .map(|function| function[Block::ENTRY].params.clone())
                .unwrap_or_default();
            let Some(args) =
                params.iter().map(|&param| seen.get(&(symbol, param)).copied()).collect()
            else {
                return;
            };
            case.module.declarations.truncate(symbol.0 as usize + 1);
            case.inputs.truncate(1);
            case.inputs[0].args = args;
        })
    })
}

/// Drops the entry's unused parameters, and clears what does not matter of the input.
pub fn polish(shrinker: &mut Shrinker<Ir>) {
    let (entry, signature) = shrinker.case().entry();
    for position in (0..signature.params.len()).rev() {
        attempt(shrinker, |case| {
            let Some(function) = body(case, entry) else { return };
            function[Block::ENTRY].params.remove(position);
            function.signature.params.remove(position);
            case.module.declarations[entry.0 as usize].signature.params.remove(position);
            case.inputs.iter_mut().for_each(|input| _ = input.args.remove(position));
        });
    }
    for length in [DATA_BYTES, 32, 8] {
        for start in (0..DATA_BYTES).step_by(length) {
            attempt(shrinker, |case| case.inputs[0].data[start..start + length].fill(0));
        }
    }
}
