//! The invariants of a frame, checked as it runs.

use std::ops::Range;

use dissent_core::target::{Architecture, RegClass, Target};

use super::program::{Kind, Program, Rules, Step};
use crate::checks::frame::program::LIVE_OFFSET;
use crate::checks::frame::{Area, Case, Fault, Input};
use crate::oracles::backend::calling::Caller;
use crate::oracles::backend::emulated::{Engine, integer_batch, read_vector, register_id};
use crate::oracles::backend::{CODE, DATA, PAGE, STACK_BYTES, STACK_END, State, runtime};
use crate::oracles::unicorn::ffi::Batch;

/// How often each instruction is unwound from. More would only repeat the rounds of loops.
const UNWINDINGS: u8 = 2;

/// What a caller may leave untouched above its stack pointer, where a call itself touches nothing.
const CALLERS_SLACK: u64 = 1024;

/// A call that has not returned, as its callee must leave it.
struct Activation {
    frame_address: u64,
    return_address: u64,
    int: [u64; 32],
    float: [[u64; 2]; 16],
}

/// What the hooks know during a run.
pub struct Watch {
    /// The instructions that were unwound from.
    pub unwound: u64,
    architecture: Architecture,
    big_endian: bool,
    sp_id: i32,
    integers: Batch,
    program: Program,
    /// The locals and then the allocations.
    shapes: Vec<Area>,
    locals: usize,
    protected: bool,
    run: Run,
}

#[derive(Default)]
struct Run {
    input: Input,
    fault: Option<Fault>,
    pc: u64,
    sp: u64,
    /// The last instruction, and the lowest stack address that it accessed.
    previous: Step,
    lowest_access: Option<u64>,
    /// The lowest page that has been touched. The guard lies beneath it, if there is one.
    last_page: Option<u64>,
    calls: Vec<Activation>,
    areas: Vec<Range<u64>>,
    canary: Option<u64>,
    smashed: bool,
    /// Whether the function has given way to its successor.
    left: bool,
}

macro_rules! require {
    ($holds:expr, $kind:literal, $($detail:tt)*) => {
        if !$holds {
            return Err(($kind, format!($($detail)*)));
        }
    };
}

type Checked = Result<(), Fault>;

fn unreadable(error: unicorn_engine::uc_error) -> Fault {
    ("wrong unwinding", format!("the unwinder reads what is not there: {error}"))
}

impl Watch {
    pub fn new(target: &Target, program: Program, case: &Case) -> Self {
        let architecture = target.architecture;
        let sp = Caller::new(target, case.conventions.0[0]).sp;
        Self {
            unwound: 0,
            architecture,
            big_endian: target.machine.big_endian,
            sp_id: register_id(architecture, RegClass::Int, sp),
            integers: integer_batch(architecture),
            program,
            shapes: [&case.locals[..], &case.allocations].concat(),
            locals: case.locals.len(),
            protected: case.options.stack_protector,
            run: Run::default(),
        }
    }

    pub fn start(&mut self, state: &State, input: &Input, guarded: bool) {
        let frame_address = Caller::frame_address(state);
        let touched = if self.architecture == Architecture::X64 {
            frame_address - 8
        } else {
            frame_address + CALLERS_SLACK
        };
        let float = std::array::from_fn(|number| state.float[number]);
        self.run = Run {
            input: input.clone(),
            previous: Step { names_sp: true, ..Step::default() },
            last_page: guarded.then_some(touched / PAGE),
            calls: vec![Activation {
                frame_address,
                return_address: runtime::RETURN,
                int: state.int,
                float,
            }],
            ..Run::default()
        };
    }

    pub fn finish(&mut self) -> Option<Fault> {
        let unwritten = self.protected && self.run.canary.is_none();
        self.run
            .fault
            .take()
            .or_else(|| unwritten.then(|| ("no canary", "the secret was never stored".to_owned())))
    }

    fn note(&mut self, checked: Checked) {
        if let (Err((kind, detail)), None) = (checked, &self.run.fault) {
            let offset = self.run.pc.wrapping_sub(runtime::IMAGE) as i64;
            self.run.fault =
                Some((kind, format!("{detail}\nat the instruction at offset {offset:#x}")));
        }
    }

    /// Hears of an instruction before it runs, and says whether to go on.
    pub fn step<W>(&mut self, engine: &mut Engine<W>, pc: u64) -> bool {
        let checked = self.after_previous(engine, pc).and_then(|()| self.before(engine, pc));
        self.note(checked);
        self.run.fault.is_none()
    }

