//! Instruction selection: what all targets share.
//!
//! It walks backwards, so every use of a value is met before its definition. A pure instruction
//! whose register nobody has asked for, because it is dead or was folded into its users, is skipped.

mod address;
mod calls;
mod chains;
mod emit;
mod locals;

pub use address::Address;
pub use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::allocate::{allocator_class, physical_set};
use super::frame::Needs;
use super::mir::{End, Mir, Span};
use super::order::{Order, Part};
use super::{Error, Options};
use crate::ir::cfg::Cfg;
use crate::ir::{
    BinaryOp, Block, ConvertOp, Edge, Function, IntPredicate, Op, Terminator, Trap, Type, Value,
};
use crate::target::{Inst, RegClass, Target, Width};

/// What is known about each value.
#[derive(Debug, Default)]
pub struct Facts {
    values: Vec<Fact>,
    /// The epoch at the end of each machine block.
    final_epochs: Vec<u32>,
    /// For each register, the length of the chain that starts at it.
    links: Vec<u8>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Fact {
    uses: u32,
    /// The machine block that defines it.
    home: u32,
    /// Counts the effects before it that a load or a comparison must not be moved past.
    epoch: u32,
    vreg: Option<VReg>,
    /// Whether its only user has taken over its effect.
    folded: bool,
}

/// The state of selection, and the tools that targets select with.
pub struct Selector<'a> {
    pub function: &'a Function,
    pub options: &'a Options,
    target: &'a Target,
    order: &'a Order,
    facts: &'a mut Facts,
    mir: &'a mut Mir,
    needs: Needs,
    locals: locals::Placement,
    uses_floats: bool,
    /// Where the instruction being selected stands.
    home: u32,
    epoch: u32,
    trap_labels: FxHashMap<Trap, u32>,
    failed_check_label: Option<u32>,
    /// The dispatcher's parameters: an address, and then the arguments of the `goto`.
    dispatched: SmallVec<[VReg; 4]>,
}

pub fn run(
    function: &Function,
    order: &Order,
    target: &Target,
    options: &Options,
    facts: &mut Facts,
    mir: &mut Mir,
) -> Result<Needs, Error> {
    mir.reset(order.parts.len());
    mir.float_slots =
        target.frame.moves(RegClass::Float).map_or(1, |moves| moves.bytes as usize / 8);
    facts.gather(function, order);
    let mut selector = Selector {
        function,
        options,
        target,
        order,
        facts,
        mir,
        needs: Needs::new(calls::abi(target, function.signature.convention)?),
        locals: locals::Placement::default(),
        uses_floats: false,
        home: 0,
        epoch: 0,
        trap_labels: FxHashMap::default(),
        failed_check_label: None,
        dispatched: SmallVec::new(),
    };
    selector.place_locals()?;
    for (label, &(_, part)) in order.parts.iter().enumerate().rev() {
        selector.part(label, part)?;
    }
    let Selector { needs, uses_floats, .. } = selector;
    if !uses_floats {
        // Each clobber costs the allocator time, and nothing here could be hurt by these.
        let integers = physical_set(target.registers.allocatable, RegClass::Int);
        mir.clobbers.iter_mut().for_each(|clobbers| clobbers.intersect_from(integers));
    }

    mir.bundles.reverse();
    for block in &mut mir.blocks {
        let total = mir.bundles.len() as u32;
        block.bundles = Span { start: total - block.bundles.end, end: total - block.bundles.start };
    }
    mir.link_predecessors();
    Ok(needs)
}

