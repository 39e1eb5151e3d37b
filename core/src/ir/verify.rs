//! Checks that IR is well formed. The evaluator and the compiler rely on it.

use rustc_hash::FxHashSet;

use super::cfg::{Cfg, Dominators};
use super::{
    BinaryOp, Block, Call, Callee, Convention, Edge, Function, Local, Module, Op, Signature,
    Symbol, Terminator, Trap, Type, Value,
};

/// The most values, and the most blocks, in one function.
pub const MAX_VALUES: usize = 1 << 22;

/// The largest alignment of a local or a run-time allocation.
pub const MAX_ALIGN: u32 = 1 << 28;

/// The most parameters of a function, and so the most arguments of a call.
pub const MAX_PARAMS: usize = 4096;

/// The most results of a `pinned` function. A target may have registers for fewer.
pub const MAX_RESULTS: usize = 48;

/// A part of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// Its name and signature.
    Header,
    /// A local's declaration.
    Local(Local),
    /// A block's label and parameters.
    Block(Block),
    /// An instruction.
    Inst(Value),
    /// A block's terminator.
    Terminator(Block),
}

/// A rule that some IR breaks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    /// The function, when a whole module was checked.
    pub symbol: Option<Symbol>,
    /// Where in it.
    pub place: Place,
    /// What is wrong.
    pub message: String,
}

type Checked = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

fn at(place: Place) -> impl FnOnce(String) -> VerifyError {
    move |message| VerifyError { symbol: None, place, message }
}

/// Checks every name and function of `module`.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    let mut names = FxHashSet::default();
    for (symbol, declaration) in (0..).map(Symbol).zip(&module.declarations) {
        let (name, body) = (&declaration.name, declaration.body.as_ref());
        let mut header = || {
            let spelled = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
            require!(spelled, "a name starts with a letter or `_`, and may add digits and `.`");
            require!(names.insert(name), "`@{name}` is declared twice");
            let agrees = body.is_none_or(|body| body.signature == declaration.signature);
            require!(agrees, "the body of `@{name}` has another signature than its declaration");
            check_signature(&declaration.signature)
        };
        header()
            .map_err(at(Place::Header))
            .and_then(|()| body.map_or(Ok(()), |body| check_function(body, Some(module))))
            .map_err(|error| VerifyError { symbol: Some(symbol), ..error })?;
    }
    Ok(())
}

/// Checks a function that stands alone. Its calls are taken at their word.
pub fn verify_function(function: &Function) -> Result<(), VerifyError> {
    check_signature(&function.signature).map_err(at(Place::Header))?;
    check_function(function, None)
}

fn check_signature(signature: &Signature) -> Checked {
    check_counts(signature.convention, signature.params.len(), signature.results.len())
}

fn check_counts(convention: Convention, params: usize, results: usize) -> Checked {
    require!(params <= MAX_PARAMS, "a function takes at most {MAX_PARAMS} arguments");
    require!(results <= MAX_RESULTS, "a function gives at most {MAX_RESULTS} results");
    let allowed = results <= 2 || convention == Convention::Pinned;
    require!(allowed, "only a `pinned` function gives more than two results");
    Ok(())
}

fn check_align(align: u32) -> Checked {
    let allowed = align.is_power_of_two() && align <= MAX_ALIGN;
    require!(allowed, "an alignment is a power of two, up to {MAX_ALIGN}");
    Ok(())
}

fn check_function(function: &Function, module: Option<&Module>) -> Result<(), VerifyError> {
    let definitions = vec![None; function.nodes.len()];
    let mut verifier = Verifier { function, module, definitions, cfg: Cfg::default() };
    verifier.header().map_err(at(Place::Header))?;
    for (local, data) in (0..).map(Local).zip(&function.locals) {
        check_align(data.align).map_err(at(Place::Local(local)))?;
    }
    function.block_ids().try_for_each(|block| verifier.record(block))?;
    verifier.cfg.compute(function);
    let dominators = Dominators::compute(function, &verifier.cfg);
    let mut operands = Vec::new();
    for block in function.block_ids() {
        let data = &function[block];
        let all_available = |operands: &[Value], position| {
            operands.iter().try_for_each(|&v| verifier.available(v, block, position, &dominators))
        };
        for (position, &inst) in (1..).zip(&data.insts) {
            operands.clear();
            function[inst].op.each_operand(|&operand| operands.push(operand));
            all_available(&operands, position)
                .and_then(|()| verifier.instruction(inst))
                .map_err(at(Place::Inst(inst)))?;
        }
        operands.clear();
        data.terminator.each_operand(|&operand| operands.push(operand));
        all_available(&operands, u32::MAX)
            .and_then(|()| verifier.terminator(&data.terminator))
            .map_err(at(Place::Terminator(block)))?;
    }
    let params = |block: Block| function.types(&function[block].params);
    if !params(Block::ENTRY).eq(function.signature.params.iter().copied()) {
        return Err(at(Place::Header)(
            "the entry block's parameters are not the function's".into(),
        ));
    }
    match verifier.cfg.labels.windows(2).find(|pair| !params(pair[0]).eq(params(pair[1]))) {
        Some(pair) => Err(at(Place::Block(pair[1]))(
            "all blocks whose address is taken must have the same parameter types".into(),
        )),
        None => Ok(()),
    }
}