    fn after_previous<W>(&mut self, engine: &mut Engine<W>, pc: u64) -> Checked {
        let run = &mut self.run;
        let earlier_sp = run.sp;
        if run.previous.names_sp {
            run.sp = engine.reg_read(self.sp_id).map_err(unreadable)?;
        }
        if let (Some(address), Some(rules)) = (run.lowest_access.take(), &run.previous.rules) {
            let aligned = !run.previous.needs_aligned_address || address.is_multiple_of(16);
            require!(aligned, "vector misaligned", "{address:#x} is no multiple of 16");
            let depth = run.sp.min(earlier_sp).saturating_sub(address);
            require!(
                depth <= rules.caller.red_zone,
                "access below sp",
                "it lies {depth} bytes below"
            );
        }
        let skipped = run.last_page.is_some_and(|page| run.sp / PAGE + 1 < page);
        require!(!skipped, "page skipped", "sp has passed the guard page, to {:#x}", run.sp);

        let landing = self
            .program
            .steps
            .get(pc.wrapping_sub(CODE) as usize)
            .filter(|_| run.previous.indirect && self.program.pads);
        if let Some(&Step { kind, is_entry, .. }) = landing {
            let accepts =
                matches!(kind, Kind::Landing(calls, jumps) if if is_entry { calls } else { jumps });
            require!(
                accepts,
                "no landing pad",
                "an indirect branch arrives at {:#x}",
                pc - runtime::IMAGE
            );
        }
        if let Some(canary) = run.canary.filter(|_| run.input.smash && !run.smashed) {
            run.smashed = true;
            engine.mem_write(canary + u64::from(run.input.shift % 8), &[0]).map_err(unreadable)?;
        }
        Ok(())
    }

    fn before<W>(&mut self, engine: &mut Engine<W>, pc: u64) -> Checked {
        self.run.pc = pc;
        let Some(step) = self.program.steps.get_mut(pc.wrapping_sub(CODE) as usize) else {
            return Ok(());
        };
        step.visits = step.visits.saturating_add(1);
        let (step, sp) = (step.clone(), self.run.sp);
        require!(
            step.rules.is_some() || pc < runtime::IMAGE,
            "wrong unwinding",
            "no row of the table covers this"
        );
        let needs_alignment = step.addresses_sp || step.kind == Kind::Call;
        require!(!needs_alignment || sp.is_multiple_of(16), "sp misaligned", "sp is {sp:#x}");
        if let Some(rules) = step.rules.as_ref().filter(|_| step.visits <= UNWINDINGS) {
            self.unwound += 1;
            self.unwind(engine, rules)?;
        }
        if step.is_entry && self.run.calls.len() == 1 {
            // A tail call has ended the frame.
            self.run.areas.clear();
            self.run.left = self.run.canary.is_some();
            require!(
                !self.run.smashed,
                "canary unchecked",
                "a tail call is made although the canary was overwritten"
            );
        }
        match step.kind {
            Kind::Return => drop(self.run.calls.pop()),
            Kind::Call => {
                let mut call = Activation {
                    frame_address: sp,
                    return_address: pc + u64::from(step.length),
                    int: self.read_integers(engine)?,
                    float: [[0; 2]; 16],
                };
                for number in 6..16 {
                    call.float[usize::from(number)] =
                        read_vector(engine, self.architecture, number).map_err(unreadable)?;
                }
                self.run.calls.push(call);
            }
            _ => {}
        }
        self.run.previous = step;
        Ok(())
    }

    fn read_integers<W>(&mut self, engine: &Engine<W>) -> Result<[u64; 32], Fault> {
        self.integers.read(engine).map_err(unreadable)?;
        let values = self.integers.values();
        Ok(std::array::from_fn(|number| values.get(number).copied().unwrap_or_default()))
    }

