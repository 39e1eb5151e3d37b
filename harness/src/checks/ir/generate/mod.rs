//! Random programs that end, and that observe nothing that the IR leaves open.
//!
//! Statements nest, so the values in scope are just those that dominate. Whatever a scope computes
//! and does not use is stored when it ends, so that no mistake stays unseen.

mod constants;
mod control;
mod memory;
mod operations;

use dissent_core::ir::{
    Block, Builder, Convention, FloatPredicate, Module, Op, Signature, Type, Value,
};
use dissent_core::target::Target;

use self::memory::Region;
use super::case::FLAGS_OFFSET;
use super::{Case, Input, Route, Settings};
use crate::check::Steering;
use crate::entropy::Entropy;
use crate::oracles::backend::{DATA, DATA_BYTES};

const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 2] = [Type::F32, Type::F64];

pub fn case(entropy: &mut Entropy, steering: &Steering, target: &Target, route: Route) -> Case {
    let settings = Settings::generate(entropy, target, 4);
    let mut module = Module::default();
    let functions = 1 + entropy.weighted(&[3, 3, 2, 1]);
    for index in 0..functions {
        let is_entry = index == functions - 1;
        let signature = signature(entropy, &module, target, !is_entry || !route.is_linked_by_gcc());
        let budget = entropy.pick(if is_entry { &[6, 15, 30, 60] } else { &[0, 4, 10, 25] });
        let function =
            Generator::new(entropy, steering, target, &module, signature.clone(), budget)
                .function();
        let symbol = module
            .declare(if is_entry { "main".to_owned() } else { format!("f{index}") }, signature);
        module.define(symbol, function);
    }

    let mut case = Case { module, settings, route, inputs: Vec::new() };
    let (params, entropy) = (case.entry().1.params.clone(), &mut entropy.fork());
    for _ in 0..steering.max_cases.min(16) {
        let args = [DATA]
            .into_iter()
            .chain(params[1..].iter().map(|&ty| constants::any(entropy, ty)))
            .collect();
        let mut data = [0; DATA_BYTES];
        for word in data[..FLAGS_OFFSET].as_chunks_mut().0 {
            let ty = entropy.pick(&[Type::I64, Type::I64, Type::F64, Type::F32]);
            let bits = constants::any(entropy, ty)
                | if ty == Type::F32 { constants::any(entropy, ty) << 32 } else { 0 };
            *word = if target.machine.big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() };
        }
        case.inputs.push(Input { args, data, expected: None });
    }
    case
}

/// Every function takes the data's address first.
fn signature(
    entropy: &mut Entropy,
    module: &Module,
    target: &Target,
    may_be_pinned: bool,
) -> Signature {
    let float_share = entropy.pick(&[0, 2, 2, 6]);
    let types = |entropy: &mut Entropy, count| {
        let ty = |_| Type::ALL[entropy.weighted(&[1, 1, 2, 3, float_share, float_share, 1])];
        Vec::from_iter((0..count).map(ty))
    };
    let count = entropy.pick(&[1, 2, 3, 3, 5, 8, 12, 20, 30]);
    let params = [vec![Type::Ptr], types(entropy, count)].concat();
    let usable = |convention| {
        target.abi(convention).is_some() && (may_be_pinned || convention != Convention::Pinned)
    };
    // The same results and convention as another function's make a tail call possible.
    if let Some(other) =
        module.declarations.last().filter(|other| usable(other.signature.convention))
        && entropy.one_in(2)
    {
        return Signature { params, ..other.signature.clone() };
    }
    let convention =
        entropy.pick(&[Convention::C, Convention::C, Convention::Windows, Convention::Pinned]);
    let convention = if usable(convention) { convention } else { Convention::C };
    let count = entropy.pick(match convention {
        Convention::C => &[0, 1, 1, 2, 2],
        Convention::Windows => &[0, 1, 1, 1, 1],
        Convention::Pinned => &[0, 1, 3, 7, 12],
    });
    Signature { params, results: types(entropy, count), convention }
}

/// A value in scope.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    used: bool,
}

struct Generator<'a, 'e> {
    entropy: &'a mut Entropy<'e>,
    steering: &'a Steering,
    target: &'a Target,
    /// The functions that may be called.
    module: &'a Module,
    b: Builder,
    known: Vec<Known>,
    /// The memory in scope. The first region is the data.
    regions: Vec<Region>,
    /// The statements that are left.
    budget: usize,
    /// How many loops and branches lie around the current statement.
    depth: usize,
    /// How often the current statement may run in one call.
    repeats: usize,
    /// This function's taste in statements and types.
    statement_weights: [u32; 16],
    type_weights: [u32; 7],
    next_slot: usize,
}