impl Facts {
    fn gather(&mut self, function: &Function, order: &Order) {
        self.values.clear();
        self.values.resize(function.nodes.len(), Fact::default());
        self.final_epochs.clear();
        self.links.clear();
        let mut epoch = 0;
        for (home, &(_, part)) in (0..).zip(&order.parts) {
            epoch += 1;
            if let Part::Body(block) = part {
                let (data, values) = (&function[block], &mut self.values);
                data.params.iter().for_each(|param| values[param.index()].home = home);
                for &inst in &data.insts {
                    let op = &function[inst].op;
                    op.each_operand(|operand| values[operand.index()].uses += 1);
                    let fact = &mut values[inst.index()];
                    (fact.home, fact.epoch) = (home, epoch);
                    epoch += u32::from(match op {
                        Op::Binary(op, ..) => op.is_division(),
                        Op::TakeFlags | Op::Alloca(..) => true,
                        _ => !op.has_result(),
                    });
                }
                data.terminator.each_operand(|operand| values[operand.index()].uses += 1);
            }
            self.final_epochs.push(epoch);
        }
    }
}

impl<'a> Selector<'a> {
    fn part(&mut self, label: usize, part: Part) -> Result<(), Error> {
        let (function, start) = (self.function, self.mir.bundles.len());
        (self.home, self.epoch) = (label as u32, self.facts.final_epochs[label]);
        let is_cold = |block: Block| {
            let data = &function[block];
            block != Block::ENTRY && (data.cold || matches!(data.terminator, Terminator::Trap(_)))
        };
        match part {
            Part::Body(block) => {
                self.mir.blocks[label].cold = is_cold(block);
                self.body(block)?;
            }
            Part::Edge(block, arm) => {
                let edge = function[block]
                    .terminator
                    .edges()
                    .nth(arm.into())
                    .expect("a branch has two edges");
                self.mir.blocks[label].cold = is_cold(block) || is_cold(edge.block);
                self.in_order(|s| s.jump(edge));
            }
            Part::Landing(block) => {
                self.mir.blocks[label].landing = true;
                let args = self.dispatched(&function[block].params);
                self.jump_with(self.order.body(block), &args[1..]);
            }
            Part::Dispatcher => {
                self.mir.blocks[label].params =
                    Span::append(&mut self.mir.vregs, self.dispatched.clone());
                self.through(self.target.control.jump_through, self.dispatched[0], None);
                let landings = function.block_ids().filter_map(|block| self.order.landing(block));
                self.end_block(End::Branch, landings.collect::<Vec<_>>());
            }
        }
        self.mir.blocks[label].bundles = Span::new(start, self.mir.bundles.len());
        Ok(())
    }

    /// Runs `select`, which emits forwards, as one step of the backward walk.
    #[inline]
    fn in_order<T>(&mut self, select: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.mir.bundles.len();
        let result = select(self);
        self.mir.bundles[start..].reverse();
        result
    }

