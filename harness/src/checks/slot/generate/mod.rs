//! Random generic programs.
//!
//! A program has a few records, a few functions, mostly generic, each of which may call those before
//! it, and an entry. Every container is filled as it is made, so any later access is valid. Whatever is read
//! goes into a digest, which is the result.

mod containers;
mod forbidden;
mod statements;
mod values;

use dissent_core::ir::eval::Machine;
use dissent_core::ir::{
    Block, Builder, Container, Field, Module, Record, Signature, Symbol, Type, Value, Widest,
};
use dissent_core::slot::Style;

use self::containers::{Known, Life};
use super::case::entry_signature;
use super::{Access, Case, Expectation};
use crate::checks::ir::Input;
use crate::entropy::Entropy;
use crate::oracles::backend::{DATA, DATA_BYTES};

/// The scalars that any slot holds, and those that only a large one does. The 128-bit ones are last.
pub const NARROW: &[Type] = {
    use Type::*;
    &[I8, U8, I16, U16, I32, U32, Bool, Usize, Ssize, Ptr]
};
pub const WIDE: &[Type] = &[Type::I64, Type::U64, Type::F32, Type::F64, Type::I128, Type::U128];

pub fn case(entropy: &mut Entropy, inputs: u64, machine: Machine, compiled: bool) -> Case {
    let layout = machine.layout(entropy.pick(&[Widest::Bits128, Widest::Bits128, Widest::Bits64]));
    let (access, style) = (entropy.pick(&Access::ALL), entropy.pick(&Style::ALL));
    let (refused, large_mode, portable) =
        (entropy.one_in(16), !entropy.one_in(4), !entropy.one_in(4));
    let mut module = Module::default();
    module.generics.large_mode = large_mode && !(refused && entropy.one_in(2));
    // Some programs keep to one mode, so that the paths for just that one are taken throughout.
    let large_eighths = if module.generics.large_mode { entropy.pick(&[3, 3, 5, 0, 8]) } else { 0 };
    let wide = match layout.widest {
        _ if large_eighths == 0 => &[],
        Widest::Bits128 if !entropy.one_in(3) => WIDE,
        _ => &WIDE[..4],
    };
    let mut program = Program { entropy, module, wide, large_eighths, portable };
    for _ in 0..program.entropy.between(1, 2) {
        program.record();
    }
    for _ in 0..program.entropy.between(1, 3) {
        program.function();
    }
    program.entry();

    let expectation = match (refused, portable) {
        (true, _) => Expectation::Refused(program.plant_forbidden_type(layout.widest)),
        (_, true) => Expectation::Portable,
        _ => Expectation::OwnLayout,
    };
    let (module, mut bulk) = (program.module, entropy.fork());
    let input = |_| {
        let mut data = [0; DATA_BYTES];
        bulk.fill(&mut data);
        let args = vec![DATA, values::corner(&mut bulk), bulk.bits()];
        Input { args, data, expected: None }
    };
    let inputs = (0..if refused { 0 } else { inputs }).map(input).collect();
    Case { module, layout, access, style, expectation, compiled, inputs }
}

struct Program<'a, 'bytes> {
    entropy: &'a mut Entropy<'bytes>,
    module: Module,
    /// The wide scalars that its slots may hold.
    wide: &'static [Type],
    /// How many containers in eight ask for the large mode.
    large_eighths: usize,
    portable: bool,
}

/// A function that is being written. All that it knows of dominates the current block.
struct Body<'p, 'a, 'bytes> {
    program: &'p mut Program<'a, 'bytes>,
    b: Builder,
    /// The types that its containers and calls mostly take, so that they often fit each other.
    palette: Vec<Type>,
    /// Values, each with the type of the fields that it suits.
    values: Vec<(Type, Value)>,
    containers: Vec<Known>,
    /// Numbers that change from input to input.
    sources: Vec<Value>,
    digest: Value,
    /// In the entry: the data's address, and how much of it has been given out.
    data: Option<(Value, u64)>,
    in_loop: bool,
}

impl Program<'_, '_> {
    fn scalar(&mut self) -> Type {
        let is_wide = !self.wide.is_empty() && self.entropy.one_in(3);
        self.entropy.pick(if is_wide { self.wide } else { NARROW })
    }

    fn container(&mut self, record: u16, args: &[Type]) -> Container {
        Container {
            record,
            args: self.module.generics.intern(args).expect("these types are small"),
        }
    }

    /// Any record, or a slot by itself, with arguments from `palette`.
    fn any_container(&mut self, palette: &[Type]) -> Container {
        let records = &self.module.generics.records;
        let index = self.entropy.below(records.len() + 1);
        let (record, count) = records
            .get(index)
            .map_or((Container::SLOT, 1), |record| (index as u16, record.type_params.len()));
        let args = Vec::from_iter((0..count).map(|_| self.entropy.pick(palette)));
        self.container(record, &args)
    }

    /// One or two type parameters, with their names.
    fn type_params(&mut self) -> (Vec<Type>, Vec<String>) {
        let count = 1 + usize::from(self.entropy.one_in(3));
        (0..).map(Type::Param).zip(["T", "U"].map(str::to_owned)).take(count).unzip()
    }

