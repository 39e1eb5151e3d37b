//! Runs cases on a reference and on subjects, and compares.

use std::sync::Arc;

use dissent_core::guest::riscv::Isa;
use dissent_core::interp::Engine;

use super::case::{Case, Outcome, Program};
use super::compare::{Conflict, agree};
use super::trace::Tracer;
use crate::Result;
use crate::check::{Tally, Verdict};
use crate::subjects::command::{Command, CommandRunner};
use crate::subjects::engine::Rig;
use crate::subjects::{Adapter, Failure, Platform, Runner, Runs, Subject};

/// An implementation that cases run on.
#[derive(Clone)]
pub enum Side {
    Engine(Engine),
    #[cfg(feature = "unicorn")]
    Unicorn(crate::oracles::unicorn::Errata),
    Command(Command),
    Adapter(Arc<dyn Fn() -> Box<dyn Subject> + Send + Sync>),
}

impl Side {
    pub fn name(&self) -> String {
        match self {
            Self::Engine(engine) => engine.to_string(),
            #[cfg(feature = "unicorn")]
            Self::Unicorn(_) => "unicorn".to_owned(),
            Self::Command(command) => command.name(),
            Self::Adapter(_) => "subject".to_owned(),
        }
    }

    fn open(&self, isa: Isa, platform: &Platform) -> Result<Open> {
        let runner: Box<dyn Runner> = match self {
            Self::Engine(engine) => Box::new(Rig::new(*engine, isa, platform.layout())?),
            #[cfg(feature = "unicorn")]
            Self::Unicorn(errata) => {
                Box::new(crate::oracles::unicorn::Oracle::new(isa, platform.layout(), *errata)?)
            }
            Self::Command(command) => {
                Box::new(CommandRunner::new(command.clone(), isa, platform.clone())?)
            }
            Self::Adapter(factory) => Box::new(Adapter::new(factory.clone(), platform.traps)),
        };
        Ok(Open { name: self.name(), runner })
    }
}

struct Open {
    name: String,
    runner: Box<dyn Runner>,
}

/// The reference and the subjects of one thread.
pub struct Judge {
    /// `None` where the stored results are the reference.
    reference: Option<Open>,
    subjects: Vec<Open>,
    pub(super) tracer: Tracer,
}

impl Judge {
    pub(super) fn new(
        isa: Isa,
        platform: &Platform,
        reference: Option<&Side>,
        subjects: &[Side],
    ) -> Result<Self> {
        Ok(Self {
            reference: reference.map(|side| side.open(isa, platform)).transpose()?,
            subjects: subjects
                .iter()
                .map(|side| side.open(isa, platform))
                .collect::<Result<_>>()?,
            tracer: Tracer::new(isa, platform.layout())?,
        })
    }

    fn expected(&mut self, cases: &[Case], tally: &mut Tally) -> Result<Vec<Runs>> {
        match &mut self.reference {
            Some(reference) => reference.runner.run(cases, &[], tally),
            None => {
                Ok(cases.iter().map(|case| case.stored.iter().cloned().map(Ok).collect()).collect())
            }
        }
    }

    /// The right outcome of each start: the reference's, or where it has none, our plainest engine's.
    pub(super) fn outcomes(&mut self, case: &Case) -> Result<Vec<Outcome>> {
        // A case must be saved even when its oracle can no longer be run.
        let expected = self.expected(std::slice::from_ref(case), &mut Tally::default());
        let mut runs = expected.unwrap_or_default().into_iter().flatten();
        let mut traced =
            |start| self.tracer.trace(&case.program, start, Program::MAX_STEPS as usize).outcome;
        Ok(case
            .starts
            .iter()
            .map(|start| runs.next().and_then(Result::ok).unwrap_or_else(|| traced(start)))
            .collect())
    }

    pub(super) fn judge(&mut self, cases: &[Case], tally: &mut Tally) -> Result<Vec<Verdict>> {
        let mut expected = self.expected(cases, tally)?;
        let reference = self.reference.as_ref().map_or("stored", |reference| &reference.name);
        let mut conflict = |case: &Case,
                            input: usize,
                            subject: (&str, &_),
                            reference: Option<(&str, &Outcome)>| {
            let trace =
                &self.tracer.trace(&case.program, &case.starts[input], Program::MAX_STEPS as usize);
            let reference = reference.unwrap_or((Engine::Match.name(), &trace.outcome));
            Verdict::from(Conflict { case, input, trace, subject, reference }.divergence())
        };
        let mut verdicts = vec![Verdict::Agree; cases.len()];
        for ((case, runs), verdict) in cases.iter().zip(&expected).zip(&mut verdicts) {
            let mut ended = 0;
            for (input, run) in runs.iter().enumerate() {
                match run {
                    Ok(outcome) => ended += u64::from(outcome.trap.is_none()),
                    Err(Failure::Excused(erratum)) => {
                        tally.excuse(erratum);
                        *verdict = Verdict::Excused(erratum);
                    }
                    Err(_) => {
                        *verdict = conflict(case, input, (reference, run), None);
                        break;
                    }
                }
            }
            tally.count("ran to the end", ended);
        }
        for subject in &mut self.subjects {
            let runs = subject.runner.run(cases, &expected, tally)?;
            for (((case, expected), runs), verdict) in
                cases.iter().zip(&mut expected).zip(runs).zip(&mut verdicts)
            {
                for (input, (expected, got)) in expected.iter_mut().zip(&runs).enumerate() {
                    match (expected, got) {
                        _ if matches!(verdict, Verdict::Diverged(_)) => break,
                        // The first engine's counts are the standard for the others.
                        (Ok(expected), Ok(got)) if agree(expected, got) => {
                            expected.meter = expected.meter.or(got.meter)
                        }
                        (Ok(expected), _) => {
                            *verdict = conflict(
                                case,
                                input,
                                (&subject.name, got),
                                Some((reference, expected)),
                            )
                        }
                        (Err(_), _) => {}
                    }
                }
            }
        }
        Ok(verdicts)
    }
}