    fn body(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.function[block];
        self.in_order(|s| s.terminator(block, &data.terminator))?;
        for &inst in data.insts.iter().rev() {
            let (op, fact) = (self.op(inst), self.facts.values[inst.index()]);
            let wanted =
                if op.is_pure() { fact.vreg.is_some() && !fact.folded } else { !fact.folded };
            if wanted {
                self.epoch = fact.epoch;
                self.in_order(|s| s.instruction(inst))?;
            }
        }
        if block == Block::ENTRY {
            self.in_order(Self::entry);
        } else {
            self.in_order(|s| s.parameters(&data.params));
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let (control, selection) = (&self.target.control, &self.target.selection);
        match *self.op(value) {
            Op::Call(ref call) => return self.call(call),
            Op::Convert(ConvertOp::Bitcast, a) => {
                self.compute(
                    control.bitcast[self.class(value) as usize].at(self.width(value)),
                    value,
                    [a],
                );
            }
            Op::LocalAddr(local) => {
                let address = self.local_address(local, 0);
                self.compute_at(self.target.frame.lea, value, [], address);
            }
            Op::SymbolAddr(symbol) => {
                self.compute(Inst::from(control.symbol_address).symbol(symbol), value, [])
            }
            Op::BlockAddr(block) => {
                let label =
                    self.order.landing(block).unwrap_or_else(|| self.trap_label(Trap::Memory));
                self.compute(control.label_address.label(label), value, []);
            }
            Op::Alloca(size, align) => {
                let (result, size) = (self.def(value), self.reg(size));
                self.allocate(result, size, align);
            }
            Op::TrapIf(condition, trap) => {
                let label = self.trap_label(trap);
                (selection.branch)(self, condition, label);
            }
            _ => (selection.instruction)(self, value),
        }
        Ok(())
    }

    fn terminator(&mut self, block: Block, terminator: &Terminator) -> Result<(), Error> {
        let control = &self.target.control;
        match terminator {
            Terminator::Jump(edge) => self.jump(edge),
            Terminator::Branch(condition, taken, other) => {
                let labels = [self.order.arm(block, 0, taken), self.order.arm(block, 1, other)];
                (self.target.selection.branch)(self, *condition, labels[0]);
                self.attach(control.jump.label(labels[1]), &[]);
                self.end_block(End::Branch, labels);
            }
            Terminator::Goto(address, args) => {
                self.dispatched(args);
                let args: SmallVec<[_; 4]> =
                    [address].into_iter().chain(args).map(|&v| self.reg(v)).collect();
                self.jump_with(self.order.body(Cfg::dispatcher(self.function)), &args);
            }
            Terminator::Return(values) => self.ret(values)?,
            Terminator::TailCall(call) => self.tail_call(call)?,
            Terminator::Trap(code) => {
                self.emit(control.trap.imm(Trap::Code(*code).to_immediate()), &[]);
                self.end_block(End::Exit, []);
            }
        }
        Ok(())
    }

    /// The dispatcher's parameters, for a `goto` with arguments of the types of `like`.
    fn dispatched(&mut self, like: &[Value]) -> SmallVec<[VReg; 4]> {
        if self.dispatched.is_empty() {
            let types = [Type::Ptr].into_iter().chain(self.function.types(like));
            self.dispatched = types.map(|ty| self.fresh(RegClass::of(ty))).collect();
        }
        self.dispatched.clone()
    }

    fn jump(&mut self, edge: &Edge) {
        let args: SmallVec<[_; 16]> = edge.args.iter().map(|&arg| self.reg(arg)).collect();
        self.jump_with(self.order.body(edge.block), &args);
    }

    fn jump_with(&mut self, label: u32, args: &[VReg]) {
        self.tie_arguments(label, args);
        self.mir.blocks[self.home as usize].args =
            Span::append(&mut self.mir.vregs, args.iter().copied());
        self.emit(self.target.control.jump.label(label), &[]);
        self.end_block(End::Branch, [label]);
    }

    fn end_block(&mut self, end: End, successors: impl IntoIterator<Item = u32>) {
        self.last_bundle().end = end;
        let successors = successors.into_iter().map(regalloc2::Block);
        self.mir.blocks[self.home as usize].successors =
            Span::append(&mut self.mir.edges, successors);
    }

    #[inline]
    pub fn op(&self, value: Value) -> &'a Op {
        &self.function[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    #[inline]
    pub fn width(&self, value: Value) -> Width {
        Width::of(self.ty(value))
    }

    fn class(&self, value: Value) -> RegClass {
        RegClass::of(self.ty(value))
    }

    #[inline]
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        self.function.constant(value).map(|bits| self.ty(value).signed(bits))
    }

    pub fn used_once(&self, value: Value) -> bool {
        self.facts.values[value.index()].uses == 1
    }

    fn is_near(&self, value: Value) -> bool {
        self.facts.values[value.index()].home == self.home
    }

    /// Whether the current instruction is certainly the last to need `value`.
    pub fn dies_here(&self, value: Value) -> bool {
        self.used_once(value) && self.is_near(value)
    }

    /// Whether `value`, which has an effect, can be computed here instead of where it stands.
    pub fn can_fold(&self, value: Value) -> bool {
        self.used_once(value) && self.facts.values[value.index()].epoch == self.epoch
    }

    pub fn can_fold_load(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Load(..)) && self.can_fold(value)
    }