struct Verifier<'a> {
    function: &'a Function,
    module: Option<&'a Module>,
    /// For each node, its block and its position there. Parameters come at 0.
    definitions: Vec<Option<(Block, u32)>>,
    cfg: Cfg,
}

impl Verifier<'_> {
    fn header(&self) -> Checked {
        let Function { nodes, blocks, .. } = self.function;
        require!(!blocks.is_empty(), "a function needs an entry block");
        let size = nodes.len().max(blocks.len());
        require!(size <= MAX_VALUES, "a function holds at most {MAX_VALUES} values and blocks");
        Ok(())
    }

    /// Notes what `block` defines, and checks the blocks that it names.
    fn record(&mut self, block: Block) -> Result<(), VerifyError> {
        let data = &self.function[block];
        for &param in &data.params {
            self.define(param, true, (block, 0)).map_err(at(Place::Block(block)))?;
        }
        for (position, &inst) in (1..).zip(&data.insts) {
            let here = (block, position);
            self.define(inst, false, here)
                .and_then(|()| match &self.function[inst].op {
                    Op::Call(call) => {
                        call.results.iter().try_for_each(|&r| self.define(r, true, here))
                    }
                    Op::BlockAddr(label) => self.target(*label),
                    _ => Ok(()),
                })
                .map_err(at(Place::Inst(inst)))?;
        }
        let mut edges = data.terminator.edges();
        edges.try_for_each(|edge| self.target(edge.block)).map_err(at(Place::Terminator(block)))
    }

    fn define(&mut self, value: Value, param: bool, place: (Block, u32)) -> Checked {
        let fits = self.function.nodes.get(value.index()).is_some_and(|node| match node.op {
            Op::Const(_) => false,
            Op::Param => param,
            _ => !param,
        });
        require!(fits, "node {} cannot stand here", value.0);
        let first = self.definitions[value.index()].replace(place).is_none();
        require!(first, "a value is defined twice");
        Ok(())
    }

    fn target(&self, block: Block) -> Checked {
        require!(block != Block::ENTRY, "nothing may jump to the entry block");
        require!(block.index() < self.function.blocks.len(), "there is no block {}", block.0);
        Ok(())
    }

    fn available(&self, value: Value, block: Block, position: u32, tree: &Dominators) -> Checked {
        let node = self.function.nodes.get(value.index()).filter(|node| node.op.has_result());
        let node = node.ok_or_else(|| format!("node {} is not a value", value.0))?;
        if let Op::Const(bits) = node.op {
            require!(bits <= node.ty.mask(), "the constant {bits:#x} is no {}", node.ty);
            return Ok(());
        }
        let defined = self.definitions[value.index()].is_some_and(|(home, at)| {
            if home == block { at < position } else { tree.dominates(home, block) }
        });
        require!(defined, "an operand is not defined on every path to here");
        Ok(())
    }

    fn expect(&self, value: Value, ty: Type) -> Checked {
        let found = self.function[value].ty;
        require!(found == ty, "expected an operand of type {ty}, found {found}");
        Ok(())
    }

    fn expect_all(
        &self,
        values: &[Value],
        types: impl Iterator<Item = Type>,
        what: &str,
    ) -> Checked {
        let wanted: smallvec::SmallVec<[Type; 16]> = types.collect();
        let list = |types: &mut dyn Iterator<Item = Type>| {
            types.map(Type::name).collect::<Vec<_>>().join(", ")
        };
        require!(
            self.function.types(values).eq(wanted.iter().copied()),
            "expected {what} ({}), found ({})",
            list(&mut wanted.iter().copied()),
            list(&mut self.function.types(values))
        );
        Ok(())
    }

    fn condition(&self, value: Value) -> Checked {
        let ty = self.function[value].ty;
        require!(ty.is_int(), "a condition is an integer, not {ty}");
        Ok(())
    }

    fn instruction(&self, inst: Value) -> Checked {
        let (function, node) = (self.function, &self.function[inst]);
        let (ty, name) = (node.ty, node.op.name());
        let takes = |allowed: bool, ty: Type| {
            require!(allowed, "`{name}` does not take {ty}");
            Ok(())
        };
        let class = |float: bool| takes(if float { ty.is_float() } else { ty.is_int() }, ty);
        let gives = |wanted: Type| {
            require!(ty == wanted, "`{name}` gives {wanted}, not {ty}");
            Ok(())
        };
        match node.op {
            Op::Const(_) | Op::Param => Ok(()),
            Op::Unary(op, a) => class(op.is_float()).and(self.expect(a, ty)),
            Op::Binary(op, a, b) => {
                if (op, ty) != (BinaryOp::Add, Type::Ptr) {
                    class(op.is_float())?;
                }
                self.expect(a, ty).and(self.expect(b, op.second_type(ty)))
            }
            Op::Fma(a, b, c) => {
                class(true).and([a, b, c].iter().try_for_each(|&v| self.expect(v, ty)))
            }
            Op::Icmp(_, a, b) | Op::Fcmp(_, a, b) => {
                let compared = function[a].ty;
                takes(compared.is_float() == matches!(node.op, Op::Fcmp(..)), compared)?;
                self.expect(b, compared).and(gives(Type::I8))
            }
            Op::Convert(op, a) => {
                let from = function[a].ty;
                require!(op.accepts(from, ty), "`{name}` does not turn {from} into {ty}");
                Ok(())
            }
            Op::Select(c, a, b) => {
                self.condition(c).and(self.expect(a, ty)).and(self.expect(b, ty))
            }
            Op::Load(pointer, _) | Op::Store(_, pointer, _) => self.expect(pointer, Type::Ptr),
            Op::LocalAddr(local) => {
                require!(local.index() < function.locals.len(), "there is no local {}", local.0);
                gives(Type::Ptr)
            }
            Op::SymbolAddr(symbol) => self.signature_of(symbol).and(gives(Type::Ptr)),
            Op::BlockAddr(_) => gives(Type::Ptr),
            Op::Alloca(size, align) => {
                self.expect(size, Type::I64).and(check_align(align)).and(gives(Type::Ptr))
            }
            Op::Call(ref call) => {
                self.call(call, &function.types(&call.results).collect::<Vec<_>>())
            }
            Op::TrapIf(condition, trap) => {
                require!(trap != Trap::Memory, "only an access raises a memory trap");
                self.condition(condition)
            }
            Op::SetRounding(mode) => self.expect(mode, Type::I32),
            Op::TakeFlags => gives(Type::I32),
        }
    }

    fn signature_of(&self, symbol: Symbol) -> Result<Option<&Signature>, String> {
        let missing = || format!("there is no symbol {}", symbol.0);
        self.module.map(|module| Ok(&module.get(symbol).ok_or_else(missing)?.signature)).transpose()
    }

    fn call(&self, call: &Call, results: &[Type]) -> Checked {
        check_counts(call.convention, call.args.len(), results.len())?;
        let signature = match call.callee {
            Callee::Indirect(address) => return self.expect(address, Type::Ptr),
            Callee::Direct(symbol) => self.signature_of(symbol)?,
        };
        let Some(signature) = signature else { return Ok(()) };
        let convention = signature.convention;
        require!(call.convention == convention, "the callee has the `{convention}` convention");
        require!(
            signature.results == results,
            "the callee gives other results than are needed here"
        );
        self.expect_all(&call.args, signature.params.iter().copied(), "arguments")
    }

    fn arguments(&self, block: Block, args: &[Value]) -> Checked {
        self.expect_all(args, self.function.types(&self.function[block].params), "block arguments")
    }

    fn terminator(&self, terminator: &Terminator) -> Checked {
        let signature = &self.function.signature;
        terminator.edges().try_for_each(|Edge { block, args }| self.arguments(*block, args))?;
        match terminator {
            Terminator::Jump(_) | Terminator::Trap(_) => Ok(()),
            Terminator::Branch(condition, ..) => self.condition(*condition),
            Terminator::Goto(address, args) => {
                let label = self.cfg.labels.first().ok_or("no block has its address taken")?;
                self.expect(*address, Type::Ptr).and(self.arguments(*label, args))
            }
            Terminator::Return(values) => {
                self.expect_all(values, signature.results.iter().copied(), "results")
            }
            Terminator::TailCall(call) => {
                let same = call.convention == signature.convention;
                require!(same, "a tail call must keep the `{}` convention", signature.convention);
                require!(call.results.is_empty(), "a tail call receives no results");
                self.call(call, &signature.results)
            }
        }
    }
}
