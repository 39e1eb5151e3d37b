//! One chunk of a campaign: generate, judge, shrink, and steer away from what was found.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::schedule::Ticket;
use super::{Campaign, Clock, Finding, Kind, Lane, Observer, interrupted};
use crate::Result;
use crate::check::{Check, Divergence, Options, Shrinker, Steering, Tally, UNREPEATABLE, Verdict};
use crate::corpus::Document;
use crate::entropy::{Entropy, stable_hash};

/// One chunk in this many saves a case or two and replays them: a finding that does not replay is lost.
const REREAD_PERIOD: u64 = 8;
const UNREADABLE: &str = "a saved case does not replay";

/// A shrunk divergence, which becomes a finding if it is the first of its title.
pub(super) struct Sighting<'a> {
    pub check: &'static str,
    pub title: String,
    pub confirm: Box<dyn FnOnce(Instant) -> Result<Option<Finding>> + Send + 'a>,
}

pub(super) struct Chunk<'a, 'run> {
    entropy: Entropy<'static>,
    steering: Steering,
    reader: Option<Kind>,
    clock: &'run Clock,
    observer: &'run dyn Observer,
    campaign: &'run Campaign,
    pub tally: Tally,
    pub sightings: Vec<Sighting<'a>>,
}

impl<'a, 'run> Chunk<'a, 'run> {
    pub fn new(
        campaign: &'run Campaign,
        lane: &Lane,
        ticket: &Ticket,
        clock: &'run Clock,
        observer: &'run dyn Observer,
    ) -> Self {
        let name =
            format!("{} {} {} {}", campaign.seed, lane.name(), lane.variant(), ticket.number);
        Self {
            entropy: Entropy::from_seed(stable_hash(&name)),
            steering: Steering {
                avoid: Vec::new(),
                max_cases: ticket.cases,
                index: ticket.number * lane.chunk_cases(),
            },
            reader: lane.reader().filter(|_| ticket.number.is_multiple_of(REREAD_PERIOD)),
            clock,
            observer,
            campaign,
            tally: Tally::default(),
            sightings: Vec::new(),
        }
    }