    /// Takes `value` over if it can be folded. The caller must then compute it.
    pub fn fold(&mut self, value: Value) -> bool {
        let folds = self.can_fold(value);
        self.facts.values[value.index()].folded |= folds;
        folds
    }

    /// The pointer and offset of `value`, if it is a load that could be taken over.
    pub fn take_load(&mut self, value: Value) -> Option<(Value, i32)> {
        match *self.op(value) {
            Op::Load(pointer, offset) if self.fold(value) => Some((pointer, offset)),
            _ => None,
        }
    }

    /// What `value` shifts left and by how much, if it multiplies by a power of two.
    pub fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let &Op::Binary(op, a, b) = self.op(value) else { return None };
        let count = match (op, self.function.constant(b)?) {
            (BinaryOp::Shl, count) => count as u32 % self.ty(value).bits(),
            (BinaryOp::Mul, factor) if factor.is_power_of_two() => factor.ilog2(),
            _ => return None,
        };
        Some((a, count as u8))
    }

    /// The register of a shift's count, without a mask that the shift applies anyway.
    pub fn shift_count(&mut self, count: Value) -> VReg {
        let needed = u64::from(self.ty(count).bits() - 1);
        match *self.op(count) {
            Op::Binary(BinaryOp::And, bare, mask)
                if self.function.constant(mask).is_some_and(|mask| mask & needed == needed) =>
            {
                self.reg(bare)
            }
            _ => self.reg(count),
        }
    }

    /// The same comparison with any constant second.
    pub fn constant_last(
        &self,
        predicate: IntPredicate,
        a: Value,
        b: Value,
    ) -> (IntPredicate, Value, Value) {
        if self.function.constant(a).is_some() {
            (predicate.swapped(), b, a)
        } else {
            (predicate, a, b)
        }
    }

    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.mir.vreg_count += 1;
        self.facts.links.push(0);
        self.uses_floats |= class == RegClass::Float;
        VReg::new(self.mir.vreg_count - 1, allocator_class(class))
    }

    /// The register that `value` is defined in.
    #[inline]
    pub fn def(&mut self, value: Value) -> VReg {
        self.facts.values[value.index()].vreg.unwrap_or_else(|| {
            let vreg = self.fresh(self.class(value));
            *self.facts.values[value.index()].vreg.insert(vreg)
        })
    }

    /// A register that holds `value`. The bits above a narrow type are junk. A constant is loaded
    /// anew for each use, so call this before starting a bundle.
    #[inline]
    pub fn reg(&mut self, value: Value) -> VReg {
        self.facts.values[value.index()].vreg.unwrap_or_else(|| self.first_reg(value))
    }

    fn first_reg(&mut self, value: Value) -> VReg {
        if let Some(bits) = self.function.constant(value) {
            return (self.target.selection.constant)(self, self.ty(value), bits);
        }
        let mut source = value;
        while self.facts.values[source.index()].vreg.is_none() {
            let Some(inner) = self.same_register(source) else { break };
            source = inner;
        }
        if self.function.constant(source).is_some() {
            return self.first_reg(source);
        }
        let (vreg, mut alias) = (self.def(source), value);
        while let Some(inner) = self.same_register(alias).filter(|_| alias != source) {
            let fact = &mut self.facts.values[alias.index()];
            (fact.vreg, fact.folded, alias) = (Some(vreg), true, inner);
        }
        vreg
    }

    /// The operand of a conversion that changes no bit of its register.
    fn same_register(&self, value: Value) -> Option<Value> {
        match *self.op(value) {
            Op::Convert(ConvertOp::Trunc | ConvertOp::PtrToInt | ConvertOp::IntToPtr, a) => Some(a),
            Op::Convert(ConvertOp::Zext, a)
                if (self.target.selection.clears_upper_bits)(self.function, a) =>
            {
                Some(a)
            }
            _ => None,
        }
    }
}
