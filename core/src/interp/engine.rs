//! The engines by name.

use std::fmt;
use std::str::FromStr;

use super::{Exit, Fetcher, Interpret, State, run_match, run_threaded};

/// A way to execute guest code. The guest cannot tell them apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Engine {
    /// Match dispatch over the lazy fetcher: the plainest engine, and the reference.
    Match,
    /// Threaded dispatch over the eager fetcher: the fastest interpreter.
    Threaded,
    /// Translates hot code with our own back end. On a host that it lacks, it is `Threaded`.
    Native,
    /// Translates hot code with the host's C compiler.
    Cc,
    /// `Native`, and then the C compiler in the background where that pays: the fastest engine.
    #[default]
    Tiered,
    /// Match dispatch over the eager fetcher.
    MatchEager,
    /// Threaded dispatch over the lazy fetcher.
    ThreadedLazy,
}

impl Engine {
    /// Every engine.
    pub const ALL: [Self; 7] = [
        Self::Match,
        Self::Threaded,
        Self::Native,
        Self::Cc,
        Self::Tiered,
        Self::MatchEager,
        Self::ThreadedLazy,
    ];
    /// The engines that translate nothing.
    pub const INTERPRETERS: [Self; 4] =
        [Self::Match, Self::Threaded, Self::MatchEager, Self::ThreadedLazy];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Threaded => "threaded",
            Self::Native => "native",
            Self::Cc => "cc",
            Self::Tiered => "tiered",
            Self::MatchEager => "match-eager",
            Self::ThreadedLazy => "threaded-lazy",
        }
    }

    /// # Safety
    ///
    /// Fetching must be allowed on `fetcher`.
    pub(super) unsafe fn dispatch<I: Interpret>(
        self,
        state: &mut State<I::Hart>,
        fetcher: impl Fetcher<I>,
        limit: u64,
    ) -> Exit {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::Match | Self::MatchEager => run_match(state, fetcher, limit),
                _ => run_threaded(state, fetcher, limit),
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
