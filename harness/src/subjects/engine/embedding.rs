//! Runs a program once more, on a machine that is set up as an embedder's is.
//!
//! The rig's machine is old, and its code is writable. This one is new, its code is read-only, it
//! has a return trap, and its registers are reached one at a time. The outcome must be the same, and
//! nothing may run once the code is no longer executable.

use dissent_core::guest::{Cause, Reg, Trap};
use dissent_core::interp::{Engine, Stop};
use dissent_core::memory::Permissions;

use super::{MAPPED, Rig, translating};
use crate::checks::exec::{Case, Outcome, Program, State, float_mask};
use crate::panics;
use crate::subjects::{Failure, Runs};

/// A new machine costs as much as several programs, so only one in this many gets one.
const PERIOD: u64 = 256;

impl Rig {
    /// Fails the first of `runs` if `case` gets that run, and ends otherwise in it.
    pub(super) fn run_embedded(&self, case: &Case, runs: &mut Runs) -> crate::Result<()> {
        // A case with a single start may have been shrunk.
        let is_chosen = matches!(self.engine, Engine::Threaded | Engine::Native)
            && (case.starts.len() == 1
                || (translating::variety(case) >> 16).is_multiple_of(PERIOD));
        let Some(Ok(outcome)) = runs.first().filter(|_| is_chosen) else { return Ok(()) };
        let mut new = self.embedded(case)?;
        let checked = panics::catch(|| new.check_embedded(&case.program, outcome));
        if let Err(failure) = checked.map_err(Failure::Panic).flatten() {
            runs[0] = Err(failure);
        }
        Ok(())
    }

    /// A new machine, about to run the first start of `case`.
    fn embedded(&self, case: &Case) -> crate::Result<Self> {
        let mut new = Self::new(self.engine, self.isa, self.layout)?;
        if let Some(tuning) = new.machine.tuning() {
            (tuning.native_threshold, tuning.include_cold_blocks) = (1, true);
        }
        let (code, sealed) = (self.layout.code_area(), Permissions::READ | Permissions::EXECUTE);
        new.machine.memory().map(code, sealed).expect(MAPPED);
        new.add(&case.program);
        new.start_by_setters(case.program.entry, &case.starts[0]);
        Ok(new)
    }

    /// Runs `program`, which ended with `outcome` on the old machine.
    fn check_embedded(&mut self, program: &Program, outcome: &Outcome) -> Result<(), Failure> {
        let wrong = |what: String| Err(Failure::Embedding(what));
        let returns = outcome.trap.is_none() && is_only_jumped_to(program, outcome.pc);
        self.machine.set_return_trap(returns.then_some(outcome.pc));
        let before = self.machine.retired();
        match self.machine.run(Program::MAX_STEPS) {
            // The program patches itself.
            Stop::Trap(Trap { cause: Cause::StoreFault, address, .. })
                if self.layout.code_area().contains(&address) =>
            {
                return Ok(());
            }
            Stop::Returned if returns => {}
            Stop::Trap(trap)
                if !returns
                    && trap.cause == outcome.trap.unwrap_or(Cause::SystemCall)
                    && self.machine.pc() == outcome.pc => {}
            stop => return wrong(format!("it stopped at {:#x} with {stop:?}", self.machine.pc())),
        }
        let retired = self.machine.retired() - before;
        if self.state_by_getters() != outcome.state {
            return wrong("it left another state".into());
        } else if let Some(meter) = outcome.meter.filter(|meter| meter.retired != retired) {
            return wrong(format!("it retired {retired} instructions, not {}", meter.retired));
        } else if outcome.trap.is_none() && !returns {
            self.machine.skip_instruction(4);
            let after = (self.machine.pc(), self.machine.retired() - before);
            if after != (outcome.pc + 4, retired + 1) {
                return wrong("it did not skip its exit".into());
            }
        }
        self.check_revoking(program)
    }

    fn check_revoking(&mut self, program: &Program) -> Result<(), Failure> {
        self.machine.memory().protect(self.layout.code_area(), Permissions::READ).expect(MAPPED);
        self.machine.set_pc(program.entry);
        match self.machine.run(1) {
            Stop::Trap(trap) if trap == Trap::new(Cause::FetchFault, program.entry) => Ok(()),
            _ => Err(Failure::Embedding("it ran code that was no longer executable".into())),
        }
    }

    fn start_by_setters(&mut self, pc: u64, state: &State) {
        self.start(pc, &State { x: [0; 32], f: [0; 32], fcsr: 0, ..state.clone() });
        let hart = self.machine.hart();
        for reg in Reg::ALL {
            hart.set_x(reg, state.x[reg as usize]);
            hart.set_f(reg, state.f[reg as usize]);
        }
        hart.set_fcsr(state.fcsr);
    }

    fn state_by_getters(&mut self) -> State {
        let (state, mask, hart) = (self.state(), float_mask(self.isa), self.machine.hart());
        let (x, f) = (Reg::ALL.map(|reg| hart.x(reg)), Reg::ALL.map(|reg| hart.f(reg) & mask));
        State { x, f, ..state }
    }
}

/// A return trap catches jumps, and not an instruction that runs on into it.
fn is_only_jumped_to(program: &Program, address: u64) -> bool {
    let before = program.index_at(address - 1);
    address != program.entry && before.is_none_or(|index| !program.falls_through(index))
}

#[cfg(test)]
mod tests {
    use dissent_core::guest::{Inst, Isa};

    use super::*;
    use crate::checks::exec::Placed;
    use crate::subjects::Platform;

    #[test]
    fn a_new_machine_that_ends_otherwise_is_caught() {
        let (isa, layout) = (Isa::RV64GC, Platform::precise().layout());
        for (line, exit) in [("addi a0, a0, 1", 4), ("jal ra, 16", 16)] {
            let mut case = Case::empty(isa, layout);
            let (address, inst) = (case.program.entry, Inst::parse(isa, line).unwrap());
            case.program.code = vec![Placed { address, inst }, Placed::exit(address + exit)];
            let mut rig = Rig::new(Engine::Threaded, isa, layout).unwrap();
            let outcome = rig.load_and_run(&case).unwrap().remove(0).unwrap();
            let spoilers: [fn(&mut Rig); 2] = [
                |new| new.machine.hart().set_f(Reg::A0, 1),
                |new| new.machine.set_pc(new.machine.pc() + 8),
            ];
            for spoil in spoilers {
                let mut new = rig.embedded(&case).unwrap();
                spoil(&mut new);
                assert!(new.check_embedded(&case.program, &outcome).is_err(), "{line}");
            }
        }
    }
}
