//! Our own engines, as subjects and as the reference.

mod embedding;
mod resumption;
mod translating;

use std::ops::Range;

use dissent_core::guest::mips::{Mips32, Mips32El};
use dissent_core::guest::riscv::{Rv32, Rv64};
use dissent_core::guest::{Hart, Isa, Special};
use dissent_core::interp::{Engine, Guest, Machine, Stop};
use dissent_core::memory::{Memory, PAGE_SIZE, Permissions};

use dissent_core::tier::{Statistics, Tuning};

use super::{Failure, Runner, Runs, stray_write};
use crate::check::Tally;
use crate::checks::exec::{Case, Layout, Meter, Outcome, Program, State};
use crate::{Error, Result, panics};

/// A machine of any guest.
pub(crate) trait AnyMachine {
    fn run(&mut self, budget: u64) -> Stop;
    fn pc(&self) -> u64;
    fn set_pc(&mut self, pc: u64);
    fn set_return_trap(&mut self, address: Option<u64>);
    fn skip_instruction(&mut self, size: u8);
    fn retired(&self) -> u64;
    fn hart(&mut self) -> &mut Hart;
    fn memory(&mut self) -> &mut Memory;
    fn tuning(&mut self) -> Option<&mut Tuning>;
    fn statistics(&self) -> Statistics;
    fn compile_ahead(&mut self);
    fn compiler_failure(&self) -> Option<String>;
}

impl<I: Guest<Hart = Hart>> AnyMachine for Machine<I> {
    fn run(&mut self, budget: u64) -> Stop {
        self.run(budget)
    }

    fn pc(&self) -> u64 {
        self.pc()
    }

    fn set_pc(&mut self, pc: u64) {
        self.set_pc(pc);
    }

    fn set_return_trap(&mut self, address: Option<u64>) {
        self.set_return_trap(address);
    }

    fn skip_instruction(&mut self, size: u8) {
        self.skip_instruction(size);
    }

    fn retired(&self) -> u64 {
        self.retired()
    }

    fn hart(&mut self) -> &mut Hart {
        self.hart_mut()
    }

    fn memory(&mut self) -> &mut Memory {
        self.memory_mut()
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        self.tuning_mut()
    }

    fn statistics(&self) -> Statistics {
        self.statistics()
    }

    fn compile_ahead(&mut self) {
        self.compile_ahead();
    }

    fn compiler_failure(&self) -> Option<String> {
        self.compiler_failure().map(ToString::to_string)
    }
}

const MAPPED: &str = "programs and windows lie within their layout";

/// A machine that runs one program after another.
pub(crate) struct Rig {
    pub machine: Box<dyn AnyMachine>,
    engine: Engine,
    isa: Isa,
    layout: Layout,
    loaded: Vec<Range<u64>>,
    /// It takes part in one batch of this many.
    rarity: u64,
}

impl Rig {
    pub fn new(engine: Engine, isa: Isa, layout: Layout) -> Result<Self> {
        let tuning = translating::tuning(engine);
        let mut machine: Box<dyn AnyMachine> = match isa.base() {
            Isa::MIPS32 => Box::new(Machine::<Mips32>::with_tuning(isa, engine, tuning)),
            Isa::MIPS32EL => Box::new(Machine::<Mips32El>::with_tuning(isa, engine, tuning)),
            Isa::RV32 => Box::new(Machine::<Rv32>::with_tuning(isa, engine, tuning)),
            _ => Box::new(Machine::<Rv64>::with_tuning(isa, engine, tuning)),
        };
        machine.memory().map(layout.code_area(), Permissions::all()).map_err(Error::new)?;
        for area in layout.data_areas() {
            machine.memory().map(area, Permissions::WRITE).map_err(Error::new)?;
        }
        let mut rig = Self { machine, engine, isa, layout, loaded: Vec::new(), rarity: 1 };
        if !Engine::INTERPRETERS.contains(&engine) {
            rig.fill_tables();
        }
        Ok(rig)
    }

    /// Has a slow engine sit out all but one batch in `batches`, so that it does not throttle the rest.
    pub fn one_batch_in(self, batches: u64) -> Self {
        Self { rarity: batches, ..self }
    }

    /// Replaces the last program.
    pub fn load(&mut self, program: &Program) {
        let memory = self.machine.memory();
        for old in self.loaded.drain(..) {
            memory.write(old.start, &vec![0; (old.end - old.start) as usize]).expect(MAPPED);
        }
        self.add(program);
    }

