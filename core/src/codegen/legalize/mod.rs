//! Rewrites what a target lacks, and division by constants, as simpler IR.

mod division;
mod floating;
mod integer;

use std::borrow::Cow;

use super::Options;
use crate::ir::{Block, Builder, Callee, Function, Node, Op, Signature, Symbol, Type, Value};
use crate::target::Target;

pub fn run<'a>(function: &'a Function, target: &Target, options: &Options) -> Cow<'a, Function> {
    let stays = |function: &Function, inst| {
        (target.selection.is_native)(function, inst, options)
            && division::constant_divisor(function, inst).is_none()
    };
    if function.insts().all(|inst| stays(function, inst)) {
        return Cow::Borrowed(function);
    }
    let mut b = Builder { function: function.clone(), current: Block::ENTRY };
    for block in function.block_ids() {
        b.current = block;
        let mut pending = std::mem::take(&mut b.function[block].insts);
        pending.reverse();
        while let Some(inst) = pending.pop() {
            if stays(&b.function, inst) {
                b.function[block].insts.push(inst);
                continue;
            }
            // The replacement's last instruction takes over the node, so that its users are none
            // the wiser. All of it is then looked at again.
            let start = b.function[block].insts.len();
            let result = expand(&mut b, inst);
            let last = b.function[block].insts.pop().expect("every expansion emits something");
            b.function[inst].op = std::mem::replace(&mut b.function[result].op, Op::Param);
            if let Op::Call(call) = &mut b.function[last].op {
                call.results[0] = inst;
                pending.push(last);
            } else {
                debug_assert_eq!(last, result);
                pending.push(inst);
            }
            pending.extend(b.function[block].insts.drain(start..).rev());
        }
    }
    Cow::Owned(b.finish())
}

/// Emits the equivalent of `inst`, and gives the result of the last instruction.
fn expand(b: &mut Builder, inst: Value) -> Value {
    let Node { ty, op } = b.function[inst].clone();
    match (division::constant_divisor(&b.function, inst), op) {
        (Some(divisor), Op::Binary(op, x, _)) => division::by_constant(b, op, x, divisor),
        (_, Op::Unary(op, x)) => integer::unary(b, op, x),
        (_, Op::Binary(op, x, y)) => integer::binary(b, op, x, y),
        (_, Op::Icmp(predicate, x, y)) => {
            let [x, y] = [x, y].map(|v| integer::widen(b, v, Type::I32, predicate.is_signed()));
            b.icmp(predicate, x, y)
        }
        (_, Op::Convert(op, x)) => floating::convert(b, op, ty, x),
        (_, Op::Fma(x, y, z)) => {
            let symbol = if ty == Type::F32 { Symbol::FMAF } else { Symbol::FMA };
            b.call(Callee::Direct(symbol), &Signature::new(&[ty; 3], &[ty]), &[x, y, z])[0]
        }
        (_, op) => unreachable!("every target has `{}`", op.name()),
    }
}
