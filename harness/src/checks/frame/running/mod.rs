//! Runs a frame in Unicorn, with every instruction and every access watched.

mod program;
mod watch;

use dissent_core::codegen::Compiler;
use dissent_core::ir::Convention;
use dissent_core::ir::eval::Evaluator;
use dissent_core::target::Target;
use unicorn_engine::{HookType, MemType, uc_error};

use self::program::Program;
use self::watch::Watch;
use super::program::LIVE_OFFSET;
use super::{Case, Fault, Frame, Input};
use crate::check::Tally;
use crate::checks::ir::{Ending, Outcome};
use crate::oracles::backend::calling::Caller;
use crate::oracles::backend::disassembler::Disassembler;
use crate::oracles::backend::emulated::{Emulated, Engine, failed};
use crate::oracles::backend::errata::Errata;
use crate::oracles::backend::{DATA, DATA_BYTES, Exit, PAGE, STACK_END, State, runtime};
use crate::{Error, Result};

/// More than any case's function needs, and less than probes for 16 MiB take without a loop.
const MAX_CODE_BYTES: usize = 24 << 10;

/// The compiler and the oracles of one thread.
pub struct Judge {
    emulated: Emulated<Option<Box<Watch>>>,
    disassembler: Disassembler,
    compiler: Option<Compiler>,
}

fn add_hooks(engine: &mut Engine<'static, Option<Box<Watch>>>) -> Result<(), uc_error> {
    engine.add_code_hook(1, 0, |engine, pc, _| {
        let Some(mut watch) = engine.get_data_mut().watch.take() else { return };
        if !watch.step(engine, pc) {
            engine.emu_stop().ok();
        }
        engine.get_data_mut().watch = Some(watch);
    })?;
    engine.add_mem_hook(
        HookType::MEM_READ | HookType::MEM_WRITE,
        DATA,
        STACK_END,
        |engine, kind, address, size, value| {
            if let Some(watch) = &mut engine.get_data_mut().watch {
                watch.access(
                    address,
                    size as u64,
                    (kind == MemType::WRITE).then_some(value as u64),
                );
            }
            true
        },
    )?;
    Ok(())
}

impl Judge {
    pub(super) fn open(check: &Frame) -> Result<Self> {
        let target = &check.backend.target;
        let emulated = Emulated::watched(target, Errata::all(), add_hooks)?;
        Ok(Self {
            emulated,
            disassembler: Disassembler::open(target.architecture)?,
            compiler: None,
        })
    }

    /// The first input that breaks an invariant, and how.
    pub(super) fn run(
        &mut self,
        check: &Frame,
        case: &Case,
        tally: &mut Tally,
    ) -> Result<Option<(usize, Fault)>> {
        let (target, module) = (&check.backend.target, case.module());
        let built = check
            .backend
            .compile(&mut self.compiler, &module, case.options.options(false))
            .and_then(|unit| {
                let (image, code) = runtime::link(&unit).map_err(|error| error.to_string())?;
                Ok((unit, image, code))
            });
        let (unit, image, code) = match built {
            Ok(built) => built,
            Err(message) => return Ok(Some((0, ("not compiled", message)))),
        };
        let most = MAX_CODE_BYTES + 4 * case.options.patchable_entry as usize;
        if let Some(long) = unit.functions.iter().find(|f| f.code.bytes.len() > most) {
            let detail = format!("a function takes {} bytes", long.code.bytes.len());
            return Ok(Some((0, ("code grows with the frame", detail))));
        }
        let program = match Program::read(&unit, &image, &code, &self.disassembler) {
            Ok(program) => program,
            Err(fault) => return Ok(Some((0, fault))),
        };
        self.emulated.load(&code).map_err(failed)?;
        let mut watch = Box::new(Watch::new(target, program, case));

        let main = unit
            .functions
            .last()
            .map(|function| function.symbol)
            .ok_or_else(|| Error::new("no function"))?;
        let signature = &module.declarations[main.0 as usize].signature;
        let caller = Caller::new(target, signature.convention);
        for (index, input) in case.inputs.iter().enumerate() {
            let window = STACK_END - 2 * PAGE + 16 * u64::from(input.shift);
            let mut before =
                State::junk(input.extra ^ window, image.address(main).unwrap_or_default(), window);
            let steering = [DATA, input.extra, input.repeats.into(), input.second_exit.into()];
            let args = Vec::from_iter(
                steering
                    .into_iter()
                    .chain((0..case.incoming).map(|at| 0x1234_5601 + u64::from(at))),
            );
            caller.enter(&mut before, signature, &args);

            watch.start(&before, input, probes(case));
            let mut after = before;
            self.emulated.engine.get_data_mut().watch = Some(watch);
            self.emulated.run_one(&mut after, tally).map_err(failed)?;
            watch = self
                .emulated
                .engine
                .get_data_mut()
                .watch
                .take()
                .ok_or_else(|| Error::new("the watch was lost"))?;
            tally.count("instructions unwound", std::mem::take(&mut watch.unwound));

            let fault = watch.finish().or_else(|| {
                smashed(input, &after, tally).unwrap_or_else(|| {
                    let found = Outcome::observed(&caller, signature, &image, &before, &mut after);
                    expected(target, &module, &args, &before, &found).difference(&found, DATA_BYTES)
                })
            });
            if let Some(fault) = fault {
                return Ok(Some((index, fault)));
            }
        }
        Ok(None)
    }
}

/// Whether every function of the case promises to touch its pages in order.
fn probes(case: &Case) -> bool {
    case.options.stack_clash_protection || case.conventions.0 == [Convention::Windows; 2]
}

/// The verdict on an input whose canary was overwritten, if it was.
fn smashed(input: &Input, after: &State, tally: &mut Tally) -> Option<Option<Fault>> {
    let noticed = (after.exit, after.pc) == (Exit::Illegal, runtime::CHECK_FAILED);
    tally.count("canaries smashed", input.smash.into());
    input.smash.then(|| {
        (!noticed).then(|| {
            ("canary unchecked", "the function left although its canary was overwritten".to_owned())
        })
    })
}

/// The evaluator's outcome, with the addresses that the real frame reported in place of its own.
fn expected(
    target: &Target,
    module: &dissent_core::ir::Module,
    args: &[u64],
    before: &State,
    found: &Outcome,
) -> Outcome {
    let mut evaluator = Evaluator::new(module, target.machine, 0);
    evaluator.memory.map(DATA, before.data.to_vec());
    let main = dissent_core::ir::Symbol(module.declarations.len() as u32 - 1);
    let ending = evaluator
        .call(main, args)
        .map_or_else(|stop| Ending::Broken("no outcome", stop.to_string()), Ending::Returned);
    let mut data = found.data;
    if let Ok(bytes) = evaluator.memory.bytes(DATA, DATA_BYTES) {
        data[LIVE_OFFSET..].copy_from_slice(&bytes[LIVE_OFFSET..]);
    }
    Outcome { ending, data }
}
