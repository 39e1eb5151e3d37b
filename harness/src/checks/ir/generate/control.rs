//! Branches, loops, computed jumps, calls and ways out.

use dissent_core::ir::{
    BinaryOp, Block, Callee, Edge, IntPredicate, Op, Symbol, Terminator, Trap, Type, Value,
};

use super::Generator;

impl Generator<'_, '_> {
    fn operands(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.operand(ty)).collect()
    }

    /// Continues in `block`, with its parameters from `skip` on in scope.
    fn enter(&mut self, block: Block, skip: usize) {
        self.b.switch_to(block).into_iter().skip(skip).for_each(|param| self.define(param));
    }

    /// A few statements in `block`, whose values go out of scope after `end`.
    fn scope(&mut self, block: Block, skip: usize, end: impl FnOnce(&mut Self, usize)) {
        let (known, regions) = (self.known.len(), self.regions.len());
        self.enter(block, skip);
        self.depth += 1;
        for _ in 0..self.entropy.below(5).min(self.budget) {
            self.statement();
        }
        end(self, known);
        self.depth -= 1;
        self.known.truncate(known);
        self.regions.truncate(regions);
    }

    /// The arguments of an edge out of a scope, which then has nothing unobserved left.
    fn closing_operands(&mut self, types: &[Type], known: usize) -> Vec<Value> {
        let args = self.operands(types);
        self.observe_from(known);
        args
    }

    pub fn diamond(&mut self) {
        let types = self.types(4);
        let (join, mut arms) = (self.b.block(&types), Vec::new());
        let edges = [(); 2].map(|()| {
            if self.entropy.one_in(4) {
                return Edge::new(join, &self.operands(&types));
            }
            let types = if self.entropy.one_in(4) { self.types(2) } else { Vec::new() };
            let arm = if self.entropy.one_in(5) {
                self.b.cold_block(&types)
            } else {
                self.b.block(&types)
            };
            arms.push(arm);
            Edge::new(arm, &self.operands(&types))
        });
        let ([taken, other], condition) = (edges, self.condition());
        self.b.branch(condition, taken, other);
        for arm in arms {
            self.scope(arm, 0, |this, known| {
                let args = this.closing_operands(&types, known);
                this.b.jump(join, &args);
            });
        }
        self.enter(join, 0);
    }

    /// The arguments for a first round: a count from 1 to 4, and values to carry.
    fn first_round(&mut self, counter: Type, carried: &[Type]) -> Vec<Value> {
        let seed = self.operand(counter);
        let low = self.b.binary_imm(BinaryOp::And, seed, 3);
        [vec![self.b.binary_imm(BinaryOp::Add, low, 1)], self.operands(carried)].concat()
    }

    /// Counts down the first parameter of `header`, and gives the next round's arguments and
    /// whether there is one.
    fn next_round(&mut self, header: Block, carried: &[Type], known: usize) -> (Vec<Value>, Value) {
        let args = self.closing_operands(carried, known);
        let left = self.b.binary_imm(BinaryOp::Sub, self.b.param(header, 0), 1);
        let again =
            if self.entropy.one_in(3) { left } else { self.b.icmp_imm(IntPredicate::Sgt, left, 0) };
        ([vec![left], args].concat(), again)
    }

    /// A loop of one block, or of two that can each be entered first.
    pub fn bounded_loop(&mut self) {
        let most = self.entropy.pick(&[2, 4, 4, 20]);
        let (counter, carried) = (self.int_type(), self.types(most));
        let params = [&[counter], &carried[..]].concat();
        let first = self.b.block(&params);
        let second = if self.entropy.one_in(4) { self.b.block(&params) } else { first };
        let (exit, args) = (self.b.block(&carried), self.first_round(counter, &carried));
        if first == second {
            self.b.jump(first, &args);
        } else {
            let condition = self.condition();
            self.b.branch(condition, Edge::new(first, &args), Edge::new(second, &args));
        }
        self.repeats *= 4;
        for (header, next) in
            [(first, second), (second, first)].into_iter().take(1 + usize::from(first != second))
        {
            self.scope(header, 1, |this, known| {
                let (args, again) = this.next_round(header, &carried, known);
                this.b.branch(again, Edge::new(next, &args), Edge::new(exit, &args[1..]));
            });
        }
        self.repeats /= 4;
        self.enter(exit, 0);
    }

    /// Blocks that go to one another by address. Since any `goto` may reach any of them, a function
    /// has one such group.
    pub fn state_machine(&mut self) {
        let carried = self.types(3);
        let params = [&[Type::I32], &carried[..]].concat();
        let states = Vec::from_iter((0..self.entropy.between(1, 3)).map(|_| self.b.block(&params)));
        let exit = self.b.block(&params);
        let address = |this: &mut Self, block| this.b.push(Type::Ptr, Op::BlockAddr(block));
        let addresses = Vec::from_iter(states.iter().map(|&state| address(self, state)));
        let some_state = |this: &mut Self| {
            let (condition, a, b) =
                (this.condition(), this.entropy.pick(&addresses), this.entropy.pick(&addresses));
            this.b.select(condition, a, b)
        };
        let (start, args) = (some_state(self), self.first_round(Type::I32, &carried));
        self.b.terminate(Terminator::Goto(start, args.into()));
        self.repeats *= 4;
        for state in states {
            self.scope(state, 1, |this, known| {
                let (next, out) = (some_state(this), address(this, exit));
                let (args, again) = this.next_round(state, &carried, known);
                let to = this.b.select(again, next, out);
                this.b.terminate(Terminator::Goto(to, args.into()));
            });
        }
        self.repeats /= 4;
        self.enter(exit, 1);
    }

    pub fn side_exit(&mut self) {
        let condition =
            if self.entropy.one_in(4) { self.condition() } else { self.rare_condition() };
        let exit = if self.entropy.one_in(2) { self.b.cold_block(&[]) } else { self.b.block(&[]) };
        self.b.exit_if(condition, exit);
        let rest = self.b.current;
        // What the exit uses must still be observed on the way that does not take it.
        let known = self.known.clone();
        self.scope(exit, 0, |this, known| {
            if this.entropy.one_in(4) {
                this.observe_from(known);
                this.b.terminate(Terminator::Trap(this.entropy.bits() as u16));
            } else {
                this.leave(known);
            }
        });
        (self.known, self.b.current) = (known, rest);
    }

    pub fn conditional_trap(&mut self) {
        let condition =
            if self.entropy.one_in(4) { self.condition() } else { self.rare_condition() };
        self.b.trap_if(condition, Trap::Code(self.entropy.below(3) as u16));
    }

    /// A test of one bit that skips more code than AArch64's shortest branch can.
    pub fn long_detour(&mut self) {
        let (a, bit) = (self.variable(Type::I64), self.entropy.below(64));
        let (condition, detour, join) =
            (self.b.binary_imm(BinaryOp::And, a, 1 << bit), self.b.block(&[]), self.b.block(&[]));
        self.b.branch(condition, join, detour);
        self.b.switch_to(detour);
        let mut junk = self.entropy.fork();
        for _ in 0..self.entropy.between(1630, 1700) {
            let value = self.b.constant(Type::I64, junk.bits());
            self.b.store(value, self.regions[0].start, 8 * junk.below(8) as i32);
        }
        self.b.jump(join, &[]);
        self.b.switch_to(join);
    }

    /// A function that has been generated, named directly or by address, and arguments for it.
    fn callee(&mut self, symbol: Symbol) -> (Callee, Vec<Value>) {
        let callee = match self.entropy.one_in(3) {
            true => Callee::Indirect(self.b.push(Type::Ptr, Op::SymbolAddr(symbol))),
            false => Callee::Direct(symbol),
        };
        let params = &self.module.declarations[symbol.0 as usize].signature.params;
        (callee, [vec![self.regions[0].start], self.visible_operands(&params[1..])].concat())
    }

    pub fn call(&mut self) {
        if self.module.declarations.is_empty() {
            return self.arithmetic();
        }
        let index = self.entropy.below(self.module.declarations.len());
        let (callee, args) = self.callee(Symbol(index as u32));
        for result in self.b.call(callee, &self.module.declarations[index].signature, &args) {
            self.define(result);
        }
    }

    /// Returns or makes a tail call, after observing the values from position `known` on.
    pub fn leave(&mut self, known: usize) {
        let own = self.b.function.signature.clone();
        let next = self.module.functions().find(|(_, function)| {
            let other = &function.signature;
            let in_registers = self
                .target
                .abi(other.convention)
                .is_some_and(|abi| abi.locate_args(other.params.iter().copied()).1 == abi.shadow);
            (other.convention, &other.results) == (own.convention, &own.results) && in_registers
        });
        match next.filter(|_| self.entropy.one_in(2) && self.allows("tailcall")) {
            Some((symbol, _)) => {
                let (callee, args) = self.callee(symbol);
                self.observe_from(known);
                self.b.tail_call(callee, &args);
            }
            None => {
                let results = self.visible_operands(&own.results);
                self.observe_from(known);
                self.b.ret(&results);
            }
        }
    }
}