    fn record(&mut self) {
        let (index, (params, type_params)) =
            (self.module.generics.records.len(), self.type_params());
        let mut types = params.clone();
        for _ in 0..self.entropy.below(3) {
            let ty = match self.entropy.below(4) {
                0 => self.entropy.pick(&params),
                1 => Type::Ref(self.container(index as u16, &params)),
                _ => self.scalar(),
            };
            types.insert(self.entropy.below(types.len() + 1), ty);
        }
        let fields = ('a'..).zip(types).map(|(name, ty)| Field { name: name.into(), ty }).collect();
        self.module.generics.records.push(Record {
            name: format!("R{index}"),
            type_params,
            fields,
        });
    }

    /// It takes the digest first, and gives it last.
    fn function(&mut self) {
        let (mut generic, mut type_params) = self.type_params();
        if self.entropy.one_in(4) {
            (generic, type_params) = (vec![self.scalar().value()], Vec::new());
        }
        let mut palette = [&generic[..], &generic[..]].concat();
        palette.push(self.scalar());
        let mut params = vec![Type::I64];
        for _ in 0..self.entropy.weighted(&[1, 3, 3]) {
            let again =
                params.last().filter(|ty| matches!(ty, Type::Ref(_)) && self.entropy.one_in(2));
            let ty = again.copied().unwrap_or_else(|| Type::Ref(self.any_container(&palette)));
            params.push(ty);
        }
        for &ty in &generic {
            let holds = |param: &Type| matches!(param, Type::Ref(c) if self.module.generics.args(c.args).contains(&ty));
            if !params.iter().any(holds) || self.entropy.one_in(2) {
                params.push(ty);
            }
        }
        let extra = self.entropy.pick(&[&generic[..], &params[1..]].concat());
        let results = if self.entropy.one_in(4) { vec![Type::I64] } else { vec![extra, Type::I64] };

        let mut body = Body::new(self, Signature::new(&params, &results), palette, 0);
        for (at, &ty) in params.iter().enumerate().skip(1) {
            let value = body.b.param(Block::ENTRY, at);
            match ty {
                Type::Ref(container) => {
                    body.containers.push(Known::new(value, container, Life::Caller))
                }
                _ => body.values.push((ty, value)),
            }
        }
        body.read_each(&generic);
        body.statements(2, 5);
        let extra = (results.len() == 2).then(|| match extra {
            Type::Ref(container) => {
                body.existing(container, Life::Caller).expect("a parameter").value
            }
            _ => body.value(extra),
        });
        let is_concrete = type_params.is_empty();
        body.ret(extra);
        let symbol = body.finish(type_params);
        if is_concrete && self.entropy.one_in(2) {
            self.relay(symbol);
        }
    }

    /// A function that looks at its arguments, and hands them to `callee` in a tail call.
    fn relay(&mut self, callee: Symbol) {
        let signature = self.module.declarations[callee.0 as usize].signature.clone();
        let mut body = Body::new(self, signature, vec![Type::I8], 0);
        let mut args = body.b.switch_to(Block::ENTRY);
        args[1..].iter().for_each(|&arg| body.observe(arg, body.b.ty(arg)));
        args[0] = body.digest;
        let callee = body.concrete_callee(callee);
        body.b.tail_call(callee, &args);
        body.finish(Vec::new());
    }

    fn entry(&mut self) {
        let palette = Vec::from_iter((0..self.entropy.between(1, 3)).map(|_| self.scalar()));
        let mut body = Body::new(self, entry_signature(), palette, 1);
        body.sources.push(body.b.param(Block::ENTRY, 2));
        body.data = Some((body.b.param(Block::ENTRY, 0), 0));
        let first = body.any_new_container();
        if first.life == Life::Data && body.entropy().one_in(4) {
            body.palette.push(Type::Ref(first.container));
        }
        body.call();
        body.statements(3, 8);
        for _ in 0..3 {
            body.get();
        }
        body.ret(None);
        body.finish(Vec::new());
    }
}

impl<'p, 'a, 'bytes> Body<'p, 'a, 'bytes> {
    /// Starts a function whose parameter at `digest` is an `i64`.
    fn new(
        program: &'p mut Program<'a, 'bytes>,
        signature: Signature,
        palette: Vec<Type>,
        digest: usize,
    ) -> Self {
        let b = Builder::new(signature);
        let digest = b.param(Block::ENTRY, digest);
        let (values, containers, sources) = (Vec::new(), Vec::new(), vec![digest]);
        Self {
            program,
            b,
            palette,
            values,
            containers,
            sources,
            digest,
            data: None,
            in_loop: false,
        }
    }

    fn entropy(&mut self) -> &mut Entropy<'bytes> {
        self.program.entropy
    }

    fn ret(&mut self, extra: Option<Value>) {
        self.b.ret(&Vec::from_iter(extra.into_iter().chain([self.digest])));
    }

    fn finish(self, type_params: Vec<String>) -> Symbol {
        let (module, function) = (&mut self.program.module, self.b.finish());
        let name =
            self.data.map_or_else(|| format!("f{}", module.declarations.len()), |_| "main".into());
        let symbol = module.declare(name, function.signature.clone());
        module.declarations[symbol.0 as usize].type_params = type_params;
        module.define(symbol, function);
        symbol
    }
}
