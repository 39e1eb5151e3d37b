//! Checks with their types erased, so that one campaign can run them all.

use std::time::Instant;

use super::chunk::{self, Chunk};
use super::{Finding, SHRINK_TIME};
use crate::Result;
use crate::check::{Check, Options, Reach, Registered, Shrinker, Steering, Tally, Verdict};
use crate::corpus::Document;
use crate::entropy::Entropy;

/// An entry in the registry of checks.
#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// The check's name.
    pub name: &'static str,
    /// The configurations that a campaign runs.
    pub lanes: fn(&Options) -> Result<Vec<Lane>>,
    /// Only reads a case file.
    pub validate: fn(&Document) -> Result<()>,
    /// Compares the subjects with the result that a case file stores.
    pub replay: fn(&Document, &Options) -> Result<Verdict>,
    /// Judges a case file afresh, and shrinks it if it diverges.
    pub shrink: fn(&Document, &Options) -> Result<Option<Finding>>,
}

impl Kind {
    /// The entry for `C`.
    pub const fn of<C: Registered>() -> Self {
        Self {
            name: C::NAME,
            lanes: |options| {
                // A campaign on somebody else's subject has no time for our own readers.
                let kind = options.subject.is_none().then(Self::of::<C>);
                Ok(C::configure(options)?.into_iter().map(|c| Lane(Box::new(c), kind)).collect())
            },
            validate: |document| C::load(document, &Options::default()).map(drop),
            replay: |document, options| {
                let (check, case) = C::load(document, options)?;
                check.replay(&case)
            },
            shrink: |document, options| {
                let (check, case) =
                    C::load(document, &Options { with_oracle: true, ..options.clone() })?;
                examine(&check, &mut check.open()?, case)
            },
        }
    }
}

/// Judges one case, and turns a divergence into a finding.
pub(super) fn examine<C: Check>(
    check: &C,
    judge: &mut C::Judge,
    case: C::Case,
) -> Result<Option<Finding>> {
    let Some(divergence) = check.judge(judge, &case, &mut Tally::default())?.divergence() else {
        return Ok(None);
    };
    let deadline = Instant::now() + SHRINK_TIME;
    let (case, divergence) = Shrinker::new(check, judge, case, divergence, deadline).shrink()?;
    chunk::confirm(check, case, divergence, deadline)
}

/// One configuration of a check.
pub struct Lane(Box<dyn AnyCheck>, Option<Kind>);

impl Lane {
    /// Wraps `check` for a campaign.
    pub fn new(check: impl Check) -> Self {
        Self(Box::new(check), None)
    }

    /// See [`Check::NAME`].
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// See [`Check::variant`].
    pub fn variant(&self) -> String {
        self.0.variant()
    }

    /// What reads its case files, if a campaign is to try that.
    pub(super) fn reader(&self) -> Option<Kind> {
        self.1
    }

    pub(super) fn gaps(&self) -> Vec<String> {
        self.0.gaps()
    }

    pub(super) fn aim(&self, reach: &mut Reach) {
        self.0.aim(reach);
    }

    pub(super) fn chunk_cases(&self) -> u64 {
        self.0.chunk_cases()
    }

    pub(super) fn all_cases(&self) -> u64 {
        self.0.all_cases()
    }

    pub(super) fn worker(&self) -> Result<Box<dyn Worker<'_> + '_>> {
        self.0.worker()
    }
}

trait AnyCheck: Send + Sync {
    fn name(&self) -> &'static str;
    fn variant(&self) -> String;
    fn gaps(&self) -> Vec<String>;
    fn aim(&self, reach: &mut Reach);
    fn chunk_cases(&self) -> u64;
    fn all_cases(&self) -> u64;
    fn worker(&self) -> Result<Box<dyn Worker<'_> + '_>>;
}

impl<C: Check> AnyCheck for C {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn variant(&self) -> String {
        Check::variant(self)
    }

    fn gaps(&self) -> Vec<String> {
        Check::gaps(self)
    }

    fn aim(&self, reach: &mut Reach) {
        Check::aim(self, reach);
    }

    fn chunk_cases(&self) -> u64 {
        Check::chunk_cases(self)
    }

    fn all_cases(&self) -> u64 {
        Check::all_cases(self)
    }

    fn worker(&self) -> Result<Box<dyn Worker<'_> + '_>> {
        Ok(Box::new((self, self.open()?)))
    }
}

/// A check with the judge of one thread.
pub(super) trait Worker<'a> {
    fn run_chunk(&mut self, chunk: &mut Chunk<'a, '_>) -> Result<()>;
    fn run_one(&mut self, entropy: &mut Entropy) -> Result<Option<Finding>>;
    fn write_one(&mut self, entropy: &mut Entropy) -> Result<String>;
}

impl<'a, C: Check> Worker<'a> for (&'a C, C::Judge) {
    fn run_chunk(&mut self, chunk: &mut Chunk<'a, '_>) -> Result<()> {
        chunk.run(self.0, &mut self.1)
    }

    fn run_one(&mut self, entropy: &mut Entropy) -> Result<Option<Finding>> {
        examine(self.0, &mut self.1, self.0.generate(entropy, &Steering::default()))
    }

    fn write_one(&mut self, entropy: &mut Entropy) -> Result<String> {
        let body = self.0.write(&mut self.1, &self.0.generate(entropy, &Steering::default()))?;
        Document::compose(C::NAME, "fuzzer input", &body)
    }
}