impl<'a, 'e> Generator<'a, 'e> {
    fn new(
        entropy: &'a mut Entropy<'e>,
        steering: &'a Steering,
        target: &'a Target,
        module: &'a Module,
        signature: Signature,
        budget: usize,
    ) -> Self {
        let mut vary = |weight: u32| weight * entropy.pick(&[0, 1, 1, 1, 3]);
        let mut statement_weights =
            [20, 10, 8, 8, 6, 6, 3, 4, 3, 4, 2, 1, 2, 1, 1, 1].map(&mut vary);
        let mut type_weights = [2, 2, 3, 4, 2, 2, 1].map(vary);
        statement_weights[0] += 1;
        type_weights[3] += 1;
        let b = Builder::new(signature);
        let params = &b.function[Block::ENTRY].params;
        Self {
            known: params[1..].iter().map(|&value| Known { value, used: false }).collect(),
            regions: vec![Region { start: params[0], bytes: FLAGS_OFFSET }],
            next_slot: entropy.below(32),
            entropy,
            steering,
            target,
            module,
            b,
            budget,
            depth: 0,
            repeats: 1,
            statement_weights,
            type_weights,
        }
    }

    fn function(mut self) -> dissent_core::ir::Function {
        if self.entropy.one_in(8) && self.allows("goto") {
            self.state_machine();
        }
        while self.budget > 0 {
            self.statement();
        }
        if self.entropy.one_in(2) {
            self.take_flags();
        }
        self.leave(0);
        self.b.finish()
    }

    fn allows(&self, keyword: &str) -> bool {
        !self.steering.avoid.iter().any(|avoided| avoided == keyword)
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let nests = self.depth < 3 && self.allows("branch");
        match self.entropy.weighted(&self.statement_weights) {
            1 => self.conversion(),
            2 => self.comparison(),
            3 => self.selection(),
            4 => self.load_statement(),
            5 => self.store_statement(),
            6 => self.idiom(),
            7 if nests => self.diamond(),
            8 if nests && self.repeats <= 4 => self.bounded_loop(),
            9 if self.repeats <= 4 && self.allows("call") => self.call(),
            10 if nests => self.side_exit(),
            11 if self.allows("trap_if") => self.conditional_trap(),
            12 => self.new_region(),
            13 => self.pressure(),
            14 => self.float_environment(),
            15 if nests && self.repeats == 1 && self.entropy.one_in(48) => self.long_detour(),
            _ => self.arithmetic(),
        }
    }

    fn ty(&mut self) -> Type {
        Type::ALL[self.entropy.weighted(&self.type_weights)]
    }

    fn int_type(&mut self) -> Type {
        INTS[self.entropy.weighted(&self.type_weights[..4])]
    }

    fn types(&mut self, most: usize) -> Vec<Type> {
        (0..self.entropy.below(most + 1)).map(|_| self.ty()).collect()
    }

    fn define(&mut self, value: Value) {
        self.known.push(Known { value, used: false });
    }

    fn constant(&mut self, ty: Type) -> Value {
        let bits = constants::any(self.entropy, ty);
        self.b.constant(ty, bits)
    }

    /// A value of type `ty`: a constant, a fresh load, or one in scope, with recent ones preferred.
    fn operand(&mut self, ty: Type) -> Value {
        match self.entropy.weighted(&[8, 2, 1]) {
            0 => self.variable(ty),
            1 => self.constant(ty),
            _ => self.load(ty),
        }
    }

    fn variable(&mut self, ty: Type) -> Value {
        let reach = self.entropy.pick(&[1, 2, 4, 40]);
        let fitting = self.known.iter_mut().rev().filter(|known| self.b.ty(known.value) == ty);
        let Some(known) = fitting.take(1 + self.entropy.below(reach)).last() else {
            let value = self.load(ty);
            self.known.push(Known { value, used: true });
            return value;
        };
        known.used = true;
        known.value
    }

    /// `value`, with a fixed NaN in place of one whose payload may be open.
    fn settled(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        let is_argument = self.b.function[Block::ENTRY].params.contains(&value);
        if !ty.is_float()
            || is_argument
            || matches!(self.b.function[value].op, Op::Const(_) | Op::Load(..))
        {
            return value;
        }
        let (is_nan, nan) =
            (self.b.fcmp(FloatPredicate::Uno, value, value), self.b.float(ty, f64::NAN));
        self.b.select(is_nan, nan, value)
    }

    /// Operands of these types whose bits may be seen.
    fn visible_operands(&mut self, types: &[Type]) -> Vec<Value> {
        let visible = |&ty: &Type| {
            let value = self.operand(ty);
            self.settled(value)
        };
        types.iter().map(visible).collect()
    }

    /// Stores the unused values from position `from` on.
    fn observe_from(&mut self, from: usize) {
        let unused = self.known[from..].iter().filter(|known| !known.used);
        for value in Vec::from_iter(unused.map(|known| known.value)) {
            self.observe(value);
        }
    }
}
