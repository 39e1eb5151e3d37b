//! What the `exec` check runs: our engines, other people's crates, and commands.

mod adapter;
pub mod command;
pub(crate) mod engine;
mod platform;

use std::fmt;
use std::str::FromStr;

use dissent_core::interp::Engine;

pub(crate) use adapter::Adapter;
pub use adapter::{End, Subject};
use command::Command;
pub use platform::{Environment, Need, Platform, Traps};

use crate::check::Tally;
use crate::checks::exec::{Case, Outcome, Program};
use crate::{Error, Result};

/// A subject as the command line names it.
#[derive(Debug, Clone)]
pub enum Choice {
    /// One of our engines.
    Engine(Engine),
    /// Unicorn, with no erratum repaired or excused.
    Unicorn,
    /// Anybody's emulator.
    Command(Command),
}

impl FromStr for Choice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains(command::PLACEHOLDER) {
            return text.parse().map(Self::Command);
        } else if text.eq_ignore_ascii_case("unicorn") {
            return Ok(Self::Unicorn);
        }
        let hint = |error| format!("{error}; or give `unicorn`, or a command with {{elf}} in it");
        text.parse().map(Self::Engine).map_err(hint).map_err(Error::new)
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Engine(engine) => engine.fmt(f),
            Self::Unicorn => f.write_str("unicorn"),
            Self::Command(command) => command.fmt(f),
        }
    }
}

/// Why a run has no outcome to compare.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    Crash(String),
    Panic(String),
    Hang {
        detail: String,
        tentative: bool,
    },
    /// It ran into a gap between instructions.
    Strayed,
    /// It changed a data page outside the windows.
    StrayWrite(u64),
    /// It did not go on from a fault in a delay slot as if there had been none.
    Resumption(String),
    /// It ended otherwise on a machine that is set up as an embedder's is.
    Embedding(String),
    /// It went on where it had to die.
    MissingTrap,
    /// A program that checks itself found a wrong value, of which it told no more than the index in
    /// its record.
    Mismatch(Option<command::Word>),
    /// It cannot be run or judged, for this reason.
    Excused(&'static str),
}

impl Failure {
    pub fn out_of_steps() -> Self {
        Self::Hang { detail: "it ran longer than any correct run".to_owned(), tentative: false }
    }
}

/// One entry for each start of a case. After a failure, the rest may be missing.
pub(crate) type Runs = Vec<Result<Outcome, Failure>>;

/// Runs cases on one implementation.
pub(crate) trait Runner {
    /// The run of `empty`, a program that only exits, if set-up code can make it go wrong and has.
    fn try_empty(&mut self, _empty: &Case) -> Result<Option<Result<Outcome, Failure>>> {
        Ok(None)
    }

    /// The runs of each case. A runner that cannot see all of an outcome takes the rest from
    /// `expected`, which is empty for the reference itself.
    fn run(&mut self, cases: &[Case], expected: &[Runs], tally: &mut Tally) -> Result<Vec<Runs>>;

    /// The runs of the last of `cases`, after all the others.
    fn run_after(&mut self, cases: &[Case], expected: &[Runs]) -> Result<Runs> {
        let (last, tally) = (cases.len() - 1, &mut Tally::default());
        self.run(&cases[..last], &expected[..last], tally)?;
        Ok(self.run(&cases[last..], &expected[last..], tally)?.concat())
    }

    /// The programs, in order, that shared a process with `program` when it last went wrong.
    fn company(&self, _program: &Program) -> Option<&[Case]> {
        None
    }
}

/// Looks for a write outside the windows in the page at `address`, which must otherwise be zero.
pub(crate) fn stray_write(address: u64, page: &[u8], windows: [u64; 2]) -> Option<u64> {
    let window = crate::checks::exec::WINDOW as u64;
    let outside = |at: &u64| windows.iter().all(|start| at.wrapping_sub(*start) >= window);
    // Whole blocks are cheaper to test than bytes, and the windows start on their edges.
    let blocks = (address..).step_by(32).zip(page.as_chunks::<32>().0);
    let (start, block) =
        blocks.into_iter().find(|(at, block)| **block != [0; 32] && outside(at))?;
    block.iter().position(|&byte| byte != 0).map(|index| start + index as u64)
}
