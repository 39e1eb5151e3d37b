//! What a campaign found.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::Lane;
use crate::check::Tally;

/// A shrunk divergence.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// The check that found it.
    pub check: &'static str,
    /// Its identity.
    pub title: String,
    /// Where its case file was saved, if it was.
    pub case: Option<PathBuf>,
    /// The shrunk program's length, without set-up code.
    pub instructions: usize,
    /// Where the sides first differ, and each side's value.
    pub detail: String,
    /// True if the user has accepted it.
    pub known: bool,
    /// The content of its case file.
    #[serde(skip)]
    pub text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.check, self.title)?;
        self.detail.lines().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

/// The work that one check did.
#[derive(Debug, Clone, Serialize)]
pub struct CheckSummary {
    /// The check's name.
    pub name: &'static str,
    /// Its counts.
    #[serde(flatten)]
    pub tally: Tally,
    /// The configurations that it ran.
    pub variants: Vec<String>,
    /// What no outside oracle covered on this machine.
    pub uncovered: Vec<String>,
}

/// The result of a campaign.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// The seed that repeats it.
    pub seed: u64,
    /// Its duration, shrinking included.
    pub seconds: f64,
    /// One entry for each check.
    pub checks: Vec<CheckSummary>,
    /// One entry for each title.
    pub findings: Vec<Finding>,
}

impl Summary {
    pub(super) fn new(
        seed: u64,
        time: Duration,
        lanes: &[Lane],
        tallies: &[Tally],
        findings: Vec<Finding>,
    ) -> Self {
        let mut checks: Vec<CheckSummary> = Vec::new();
        for (lane, tally) in lanes.iter().zip(tallies) {
            let name = lane.name();
            let index = checks.iter().position(|check| check.name == name).unwrap_or_else(|| {
                checks.push(CheckSummary {
                    name,
                    tally: Tally::default(),
                    variants: vec![],
                    uncovered: vec![],
                });
                checks.len() - 1
            });
            let check = &mut checks[index];
            check.tally.merge(tally);
            if tally.cases > 0 {
                check.variants.push(lane.variant());
            }
            check.uncovered.extend(lane.gaps());
            check.uncovered.sort();
            check.uncovered.dedup();
        }
        Self { seed, seconds: time.as_secs_f64(), checks, findings }
    }

    /// The cases of all checks.
    pub fn cases(&self) -> u64 {
        self.checks.iter().map(|check| check.tally.cases).sum()
    }

    /// For tests: panics with every finding and its case file, or if nothing was compared.
    #[track_caller]
    pub fn assert_clean(&self) {
        let findings: String =
            self.findings.iter().map(|f| format!("\n{f}\n\n{}", f.text)).collect();
        assert!(findings.is_empty(), "with seed {}:\n{findings}", self.seed);
        assert!(self.cases() > 0, "nothing was compared");
    }
}