    /// Recovers the caller's registers as a debugger would, and compares them with what they were.
    fn unwind<W>(&mut self, engine: &Engine<W>, rules: &Rules) -> Checked {
        let int = self.read_integers(engine)?;
        let Some(call) = self.run.calls.last() else { return Ok(()) };
        let frame_address =
            int[usize::from(rules.frame_address.0) % 32].wrapping_add_signed(rules.frame_address.1);
        require!(
            frame_address == call.frame_address,
            "wrong unwinding",
            "the frame address comes out as {frame_address:#x}, not {:#x}",
            call.frame_address
        );
        let mut saves = [0; 512];
        engine.mem_read(frame_address - 512, &mut saves).map_err(unreadable)?;
        let saved = |column| {
            let offset = rules.saved.iter().find(|saved| saved.0 == column)?.1;
            let bytes = *saves.get((512 + offset) as usize..)?.first_chunk()?;
            Some(if self.big_endian {
                u64::from_be_bytes(bytes)
            } else {
                u64::from_le_bytes(bytes)
            })
        };

        let return_address = saved(None).unwrap_or(int[30]);
        require!(
            return_address == call.return_address,
            "wrong unwinding",
            "the return address comes out as {return_address:#x}"
        );
        for class in RegClass::ALL {
            for number in rules.caller.preserved.iter(class) {
                let (at, saved) = (usize::from(number), saved(Some((class, number))));
                let (found, wanted) = match (class, saved) {
                    (RegClass::Int, _) => (saved.unwrap_or(int[at]), call.int[at]),
                    (_, Some(saved)) => (saved, call.float[at][0]),
                    (_, None) => (
                        read_vector(engine, self.architecture, number).map_err(unreadable)?[0],
                        call.float[at][0],
                    ),
                };
                require!(
                    found == wanted,
                    "wrong unwinding",
                    "{class:?} register {number} comes out as {found:#x}, not {wanted:#x}"
                );
            }
        }
        let lowest_save =
            rules.saved.iter().map(|saved| frame_address.wrapping_add_signed(saved.1)).min();
        let below_sp = lowest_save.is_some_and(|save| save < self.run.sp);
        require!(!below_sp, "wrong unwinding", "a register is said to be saved below sp");
        if let (Some(canary), Some(save), 1, false) =
            (self.run.canary, lowest_save, self.run.calls.len(), self.run.left)
        {
            require!(
                canary + 8 <= save,
                "canary misplaced",
                "it does not lie beneath the saved registers"
            );
        }
        Ok(())
    }

    /// Hears of an access, with the value if it is a write.
    pub fn access(&mut self, address: u64, size: u64, written: Option<u64>) {
        let checked = match written {
            Some(start) if address < DATA + LIVE_OFFSET as u64 => {
                self.reported((address - DATA) as usize / 8, start)
            }
            _ if address >= STACK_END - STACK_BYTES => {
                self.stack_access(address..address + size, written)
            }
            _ => Ok(()),
        };
        self.note(checked);
    }

    fn stack_access(&mut self, bytes: Range<u64>, written: Option<u64>) -> Checked {
        let (run, page) = (&mut self.run, bytes.start / PAGE);
        run.lowest_access =
            Some(run.lowest_access.map_or(bytes.start, |lowest| lowest.min(bytes.start)));
        if let Some(last) = &mut run.last_page {
            require!(
                page + 1 >= *last,
                "page skipped",
                "{:#x} is touched, and nothing below {:#x} has been",
                bytes.start,
                *last * PAGE
            );
            *last = page.min(*last);
        }
        if written == Some(runtime::SECRET) && run.calls.len() == 1 {
            run.canary.get_or_insert(bytes.start);
        }
        // The program itself writes only single bytes there.
        let is_foreign = written.is_some() && bytes.end - bytes.start > 1;
        let hit = run.areas.iter().find(|area| is_foreign && overlap(area, &bytes));
        require!(
            hit.is_none(),
            "areas overlap",
            "{bytes:#x?} is written, within the live area {hit:#x?}"
        );
        Ok(())
    }

    /// The program has given the address of one of its areas.
    fn reported(&mut self, slot: usize, start: u64) -> Checked {
        let (run, Some(shape)) = (&mut self.run, self.shapes.get(slot)) else { return Ok(()) };
        let area = start
            ..start
                .saturating_add(shape.size + if slot < self.locals { 0 } else { run.input.extra });
        require!(
            start.is_multiple_of(shape.align.into()),
            "area misaligned",
            "{start:#x} is no multiple of {}",
            shape.align
        );
        let red_zone = run.previous.rules.as_ref().map_or(0, |rules| rules.caller.red_zone);
        let top = run.calls.first().map_or(0, |call| call.frame_address);
        require!(
            start + red_zone >= run.sp && area.end <= top,
            "area outside the frame",
            "{area:#x?}, with sp at {:#x}",
            run.sp
        );
        require!(
            run.canary.is_none_or(|canary| area.end <= canary),
            "canary misplaced",
            "it does not lie above {area:#x?}"
        );
        let other = run.areas.iter().find(|other| overlap(other, &area));
        require!(other.is_none(), "areas overlap", "{area:#x?} and {other:#x?}");
        run.areas.push(area);
        Ok(())
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
