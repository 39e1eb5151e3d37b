//! The `ir` check: random programs, by the evaluator and as compiled code.

mod backend;
mod case;
pub(super) mod file;
mod generate;
pub(super) mod judge;
mod linked;
mod listing;
mod shrink;
mod survey;
pub(super) mod tidy;

pub use backend::{Backend, Settings};
pub use case::{Case, Ending, Input, Outcome};
use dissent_core::target::Target;
pub use judge::Judge;

use crate::Result;
use crate::campaign::Kind;
use crate::check::{Check, Options, Reach, Registered, Shrinker, Steering, Tally, Verdict};
use crate::corpus::Document;
use crate::entropy::Entropy;
use crate::oracles::backend::{self as oracles, gcc::Gcc};

/// This check, for the registry.
pub const KIND: Kind = Kind::of::<Ir>();

/// How compiled code is run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// From memory, on the host's processor and in Unicorn.
    #[default]
    Memory,
    /// Likewise, but linked as if every callee were out of a direct call's reach.
    Far,
    /// As an object in a C program, with a function of gcc's in the middle of every call.
    Gcc,
    /// Likewise, but printed as assembly, of which gcc makes the object.
    Assembly,
    /// Likewise, but emitted as C and compiled by gcc, in place of our back end.
    C,
}

impl Route {
    fn is_linked_by_gcc(self) -> bool {
        !matches!(self, Self::Memory | Self::Far)
    }
}

/// The cases in a chunk, all of which take one route.
const CHUNK_CASES: u64 = 512;

const FAR_PERIOD: u64 = 8;
/// A run of gcc costs as much as several chunks from memory, so only one in this many goes to it.
const GCC_PERIOD: u64 = 16;
const ASSEMBLY_PERIOD: u64 = 64;
/// Optimising the programs themselves costs far more again.
const C_PERIOD: u64 = 256;

/// The check, for one target.
#[derive(Debug, Clone)]
pub struct Ir {
    /// What is judged.
    pub backend: Backend,
    /// Whether some cases take the routes through gcc.
    pub links: bool,
}

impl Ir {
    /// The check of `backend` from memory.
    pub fn new(backend: Backend) -> Self {
        Self { backend, links: false }
    }

    /// The command without which there is no [`Route::Gcc`].
    fn gcc_lacks(&self) -> Option<&'static str> {
        let target = &self.backend.target;
        if target.machine.big_endian { None } else { Gcc::missing(target) }
    }
}

impl Check for Ir {
    type Case = Case;
    type Judge = Judge;

    const NAME: &'static str = "ir";

    fn variant(&self) -> String {
        self.backend.target.name.to_owned()
    }

    fn chunk_cases(&self) -> u64 {
        CHUNK_CASES
    }

    fn batch_programs(&self) -> usize {
        if self.links { 32 } else { 1 }
    }

    fn gaps(&self) -> Vec<String> {
        let name = self.backend.target.name;
        let unrun = !oracles::can_run(&self.backend.target);
        let unrun =
            unrun.then(|| format!("running {name} code from memory (needs the unicorn feature)"));
        let unlinked =
            self.gcc_lacks().map(|tool| format!("calls between {name} code and C (needs {tool})"));
        unrun.into_iter().chain(unlinked).collect()
    }

    fn open(&self) -> Result<Judge> {
        Judge::open(self)
    }

    fn generate(&self, entropy: &mut Entropy, steering: &Steering) -> Case {
        let route = match steering.index / CHUNK_CASES {
            chunk if self.links && chunk % GCC_PERIOD == 1 => Route::Gcc,
            chunk if self.links && chunk % ASSEMBLY_PERIOD == 4 => Route::Assembly,
            chunk if self.links && chunk % C_PERIOD == 8 => Route::C,
            chunk if chunk % FAR_PERIOD == 2 => Route::Far,
            _ => Route::Memory,
        };
        generate::case(entropy, steering, &self.backend.target, route)
    }

    fn cases(&self, case: &Case) -> u64 {
        case.inputs.len() as u64
    }

    fn aim(&self, reach: &mut Reach) {
        survey::aim(reach);
    }

    fn survey(&self, _: &mut Judge, case: &Case, reach: &mut Reach) {
        survey::case(case, reach);
    }

    fn judge(&self, judge: &mut Judge, case: &Case, tally: &mut Tally) -> Result<Verdict> {
        Ok(self.judge_batch(judge, std::slice::from_ref(case), tally)?.remove(0))
    }

    fn judge_batch(
        &self,
        judge: &mut Judge,
        cases: &[Case],
        tally: &mut Tally,
    ) -> Result<Vec<Verdict>> {
        judge.all(&self.backend, cases, tally)
    }

    fn shrink(&self, shrinker: &mut Shrinker<Self>) {
        shrink::shrink(shrinker, self.backend.target.machine);
    }

    fn polish(&self, shrinker: &mut Shrinker<Self>) {
        shrink::polish(shrinker);
    }

    fn write(&self, _: &mut Judge, case: &Case) -> Result<String> {
        file::write(self, case)
    }
}

impl Registered for Ir {
    fn configure(options: &Options) -> Result<Vec<Self>> {
        let check = |target: &Target| {
            let check = Self::new(Backend::new(target));
            let possible = !target.machine.big_endian && check.gcc_lacks().is_none();
            Self { links: possible && !options.in_process_only, ..check }
        };
        Ok(oracles::targets(options)?.into_iter().map(check).collect())
    }

    fn load(document: &Document, options: &Options) -> Result<(Self, Case)> {
        let (check, mut case) = file::read(document)?;
        if options.with_oracle {
            case.inputs.iter_mut().for_each(|input| input.expected = None);
        }
        Ok((check, case))
    }

    fn replay(&self, case: &Case) -> Result<Verdict> {
        self.judge(&mut self.open()?, case, &mut Tally::default())
    }
}