    fn add(&mut self, program: &Program) {
        for (address, bytes) in program.segments() {
            self.machine.memory().write(address, &bytes).expect(MAPPED);
            self.loaded.push(address..address + bytes.len() as u64);
        }
    }

    pub fn start(&mut self, pc: u64, state: &State) {
        self.machine.set_pc(pc);
        let hart = self.machine.hart();
        hart.reset(&state.x, &state.f, state.fcsr);
        hart.set_special(Special::Hi, state.hi.into());
        hart.set_special(Special::Lo, state.lo.into());
        for (address, bytes) in self.layout.windows().into_iter().zip(&state.data) {
            self.machine.memory().write(address, bytes).expect(MAPPED);
        }
    }

    pub fn state(&mut self) -> State {
        let mut state = State::of_hart(self.machine.hart());
        for (address, bytes) in self.layout.windows().into_iter().zip(&mut state.data) {
            self.machine.memory().read(address, bytes).expect(MAPPED);
        }
        state
    }

    /// Runs to the end, `slice` instructions at a time.
    fn run_to_end(&mut self, slice: u64) -> Result<Outcome, Failure> {
        let (mut meter, before) = (Meter::default(), self.machine.retired());
        loop {
            let stop = self.machine.run(slice);
            let pc = self.machine.pc();
            meter.retired = self.machine.retired() - before;
            if let Stop::Trap(trap) = stop {
                meter.trap_address = trap.address;
                let mut outcome = Outcome::of_trap(self.state(), pc, trap);
                outcome.meter = Some(meter);
                return Ok(outcome);
            } else if meter.retired >= Program::MAX_STEPS {
                return Err(Failure::out_of_steps());
            }
            meter.pauses = meter.pauses.rotate_left(7) ^ pc ^ meter.retired << 32;
        }
    }

    /// Runs a case whose program is loaded.
    fn run_case(&mut self, case: &Case, runs: &mut Runs) {
        let variety = translating::variety(case);
        for (index, start) in case.starts.iter().enumerate() {
            self.start(case.program.entry, start);
            // The last run is cut into small budgets, which every engine must end at the same places.
            let sliced = index > 0 && index + 1 == case.starts.len();
            let slice = if sliced {
                1 + variety % [13, 211][variety as usize / 256 % 2]
            } else {
                Program::MAX_STEPS
            };
            runs.push(self.run_to_end(slice));
            if let Some(run) = runs.last_mut()
                && let Ok(outcome @ Outcome { in_delay_slot: true, .. }) = run
                && let Err(failure) = self.check_resuming(case, index, outcome, |_| {})
            {
                *run = Err(failure);
            }
        }
        if let (Some(address), Some(last)) = (self.take_stray_write(), runs.last_mut()) {
            *last = Err(Failure::StrayWrite(address));
        }
    }

    /// Finds, and wipes, writes outside the windows.
    pub fn take_stray_write(&mut self) -> Option<u64> {
        let (memory, layout) = (self.machine.memory(), self.layout);
        let mut pages =
            layout.data_areas().into_iter().flat_map(|area| area.step_by(PAGE_SIZE as usize));
        let stray = pages
            .find_map(|page| stray_write(page, memory.rest_of_page(page), layout.windows()))?;
        for area in layout.data_areas() {
            memory.map(area, Permissions::WRITE).expect(MAPPED);
        }
        Some(stray)
    }

    /// The runs that `body` collects. A panic in it is the last, and leaves a new machine.
    fn guarded(&mut self, body: impl FnOnce(&mut Self, &mut Runs)) -> Result<Runs> {
        let mut runs = Vec::new();
        if let Err(message) = panics::catch(|| body(self, &mut runs)) {
            *self = Self { rarity: self.rarity, ..Self::new(self.engine, self.isa, self.layout)? };
            runs.push(Err(Failure::Panic(message)));
        }
        Ok(runs)
    }

    fn load_and_run(&mut self, case: &Case) -> Result<Runs> {
        self.guarded(|rig, runs| {
            runs.reserve(case.starts.len());
            rig.load(&case.program);
            rig.run_case(case, runs);
        })
    }
}

impl Runner for Rig {
    fn run(&mut self, cases: &[Case], expected: &[Runs], tally: &mut Tally) -> Result<Vec<Runs>> {
        let mut all = match Engine::INTERPRETERS.contains(&self.engine) {
            true => cases.iter().map(|case| self.load_and_run(case)).collect(),
            false => self.run_translating(cases, expected, tally),
        }?;
        for (case, runs) in cases.iter().zip(&mut all) {
            self.run_embedded(case, runs)?;
        }
        Ok(all)
    }
}
