//! Runs checks: in parallel campaigns, and on a fuzzer's bytes.
//!
//! A campaign's work comes in chunks whose cases depend only on the seed, the check's variant and
//! the chunk's number. Findings are taken in chunk order, so they do not depend on the jobs.

mod chunk;
mod fuzzing;
mod lane;
mod schedule;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use fuzzing::{fuzz, fuzz_one};
pub use lane::{Kind, Lane};
pub use schedule::{Limit, Shard};
pub use summary::{CheckSummary, Finding, Summary};

use crate::check::Tally;
use crate::{Error, Result};
use chunk::{Chunk, Sighting};
use schedule::Schedule;

/// The most time that shrinking may take once generation has ended.
pub const SHRINK_TIME: Duration = Duration::from_secs(20);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends every campaign of this process as soon as its findings are safe.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Hears of a campaign's progress, from any of its threads.
pub trait Observer: Sync {
    /// That many more cases have been judged.
    fn progress(&self, _cases: u64) {}

    /// True for a finding that is known, and so ends no campaign.
    fn accepts(&self, _check: &str, _title: &str) -> bool {
        false
    }

    /// The first finding of a title is shrunk, and ready to be saved.
    fn finding(&self, _finding: &mut Finding) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}

/// How much to run, and how.
#[derive(Debug, Clone)]
pub struct Campaign {
    /// Decides every case.
    pub seed: u64,
    /// When generation ends.
    pub limit: Limit,
    /// The number of threads.
    pub jobs: NonZero<usize>,
    /// The part of the chunks to run.
    pub shard: Shard,
    /// Whether the first finding ends the campaign.
    pub fail_fast: bool,
}

impl Campaign {
    /// A campaign with seed 0 on all cores.
    pub fn new(limit: Limit) -> Self {
        let jobs = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self { seed: 0, limit, jobs, shard: Shard::default(), fail_fast: false }
    }

    /// About how many cases the campaign runs, unless time ends it first.
    pub fn planned_cases(&self, lanes: &[Lane]) -> u64 {
        Schedule::new(lanes, self.limit, self.shard).cases_left()
    }

    /// Runs `lanes` until the limit.
    pub fn run(&self, lanes: &[Lane], observer: &dyn Observer) -> Result<Summary> {
        let run = Run {
            campaign: self,
            lanes,
            observer,
            clock: Clock::new(self.limit),
            ledger: Mutex::new(Ledger {
                schedule: Schedule::new(lanes, self.limit, self.shard),
                tallies: vec![Tally::default(); lanes.len()],
                waiting: BTreeMap::new(),
                next_in_order: 0,
                titles: BTreeSet::new(),
                findings: BTreeMap::new(),
            }),
        };
        // Unicorn and the subjects' own code may recurse deeply.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.get()).stack_size(8 << 20);
        let results = pool.build().map_err(Error::new)?.broadcast(|_| {
            let result = crate::panics::catch(|| run.work()).map_err(Error::new).flatten();
            result.inspect_err(|_| run.clock.stop())
        });
        results.into_iter().collect::<Result<()>>()?;
        let ledger = run.ledger.into_inner().unwrap_or_else(PoisonError::into_inner);
        let findings = ledger.findings.into_values().collect();
        Ok(Summary::new(self.seed, run.clock.start.elapsed(), lanes, &ledger.tallies, findings))
    }
}

/// When generation and shrinking must end.
struct Clock {
    start: Instant,
    end: Option<Instant>,
    stopped: AtomicBool,
}

impl Clock {
    fn new(limit: Limit) -> Self {
        let start = Instant::now();
        let end = if let Limit::Time(time) = limit { start.checked_add(time) } else { None };
        Self { start, end, stopped: AtomicBool::new(false) }
    }

    fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    fn is_over(&self) -> bool {
        self.is_stopped() || interrupted() || self.end.is_some_and(|end| Instant::now() >= end)
    }

    /// The deadline of a shrink that starts now.
    fn shrink_deadline(&self) -> Instant {
        let now = Instant::now();
        self.end.map_or(now, |end| end.min(now)) + SHRINK_TIME
    }
}

/// A finding's place in the order that does not depend on the jobs.
type Order = (u64, usize);

struct Ledger<'a> {
    schedule: Schedule,
    tallies: Vec<Tally>,
    /// What finished chunks saw, until all the chunks before them have finished too.
    waiting: BTreeMap<u64, Vec<Sighting<'a>>>,
    next_in_order: u64,
    titles: BTreeSet<(&'static str, String)>,
    findings: BTreeMap<Order, Finding>,
}

impl<'a> Ledger<'a> {
    /// Records a finished chunk, and returns the sightings that are now known to be the first of
    /// their title.
    fn settle(&mut self, position: u64, seen: Vec<Sighting<'a>>) -> Vec<(Order, Sighting<'a>)> {
        self.waiting.insert(position, seen);
        let mut first = Vec::new();
        while let Some(seen) = self.waiting.remove(&self.next_in_order) {
            for (index, sighting) in seen.into_iter().enumerate() {
                if self.titles.insert((sighting.check, sighting.title.clone())) {
                    first.push(((self.next_in_order, index), sighting));
                }
            }
            self.next_in_order += 1;
        }
        first
    }
}

struct Run<'a> {
    campaign: &'a Campaign,
    lanes: &'a [Lane],
    observer: &'a dyn Observer,
    clock: Clock,
    ledger: Mutex<Ledger<'a>>,
}

impl<'a> Run<'a> {
    fn ledger(&self) -> std::sync::MutexGuard<'_, Ledger<'a>> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) -> Result<()> {
        let mut workers: Vec<_> = self.lanes.iter().map(|_| None).collect();
        while !self.clock.is_over() {
            let Some(ticket) = self.ledger().schedule.next() else { break };
            let lane = &self.lanes[ticket.lane];
            let mut chunk = Chunk::new(self.campaign, lane, &ticket, &self.clock, self.observer);
            let result = match &mut workers[ticket.lane] {
                Some(worker) => Ok(worker),
                unopened => lane.worker().map(|worker| unopened.insert(worker)),
            }
            .and_then(|worker| worker.run_chunk(&mut chunk));
            // Even a chunk that failed is settled, so that no finding behind it is lost.
            let first = {
                let mut ledger = self.ledger();
                ledger.tallies[ticket.lane].merge(&chunk.tally);
                ledger.settle(ticket.position, chunk.sightings)
            };
            self.report(first)?;
            if !interrupted() {
                result?;
            }
        }
        Ok(())
    }

    fn report(&self, sightings: Vec<(Order, Sighting)>) -> Result<()> {
        for (order, sighting) in sightings {
            let is_new = |finding: &Finding| !finding.known;
            if self.campaign.fail_fast && self.ledger().findings.values().any(is_new) {
                break;
            }
            let title = (sighting.check, sighting.title.clone());
            let Some(mut finding) = (sighting.confirm)(self.clock.shrink_deadline())? else {
                self.ledger().titles.remove(&title);
                continue;
            };
            if finding.title != title.1
                && !self.ledger().titles.insert((title.0, finding.title.clone()))
            {
                continue;
            }
            finding.known = self.observer.accepts(finding.check, &finding.title);
            self.observer.finding(&mut finding)?;
            if self.campaign.fail_fast && !finding.known {
                self.clock.stop();
            }
            self.ledger().findings.insert(order, finding);
        }
        Ok(())
    }
}
