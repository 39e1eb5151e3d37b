//! The program that has a given frame.

use dissent_core::ir::{
    BinaryOp, Block, Builder, Callee, Convention, ConvertOp, Edge, Function, Module, Op, Signature,
    Symbol, Terminator, Type, Value,
};

use super::case::MAX_AREAS;
use super::{Area, Case, Leaving};

/// The data holds the areas' addresses, then values to keep alive, then the result.
pub const LIVE_OFFSET: usize = 8 * 2 * MAX_AREAS;
const RESULT_OFFSET: i32 = 248;

impl Case {
    /// The function with the frame comes last. It takes the data's address, an input's `extra`,
    /// `repeats` and `second_exit`, and the incoming arguments.
    pub fn module(&self) -> Module {
        let [own, called] = self.conventions.0;
        let mut module = Module::default();
        let mut add = |name: &str, function: Function| {
            let symbol = module.declare(name, function.signature.clone());
            let signature = function.signature.clone();
            module.define(symbol, function);
            (symbol, signature)
        };
        let callee = self
            .outgoing
            .map(|count| add("callee", summing(&mixed(count), called, self.callee_local)));
        let successor = (self.leaving == Leaving::TailCall)
            .then(|| add("successor", summing(&[Type::I64], own, 0)).0);
        add("main", self.function(callee, successor));
        module
    }

    fn function(&self, callee: Option<(Symbol, Signature)>, successor: Option<Symbol>) -> Function {
        let params =
            [&[Type::Ptr, Type::I64, Type::I64, Type::I64], &mixed(self.incoming)[..]].concat();
        let mut b = Builder::new(Signature::new(&params, &[Type::I64]).with(self.conventions.0[0]));
        let params = b.switch_to(Block::ENTRY);
        let (data, extra, repeats, second_exit) = (params[0], params[1], params[2], params[3]);
        let types = [(Type::I64, self.live_ints), (Type::F64, self.live_floats)];
        let types = types.into_iter().flat_map(|(ty, count)| std::iter::repeat_n(ty, count.into()));
        let mut live = Vec::from_iter(
            (0..).zip(types).map(|(at, ty)| b.load(ty, data, LIVE_OFFSET as i32 + 8 * (at % 23))),
        );
        live.extend(&params[4..]);

        let mut marks = Vec::new();
        for (slot, area) in (0..).zip(&self.locals) {
            let start = b.local(area.size, area.align);
            marks.extend(mark(&mut b, data, slot, start, area));
        }
        if !self.allocations.is_empty() {
            let (round, done) = (b.block(&[Type::I64]), b.block(&[]));
            b.jump(round, &[repeats]);
            let left = b.switch_to(round)[0];
            for (slot, area) in (self.locals.len() as i32..).zip(&self.allocations) {
                let size = b.binary_imm(BinaryOp::Add, extra, area.size);
                let start = b.push(Type::Ptr, Op::Alloca(size, area.align));
                marks.extend(mark(&mut b, data, slot, start, area));
            }
            let fewer = b.binary_imm(BinaryOp::Sub, left, 1);
            b.branch(left, Edge::new(round, &[fewer]), done);
            b.switch_to(done);
        }

        let named = |b: &mut Builder, symbol| match self.indirect {
            true => Callee::Indirect(b.push(Type::Ptr, Op::SymbolAddr(symbol))),
            false => Callee::Direct(symbol),
        };
        if let Some((symbol, signature)) = callee {
            let args = Vec::from_iter(
                (1..).zip(&signature.params).map(|(bits, &ty)| b.constant(ty, bits)),
            );
            let callee = named(&mut b, symbol);
            live.extend(b.call(callee, &signature, &args));
        }
        // This keeps the loads above from moving down to their users.
        b.store(extra, data, RESULT_OFFSET);
        live.extend(marks.into_iter().map(|(start, offset)| b.load(Type::I8, start, offset)));
        let sum = digest(&mut b, &live);

        let (first, second) = (b.block(&[]), b.block(&[]));
        b.branch(second_exit, second, first);
        b.switch_to(first);
        b.ret(&[sum]);
        b.switch_to(second);
        if self.leaving == Leaving::Goto {
            let label = b.block(&[]);
            let address = b.push(Type::Ptr, Op::BlockAddr(label));
            b.terminate(Terminator::Goto(address, Default::default()));
            b.switch_to(label);
        }
        match successor.map(|symbol| named(&mut b, symbol)) {
            Some(callee) => b.tail_call(callee, &[sum]),
            None => b.ret(&[sum]),
        }
        b.finish()
    }
}

/// Mostly integers of several widths, with a float now and then.
fn mixed(count: u8) -> Vec<Type> {
    [Type::I64, Type::I32, Type::I64, Type::F64, Type::I16]
        .into_iter()
        .cycle()
        .take(count.into())
        .collect()
}

/// Reports an area's address, writes its marks, and gives their places. Nothing else that the
/// program does writes a single byte.
fn mark(b: &mut Builder, data: Value, slot: i32, start: Value, area: &Area) -> Vec<(Value, i32)> {
    b.store(start, data, 8 * slot);
    let offsets = [0, area.size as i32 - 1].into_iter().take(if area.size == 0 {
        0
    } else {
        area.touch as usize
    });
    let mark = |offset| {
        let byte = b.constant(Type::I8, 0xa0 + slot as u64);
        b.store(byte, start, offset);
        (start, offset)
    };
    offsets.map(mark).collect()
}

/// A number that depends on each of `values` and on their order.
fn digest(b: &mut Builder, values: &[Value]) -> Value {
    let start = b.constant(Type::I64, 1);
    values.iter().fold(start, |sum, &value| {
        let bits = if b.ty(value).is_float() {
            b.convert(ConvertOp::Bitcast, Type::I64, value)
        } else {
            b.resize(value, Type::I64, false)
        };
        let turned = b.binary_imm(BinaryOp::Rotl, sum, 7);
        b.binary(BinaryOp::Xor, turned, bits)
    })
}

/// A function that digests its arguments, by way of the lowest word of a local if it has one.
fn summing(params: &[Type], convention: Convention, local: u64) -> Function {
    let mut b = Builder::new(Signature::new(params, &[Type::I64]).with(convention));
    let params = b.switch_to(Block::ENTRY);
    let mut sum = digest(&mut b, &params);
    if local >= 8 {
        let start = b.local(local, 8);
        b.store(sum, start, 0);
        sum = b.load(Type::I64, start, 0);
    }
    b.ret(&[sum]);
    b.finish()
}
