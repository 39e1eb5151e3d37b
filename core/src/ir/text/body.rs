//! Reads the lines of one function.

use rustc_hash::FxHashMap;

use super::line::Line;
use super::{Parsed, SourceMap, results_and_convention};
use crate::ir::{
    BinaryOp, Block, Call, Callee, Convention, ConvertOp, Edge, FloatPredicate, Function,
    IntPredicate, Local, LocalData, Module, Node, Op, Place, Symbol, Terminator, Trap, Type,
    UnaryOp, Value, Values,
};

/// What lies outside the function.
pub struct Scope<'a> {
    pub module: &'a Module,
    pub symbols: &'a FxHashMap<&'a str, Symbol>,
    pub symbol: Symbol,
}

/// A value's name, from its first mention on.
struct Named {
    value: Value,
    defined: bool,
}

struct Parser<'a> {
    scope: Scope<'a>,
    function: Function,
    values: FxHashMap<&'a str, Named>,
    blocks: FxHashMap<&'a str, Block>,
    locals: FxHashMap<&'a str, Local>,
    /// Each use of a name, with the type that its line asks for. A definition may come later.
    mentions: Vec<(&'a str, Option<Type>)>,
}

pub fn parse<'a>(
    scope: Scope<'a>,
    map: &mut SourceMap,
    header: &Line<'a>,
    params: &[&'a str],
    lines: &[Line<'a>],
) -> Parsed<Function> {
    let symbol = scope.symbol;
    let mut note = |place, line: &Line| map.spans.insert((symbol, place), line.span());
    let mut parser = Parser {
        function: Function::new(scope.module.declarations[symbol.0 as usize].signature.clone()),
        scope,
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        locals: FxHashMap::default(),
        mentions: Vec::new(),
    };
    parser.name_params(header, Block::ENTRY, params)?;

    let (locals, code) = lines.split_at(lines.iter().take_while(|line| !line.is_label()).count());
    for line in locals {
        note(Place::Local(parser.local(*line)?), line);
    }
    if code.is_empty() {
        return Err(header.error("this function has no block"));
    }
    // Labels first, so that a jump may name a block that comes later.
    for line in code.iter().filter(|line| line.is_label()) {
        note(Place::Block(parser.label(*line)?), line);
    }
    for (block, lines) in (0..).map(Block).zip(code.chunk_by(|_, next| !next.is_label())) {
        let [_, insts @ .., last] = lines else {
            return Err(lines[0].error("this block is empty"));
        };
        for line in insts {
            let inst = parser.instruction(*line)?;
            parser.function[block].insts.push(inst);
            note(Place::Inst(inst), line);
        }
        parser.function[block].terminator = parser.terminator(*last)?;
        note(Place::Terminator(block), last);
    }
    parser.check_mentions(header)?;
    Ok(parser.function)
}

const TERMINATORS: [&str; 6] = ["jump", "branch", "goto", "ret", "tailcall", "trap"];

fn look_up<T: Copy>(line: &Line, names: &FxHashMap<&str, T>, name: &str) -> Parsed<T> {
    names.get(name).copied().ok_or_else(|| line.error_at(name, format!("`{name}` is not defined")))
}

fn twice(line: &Line, name: &str) -> super::ParseError {
    line.error_at(name, format!("`{name}` is defined twice"))
}

impl<'a> Parser<'a> {
    fn local(&mut self, mut line: Line<'a>) -> Parsed<Local> {
        if !line.eat("local") {
            return Err(line.expected("`local` or a label such as `entry:`"));
        }
        let name = line.name('$')?;
        line.expect("size")?;
        let size = line.number("a size in bytes")?;
        let align = alignment(&mut line)?;
        let local = Local(self.function.locals.len() as u32);
        self.function.locals.push(LocalData { size, align });
        match self.locals.insert(name, local) {
            Some(_) => Err(twice(&line, name)),
            None => line.end().map(|()| local),
        }
    }

    fn label(&mut self, mut line: Line<'a>) -> Parsed<Block> {
        let name = line.label()?;
        let params = if line.peek() == "(" { line.list(Line::param)? } else { Vec::new() };
        let (names, types): (Vec<_>, Vec<_>) = params.into_iter().unzip();
        let block = match (self.blocks.is_empty(), names.is_empty()) {
            (true, true) => Block::ENTRY,
            (true, false) => {
                return Err(line.error("the entry block takes the function's parameters"));
            }
            (false, _) => self.function.add_block(&types),
        };
        self.name_params(&line, block, &names)?;
        self.function[block].cold = line.eat("cold");
        line.expect(":")?;
        match self.blocks.insert(name, block) {
            Some(_) => Err(twice(&line, name)),
            None => line.end().map(|()| block),
        }
    }

    fn name_params(&mut self, line: &Line, block: Block, names: &[&'a str]) -> Parsed<()> {
        for (name, &value) in names.iter().zip(&self.function[block].params) {
            if self.values.insert(name, Named { value, defined: true }).is_some() {
                return Err(twice(line, name));
            }
        }
        Ok(())
    }

    fn named(&mut self, name: &'a str) -> &mut Named {
        let reserve =
            || Named { value: self.function.add_node(Type::I8, Op::Param), defined: false };
        self.values.entry(name).or_insert_with(reserve)
    }

    fn define(&mut self, line: &Line, name: &'a str, node: Node) -> Parsed<Value> {
        let named = self.named(name);
        let value = named.value;
        if std::mem::replace(&mut named.defined, true) {
            return Err(twice(line, name));
        }
        self.function[value] = node;
        Ok(value)
    }

    fn check_mentions(&self, line: &Line) -> Parsed<()> {
        for &(name, wanted) in &self.mentions {
            let Named { value, defined } = self.values[name];
            let found = self.function[value].ty;
            let message = match wanted {
                _ if !defined => format!("`{name}` is not defined"),
                Some(ty) if ty != found => format!("`{name}` has type {found}, but {ty} is needed"),
                _ => continue,
            };
            return Err(line.error_at(name, message));
        }
        Ok(())
    }

    /// A name or a constant. Either may follow a type, which a constant needs if none is `implied`.
    fn operand(&mut self, line: &mut Line<'a>, implied: Option<Type>) -> Parsed<Value> {
        let ty = line.maybe(Type::from_name).or(implied);
        if line.peek().starts_with('%') {
            let name = line.name('%')?;
            self.mentions.push((name, ty));
            return Ok(self.named(name).value);
        }
        let ty = ty.ok_or_else(|| line.expected("a value, or a type and a constant"))?;
        Ok(self.function.add_node(ty, Op::Const(line.literal(ty)?)))
    }

    fn operands<const N: usize>(
        &mut self,
        line: &mut Line<'a>,
        types: [Option<Type>; N],
    ) -> Parsed<[Value; N]> {
        let mut values = [Value(0); N];
        for (index, ty) in types.into_iter().enumerate() {
            if index > 0 {
                line.expect(",")?;
            }
            values[index] = self.operand(line, ty)?;
        }
        Ok(values)
    }

    /// Operands in parentheses, which may be left out when there are none. `implied` gives the type
    /// at each position.
    fn arguments(
        &mut self,
        line: &mut Line<'a>,
        implied: impl Fn(&Function, usize) -> Option<Type>,
    ) -> Parsed<Values> {
        if line.peek() != "(" {
            return Ok(Values::new());
        }
        let mut positions = 0..;
        let ty = |function: &Function, at: Option<usize>| implied(function, at?);
        Ok(line.list(|line| self.operand(line, ty(&self.function, positions.next())))?.into())
    }

    fn block(&self, line: &mut Line<'a>) -> Parsed<Block> {
        let name = line.label()?;
        look_up(line, &self.blocks, name)
    }

    fn symbol(&self, line: &mut Line<'a>) -> Parsed<Symbol> {
        let name = line.name('@')?;
        look_up(line, self.scope.symbols, name)
    }

    fn edge(&mut self, line: &mut Line<'a>) -> Parsed<Edge> {
        let block = self.block(line)?;
        let implied =
            |function: &Function, at: usize| Some(function[*function[block].params.get(at)?].ty);
        Ok(Edge { block, args: self.arguments(line, implied)? })
    }

    /// A call without its results, and their types. An indirect one has `default` as its convention
    /// unless it names another.
    fn call(&mut self, line: &mut Line<'a>, default: Convention) -> Parsed<(Call, Vec<Type>)> {
        let (callee, args, results, convention) = if line.peek().starts_with('@') {
            let symbol = self.symbol(line)?;
            let signature = &self.scope.module.declarations[symbol.0 as usize].signature;
            let args = self.arguments(line, |_, at| signature.params.get(at).copied())?;
            (Callee::Direct(symbol), args, signature.results.clone(), signature.convention)
        } else {
            let address = self.operand(line, Some(Type::Ptr))?;
            let args = self.arguments(line, |_, _| None)?;
            let (results, convention) = results_and_convention(line)?;
            (Callee::Indirect(address), args, results, convention.unwrap_or(default))
        };
        Ok((Call { callee, convention, args, results: Values::new() }, results))
    }

    fn instruction(&mut self, mut line: Line<'a>) -> Parsed<Value> {
        let mut names = Vec::new();
        if line.peek().starts_with('%') {
            names = line.separated(|line| line.name('%'))?;
            line.expect("=")?;
        }
        let miscounted = |line: &Line, count: usize| {
            line.error(format!("this gives {count} results, but {} are named", names.len()))
        };
        let inst = if line.eat("call") {
            let (mut call, types) = self.call(&mut line, Convention::C)?;
            if !names.is_empty() && names.len() != types.len() {
                return Err(miscounted(&line, types.len()));
            }
            for (index, &ty) in types.iter().enumerate() {
                call.results.push(match names.get(index) {
                    Some(name) => self.define(&line, name, Node { ty, op: Op::Param })?,
                    None => self.function.add_node(ty, Op::Param),
                });
            }
            self.function.add_node(Type::I8, Op::Call(Box::new(call)))
        } else {
            let (ty, op) = self.operation(&mut line)?;
            match (&names[..], op.has_result()) {
                ([], _) => self.function.add_node(ty, op),
                ([name], true) => self.define(&line, name, Node { ty, op })?,
                (_, has_result) => return Err(miscounted(&line, has_result.into())),
            }
        };
        line.end().map(|()| inst)
    }

    fn operation(&mut self, line: &mut Line<'a>) -> Parsed<(Type, Op)> {
        const POINTER: Option<Type> = Some(Type::Ptr);
        if let Some(op) = line.maybe(UnaryOp::from_name) {
            let ty = line.ty()?;
            return Ok((ty, Op::Unary(op, self.operand(line, Some(ty))?)));
        }
        if let Some(op) = line.maybe(BinaryOp::from_name) {
            let ty = line.ty()?;
            let [a, b] = self.operands(line, [ty, op.second_type(ty)].map(Some))?;
            return Ok((ty, Op::Binary(op, a, b)));
        }
        if let Some(op) = line.maybe(ConvertOp::from_name) {
            return Ok((line.ty()?, Op::Convert(op, self.operand(line, None)?)));
        }
        let start = *line;
        Ok(match line.take() {
            "fma" => {
                let ty = line.ty()?;
                let [a, b, c] = self.operands(line, [Some(ty); 3])?;
                (ty, Op::Fma(a, b, c))
            }
            "icmp" => {
                let predicate = line.need("an integer predicate", IntPredicate::from_name)?;
                let [a, b] = line.ty().and_then(|ty| self.operands(line, [Some(ty); 2]))?;
                (Type::I8, Op::Icmp(predicate, a, b))
            }
            "fcmp" => {
                let predicate = line.need("a float predicate", FloatPredicate::from_name)?;
                let [a, b] = line.ty().and_then(|ty| self.operands(line, [Some(ty); 2]))?;
                (Type::I8, Op::Fcmp(predicate, a, b))
            }
            "select" => {
                let ty = line.ty()?;
                let [condition, a, b] = self.operands(line, [None, Some(ty), Some(ty)])?;
                (ty, Op::Select(condition, a, b))
            }
            "load" => (line.ty()?, Op::Load(self.operand(line, POINTER)?, offset(line)?)),
            "store" => {
                let [value, pointer] = self.operands(line, [None, POINTER])?;
                (Type::I8, Op::Store(value, pointer, offset(line)?))
            }
            "addr" if line.peek().starts_with('@') => {
                (Type::Ptr, Op::SymbolAddr(self.symbol(line)?))
            }
            "addr" if line.peek().starts_with('$') => {
                let name = line.name('$')?;
                (Type::Ptr, Op::LocalAddr(look_up(line, &self.locals, name)?))
            }
            "addr" => (Type::Ptr, Op::BlockAddr(self.block(line)?)),
            "alloca" => {
                (Type::Ptr, Op::Alloca(self.operand(line, Some(Type::I64))?, alignment(line)?))
            }
            "trap_if" => {
                let condition = self.operand(line, None)?;
                line.expect(",")?;
                let trap =
                    if line.eat("division") { Trap::Division } else { Trap::Code(code(line)?) };
                (Type::I8, Op::TrapIf(condition, trap))
            }
            "set_rounding" => (Type::I8, Op::SetRounding(self.operand(line, Some(Type::I32))?)),
            "take_flags" => (Type::I32, Op::TakeFlags),
            word if TERMINATORS.contains(&word) => {
                return Err(
                    start.error(format!("`{word}` ends its block, so a label must follow it"))
                );
            }
            _ => return Err(start.expected("an instruction")),
        })
    }

    fn terminator(&mut self, mut line: Line<'a>) -> Parsed<Terminator> {
        let line = &mut line;
        let terminator = match line.take() {
            "jump" => Terminator::Jump(self.edge(line)?),
            "branch" => {
                let condition = self.operand(line, None)?;
                let taken = line.expect(",").and_then(|()| self.edge(line))?;
                Terminator::Branch(
                    condition,
                    taken,
                    line.expect(",").and_then(|()| self.edge(line))?,
                )
            }
            "goto" => Terminator::Goto(
                self.operand(line, Some(Type::Ptr))?,
                self.arguments(line, |_, _| None)?,
            ),
            "ret" if line.at_end() => Terminator::Return(Values::new()),
            "ret" => {
                let mut types = self.function.signature.results.clone().into_iter();
                Terminator::Return(line.separated(|line| self.operand(line, types.next()))?.into())
            }
            "tailcall" => {
                let (call, _) = self.call(line, self.function.signature.convention)?;
                Terminator::TailCall(Box::new(call))
            }
            "trap" => Terminator::Trap(code(line)?),
            _ => {
                let choices = TERMINATORS.join("`, `");
                return Err(line.error(format!("a block must end in one of `{choices}`")));
            }
        };
        line.end().map(|()| terminator)
    }
}

fn offset(line: &mut Line) -> Parsed<i32> {
    if line.eat(",") { line.number("an offset of 32 bits") } else { Ok(0) }
}

fn alignment(line: &mut Line) -> Parsed<u32> {
    if line.eat("align") { line.number("an alignment") } else { Ok(16) }
}

fn code(line: &mut Line) -> Parsed<u16> {
    line.number("a trap code from 0 to 65535")
}
