//! Register allocation, by regalloc2, and the instructions that come out of it.

use regalloc2::checker::Checker;
use regalloc2::{Allocation, Edit, InstOrEdit, MachineEnv, Output, PReg, PRegSet, RegallocOptions};

use super::frame::Needs;
use super::mir::Mir;
use super::{Error, Options};
use crate::target::{Area, Inst, Mem, Opcode, RegClass, RegSet, Target};

pub fn allocator_class(class: RegClass) -> regalloc2::RegClass {
    [regalloc2::RegClass::Int, regalloc2::RegClass::Float][class as usize]
}

pub fn physical(class: RegClass, register: u8) -> PReg {
    PReg::new(register.into(), allocator_class(class))
}

fn class_and_number(register: PReg) -> (RegClass, u8) {
    (RegClass::ALL[register.class() as usize], register.hw_enc() as u8)
}

pub fn physical_set(set: RegSet, class: RegClass) -> PRegSet {
    set.iter(class).map(|register| physical(class, register)).collect()
}

/// A function with real registers and no frame yet. Every block ends in a jump, and cold ones come last.
#[derive(Debug)]
pub struct Body<'a> {
    pub insts: &'a [Inst],
    pub labels: u32,
    pub spill_bytes: u64,
    /// The registers that its instructions name.
    pub touched: RegSet,
}

#[derive(Default)]
pub struct Allocator {
    context: regalloc2::Ctx,
    insts: Vec<Inst>,
}

impl std::fmt::Debug for Allocator {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Allocator").finish_non_exhaustive()
    }
}

impl Allocator {
    pub fn run(
        &mut self,
        mir: &Mir,
        needs: &Needs,
        target: &Target,
        options: &Options,
    ) -> Result<Body<'_>, Error> {
        let mut usable = target.registers.allocatable;
        if needs.reserves_frame_pointer(options) {
            usable = usable.without(RegSet::of(&[target.registers.fp], &[]));
        }
        let by_class = |set| {
            let [int, float] = RegClass::ALL.map(|class| physical_set(set, class));
            [int, float, PRegSet::empty()]
        };
        let env = MachineEnv {
            preferred_regs_by_class: by_class(usable.without(needs.abi.preserved)),
            non_preferred_regs_by_class: by_class(usable.intersection(needs.abi.preserved)),
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        let settings =
            RegallocOptions { validate_ssa: options.check_allocation, ..Default::default() };
        let output = regalloc2::run_with_ctx(mir, &env, &settings, &mut self.context)
            .map_err(|error| Error::Allocation(error.to_string()))?;
        if options.check_allocation {
            let mut checker = Checker::new(mir, &env);
            checker.prepare(output);
            checker.run().map_err(|errors| Error::Allocation(format!("{errors:?}")))?;
        }

        self.insts.clear();
        let mut writer =
            Writer { mir, output, target, insts: &mut self.insts, touched: RegSet::default() };
        for cold in [false, true] {
            for index in (0..mir.blocks.len()).filter(|&index| mir.blocks[index].cold == cold) {
                writer.block(index, options)?;
            }
        }
        let touched = writer.touched;
        self.insts.extend(&mir.stubs);
        Ok(Body {
            insts: &self.insts,
            labels: mir.labels,
            spill_bytes: 8 * output.num_spillslots as u64,
            touched,
        })
    }
}

struct Writer<'a> {
    mir: &'a Mir,
    output: &'a Output,
    target: &'a Target,
    insts: &'a mut Vec<Inst>,
    touched: RegSet,
}

impl Writer<'_> {
    fn block(&mut self, index: usize, options: &Options) -> Result<(), Error> {
        self.insts.push(Opcode::LABEL.label(index as u32));
        if self.mir.blocks[index].landing && options.cf_protection {
            self.insts.extend(self.target.frame.landing.map(|landing| landing.imm(1)));
        }
        for item in self.output.block_insts_and_edits(self.mir, regalloc2::Block::new(index)) {
            match item {
                InstOrEdit::Inst(bundle) => self.bundle(bundle),
                InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(from, to)?,
            }
        }
        Ok(())
    }

    fn register(&mut self, allocation: Allocation) -> u8 {
        let (class, number) = class_and_number(PReg::from_index(allocation.index()));
        self.touched.insert(class, number);
        number
    }

    fn bundle(&mut self, bundle: regalloc2::Inst) {
        let mut allocations = self.output.inst_allocs(bundle).iter();
        for mut inst in
            self.mir.insts[self.mir.bundles[bundle.index()].insts.range()].iter().copied()
        {
            let count = self.target.family(inst.opcode).registers();
            let base = (inst.mem.area == Area::Register).then_some(&mut inst.mem.base);
            let index = (inst.mem.scale != 0).then_some(&mut inst.mem.index);
            for (field, &allocation) in
                inst.regs[..count].iter_mut().chain(base).chain(index).zip(&mut allocations)
            {
                *field = self.register(allocation);
            }
            let copies = self.target.frame.classes.iter().any(|moves| moves.copy == inst.opcode);
            if !(copies && inst.regs[0] == inst.regs[1]) {
                self.insts.push(inst);
            }
        }
        // What is left are a call's arguments and results.
        for &allocation in allocations {
            self.register(allocation);
        }
    }

    fn copy(&mut self, from: Allocation, to: Allocation) -> Result<(), Error> {
        let class = from.as_reg().or(to.as_reg()).map(|register| class_and_number(register).0);
        let moves = class.and_then(|class| self.target.frame.moves(class));
        let moves =
            moves.ok_or_else(|| Error::Allocation(format!("nothing moves {from} to {to}")))?;
        let slot = |slot: Allocation| Mem::within(Area::Spills, 8 * slot.index() as i32);
        let inst = match (from.is_reg(), to.is_reg()) {
            (true, true) => Inst::new(moves.copy, &[self.register(to), self.register(from)]),
            (true, false) => Inst::new(moves.spill, &[self.register(from)]).mem(slot(to)),
            (false, _) => Inst::new(moves.reload, &[self.register(to)]).mem(slot(from)),
        };
        self.insts.push(inst);
        Ok(())
    }
}
