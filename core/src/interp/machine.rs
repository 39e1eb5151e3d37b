//! A guest with its memory, ready to run.

use std::fmt;
use std::str::FromStr;

use super::streams::Streams;
use super::{Exit, Fetcher, Guest, Interpret, State, run_match, run_threaded};
use crate::fetch::{BasicInstructionFetcher, FetchRules};
use crate::guest::Trap;
use crate::memory::{Change, Memory};

/// A way to execute guest code. The guest cannot tell them apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Engine {
    /// Match dispatch over the lazy fetcher: the plainest engine, and the reference.
    Match,
    /// Threaded dispatch over the eager fetcher: the fastest engine.
    #[default]
    Threaded,
    /// Match dispatch over the eager fetcher.
    MatchEager,
    /// Threaded dispatch over the lazy fetcher.
    ThreadedLazy,
}

impl Engine {
    /// Every engine.
    pub const ALL: [Self; 4] = [Self::Match, Self::Threaded, Self::MatchEager, Self::ThreadedLazy];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Threaded => "threaded",
            Self::MatchEager => "match-eager",
            Self::ThreadedLazy => "threaded-lazy",
        }
    }

    /// # Safety
    ///
    /// Fetching must be allowed on `fetcher`.
    unsafe fn dispatch<I: Interpret>(
        self,
        state: &mut State<I::Hart>,
        fetcher: impl Fetcher<I>,
        limit: u64,
    ) -> Exit {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::Match | Self::MatchEager => run_match(state, fetcher, limit),
                Self::Threaded | Self::ThreadedLazy => run_threaded(state, fetcher, limit),
            }
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|engine| engine.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                format!(
                    "no engine is called `{name}`; choose from {}",
                    Self::ALL.map(Self::name).join(", ")
                )
            },
        )
    }
}

/// Why [`Machine::run`] returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The instruction at the pc trapped. System calls arrive this way.
    Trap(Trap),
    /// The budget is spent. Running again goes on from here.
    OutOfBudget,
    /// The guest jumped to the return trap.
    Returned,
}

/// One hardware thread of a guest, with its memory.
///
/// ```
/// use dissent_core::guest::riscv::{Isa, Reg, Rv64};
/// use dissent_core::interp::{Engine, Machine, Stop};
/// use dissent_core::memory::Permissions;
///
/// let mut machine = Machine::<Rv64>::new(Isa::RV64GC, Engine::Threaded);
/// machine.memory_mut().map(0x1000..0x2000, Permissions::EXECUTE)?;
/// // addi a0, a0, 1; ret
/// machine.memory_mut().write(0x1000, &[0x13, 0x05, 0x15, 0x00, 0x82, 0x80])?;
/// machine.hart_mut().set_x(Reg::A0, 41);
/// machine.set_return_trap(Some(0));
/// machine.set_pc(0x1000);
///
/// assert_eq!(machine.run(100), Stop::Returned);
/// assert_eq!((machine.hart().x(Reg::A0), machine.retired()), (42, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Machine<I: Interpret> {
    state: State<I::Hart>,
    pc: u64,
    engine: Engine,
    rules: FetchRules<I>,
    streams: Streams<I>,
}

impl<I: Guest> Machine<I> {
    /// A machine with zeroed registers and nothing mapped.
    pub fn new(isa: I::Isa, engine: Engine) -> Self {
        Self {
            state: State { hart: I::hart(isa), memory: Memory::new(I::ADDRESS_MASK), retired: 0 },
            pc: 0,
            engine,
            rules: FetchRules { isa, return_trap: None },
            streams: Streams::new(),
        }
    }

    /// Executes at most `budget` instructions.
    pub fn run(&mut self, budget: u64) -> Stop {
        I::run_until(self, self.state.retired.saturating_add(budget))
    }

    /// Retires the trapped instruction of `size` bytes, once the host has done its work.
    pub fn skip_instruction(&mut self, size: u8) {
        self.set_pc(self.pc.wrapping_add(size.into()));
        self.state.retired += 1;
    }

    /// The address of the next instruction, or of the one that trapped.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Chooses where the next run starts.
    pub fn set_pc(&mut self, pc: u64) {
        self.pc = pc & I::ADDRESS_MASK;
    }

    /// Chooses an address that ends a run with [`Stop::Returned`] when jumped to.
    pub fn set_return_trap(&mut self, address: Option<u64>) {
        self.rules.return_trap = address;
        self.state.memory.code_changes().push(Change::Remapped(0..u64::MAX));
    }

    /// The number of instructions that have completed.
    pub fn retired(&self) -> u64 {
        self.state.retired
    }

    /// The registers.
    pub fn hart(&self) -> &I::Hart {
        &self.state.hart
    }

    /// The registers, to change.
    pub fn hart_mut(&mut self) -> &mut I::Hart {
        &mut self.state.hart
    }

    /// The address space.
    pub fn memory(&self) -> &Memory {
        &self.state.memory
    }

    /// The address space, to change.
    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.state.memory
    }

    /// Hands the guest from fetcher to fetcher until it stops.
    pub(crate) fn drive(&mut self, limit: u64) -> Stop {
        let Self { state, pc, engine, rules, streams } = self;
        let eager = matches!(engine, Engine::Threaded | Engine::MatchEager);
        while state.retired < limit {
            while let Some(change) = state.memory.code_changes().pop() {
                streams.apply(&state.memory, &change);
            }
            let decoded = eager.then(|| streams.fetcher(rules, &mut state.memory, *pc)).flatten();
            let exit = if let Some(fetcher) = decoded {
                // SAFETY: the fetcher is newly constructed.
                unsafe { engine.dispatch(state, fetcher, limit) }
            } else {
                let fetcher = match BasicInstructionFetcher::new(rules, &state.memory, *pc) {
                    Ok(fetcher) => fetcher,
                    Err(error) => return Stop::Trap(error.into()),
                };
                // An eager engine needs the lazy fetcher only to cross the end of a stream.
                let limit = if eager { state.retired + 1 } else { limit };
                // SAFETY: the fetcher is newly constructed.
                unsafe { engine.dispatch(state, fetcher, limit) }
            };
            *pc = exit.pc;
            if let Some(stop @ (Stop::Trap(_) | Stop::Returned)) = exit.stop {
                return stop;
            }
        }
        Stop::OutOfBudget
    }
}