    pub fn run<C: Check>(&mut self, check: &'a C, judge: &mut C::Judge) -> Result<()> {
        if let Some((case, divergence)) = check.preflight(judge)? {
            self.clock.stop();
            self.tally.cases += 1;
            self.tally.programs += 1;
            let title = divergence.title.clone();
            let confirm = Box::new(move |_| confirm(check, case, divergence, Instant::now()));
            self.sightings.push(Sighting { check: C::NAME, title, confirm });
            return Ok(());
        }
        let mut batch = Vec::new();
        while self.steering.max_cases > 0 && !self.clock.is_over() {
            let cases_before = self.steering.max_cases;
            while batch.len() < check.batch_programs() && self.steering.max_cases > 0 {
                let case = check.generate(&mut self.entropy, &self.steering);
                let cases = check.cases(&case).clamp(1, self.steering.max_cases);
                self.steering.max_cases -= cases;
                self.steering.index += cases;
                batch.push(case);
            }
            let verdicts = check.judge_batch(judge, &batch, &mut self.tally)?;
            // Ctrl-C also kills the tools that a judge has started, which can look like a divergence.
            if interrupted() {
                break;
            }
            if let Some(reader) = self.reader.take() {
                // A case with few inputs is the most like a finding.
                let agreed = || (0..batch.len()).filter(|&at| verdicts[at] == Verdict::Agree);
                let fewest = agreed().min_by_key(|&at| check.cases(&batch[at]));
                for at in BTreeSet::from_iter(agreed().next().into_iter().chain(fewest)) {
                    self.reread(reader, &check.write(judge, &batch[at])?)?;
                }
            }
            if self.campaign.survey {
                batch.iter().for_each(|case| check.survey(judge, case, &mut self.tally.reach));
            }
            let cases = cases_before - self.steering.max_cases;
            self.tally.cases += cases;
            self.tally.programs += batch.len() as u64;
            self.observer.progress(cases);

            let avoided_before = self.steering.avoid.len();
            let diverging = |(case, verdict): (_, Verdict)| Some((case, verdict.divergence()?));
            let mut diverged = Vec::from_iter(batch.drain(..).zip(verdicts).filter_map(diverging));
            // Hangs are slow to shrink, and a bug that causes one often shows otherwise too.
            diverged.sort_by_key(|(_, divergence)| divergence.tentative);
            for (case, divergence) in diverged {
                // Had the steering come sooner, this case would not have been generated.
                let just_avoided = &self.steering.avoid[avoided_before..];
                if !divergence.suspects.iter().any(|suspect| just_avoided.contains(suspect)) {
                    self.shrink(check, judge, case, divergence)?;
                }
                let is_new = |seen: &Sighting| !self.observer.accepts(seen.check, &seen.title);
                let out_of_time = self.clock.is_out_of_shrink_time();
                if out_of_time
                    || self.clock.is_stopped()
                    || self.campaign.fail_fast && self.sightings.iter().any(is_new)
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Replays a case that has just agreed, from the `body` of its file.
    fn reread(&mut self, reader: Kind, body: &str) -> Result<()> {
        let (check, text) = (reader.name, Document::compose(reader.name, UNREADABLE, body)?);
        let document = Document::parse(Path::new("the case"), text.clone());
        let detail = match document.and_then(|it| (reader.replay)(&it, &Options::default())) {
            Ok(Verdict::Agree | Verdict::Excused(_)) => return Ok(()),
            _ if interrupted() => return Ok(()),
            Ok(Verdict::Diverged(divergence)) => divergence.detail,
            Err(error) => error.to_string(),
        };
        let divergence = Divergence { title: UNREADABLE.into(), detail, ..Divergence::default() };
        let confirm = Box::new(move |_| Ok(Some(finding(check, divergence, text))));
        self.sightings.push(Sighting { check, title: UNREADABLE.into(), confirm });
        Ok(())
    }

    fn shrink<C: Check>(
        &mut self,
        check: &'a C,
        judge: &mut C::Judge,
        case: C::Case,
        divergence: Divergence,
    ) -> Result<()> {
        let shrinker = Shrinker::new(check, judge, case, divergence, self.clock.shrink_deadline());
        let (case, divergence) = shrinker.shrink()?;
        self.steering.avoid.extend_from_slice(&divergence.suspects);
        if self.sightings.iter().all(|seen| seen.title != divergence.title) {
            let title = divergence.title.clone();
            let confirm = Box::new(move |deadline| confirm(check, case, divergence, deadline));
            self.sightings.push(Sighting { check: C::NAME, title, confirm });
        }
        Ok(())
    }
}

/// Repeats a shrunk divergence on a fresh judge, as a replay would, then polishes and writes it.
pub(super) fn confirm<C: Check>(
    check: &C,
    mut case: C::Case,
    mut divergence: Divergence,
    deadline: Instant,
) -> Result<Option<Finding>> {
    let mut judge = check.open()?;
    if !interrupted() && Instant::now() < deadline {
        match check
            .judge(&mut judge, &case, &mut Tally::default())
            .map(|verdict| verdict.divergence())
        {
            Ok(Some(again)) => {
                (case, divergence) =
                    Shrinker::new(check, &mut judge, case, again, deadline).polish()?;
            }
            Ok(None) if divergence.tentative => return Ok(None),
            Ok(None) => {
                divergence.detail = format!("{}\n{}", divergence.title, divergence.detail);
                divergence.title = UNREPEATABLE.to_owned();
            }
            Err(_) if interrupted() => {}
            Err(error) => return Err(error),
        }
    }
    let text = Document::compose(C::NAME, &divergence.title, &check.write(&mut judge, &case)?)?;
    Ok(Some(finding(C::NAME, divergence, text)))
}

fn finding(check: &'static str, divergence: Divergence, text: String) -> Finding {
    let Divergence { title, detail, instructions, .. } = divergence;
    Finding { check, title, case: None, instructions, detail, known: false, text, order: (0, 0) }
}
