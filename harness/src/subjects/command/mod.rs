//! Anybody's emulator, as a command that runs an ELF.

mod assembler;
mod image;
mod launch;
mod process;
mod record;
mod scaffold;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use dissent_core::guest::riscv::Isa;

pub(crate) use image::Image;
use launch::{Job, Launcher};
pub(crate) use record::Word;
use scaffold::Room;

use super::{Failure, Platform, Runner, Runs};
use crate::check::Tally;
use crate::checks::exec::{Case, Outcome, State, compare::agree};
use crate::{Error, Result};

/// Stands for the ELF's path in a command.
pub const PLACEHOLDER: &str = "{elf}";

/// A command line with [`PLACEHOLDER`] in it. It is split into words, and no shell sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    words: Vec<String>,
    /// How long one program may take.
    pub timeout: Duration,
}

impl Command {
    /// A command of `words`, with a time-out of two seconds.
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), timeout: Duration::from_secs(2) }
    }

    /// The program's name, without its folder.
    pub(crate) fn name(&self) -> String {
        let name = self.words.first().and_then(|program| Path::new(program).file_name());
        name.unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl FromStr for Command {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        shell_words::split(text).map(Self::new).map_err(Error::new)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shell_words::join(&self.words))
    }
}

/// Packs cases into ELFs, and finds out which case is to blame when one ends badly.
pub(crate) struct CommandRunner {
    launcher: Launcher,
    /// A program that only exits, with its outcome.
    empty: (Case, Runs),
    /// The most programs in one ELF. It falls if the subject is too slow for that many.
    batch: usize,
}

impl CommandRunner {
    /// Fails if the subject cannot run the empty program.
    pub fn new(command: Command, isa: Isa, platform: Platform) -> Result<Self> {
        let case = Case::empty(isa, platform.layout());
        let end =
            Outcome { state: State::default(), pc: case.program.entry, trap: None, meter: None };
        let mut launcher = Launcher::new(command, isa, platform)?;
        let expected = vec![Ok(end.clone())];
        let report = launcher.launch(&[Job { case: &case, expected: &expected }])?;
        let problem = match (report.failure, report.runs.concat().first()) {
            (None, Some(Ok(got))) if agree(got, &end) => {
                return Ok(Self { launcher, empty: (case, expected), batch: usize::MAX });
            }
            (Some(Failure::Crash(text) | Failure::Hang { detail: text, .. }), _) => text,
            _ => "it ended in the wrong state".to_owned(),
        };
        Err(Error::new(format!(
            "`{}` fails even an empty {isa} program: {problem}",
            launcher.command
        )))
    }

    /// Sorts the jobs at `indices` into groups that each fit in one ELF.
    fn pack(&self, jobs: &[Job], indices: Vec<usize>) -> Vec<Vec<usize>> {
        let mut groups: Vec<(Room, Vec<usize>)> = Vec::new();
        for index in indices {
            let program = &jobs[index].case.program;
            let open = groups.iter_mut().filter(|(_, group)| group.len() < self.batch);
            match open.into_iter().find_map(|(room, group)| room.take(program).then_some(group)) {
                Some(group) => group.push(index),
                None => {
                    let mut room = Room::default();
                    room.take(program);
                    groups.push((room, vec![index]));
                }
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// Runs the jobs at `group`, and returns true if it found any that fails.
    fn run_group(&mut self, jobs: &[Job], group: &[usize], results: &mut [Runs]) -> Result<bool> {
        if group.is_empty() {
            return Ok(false);
        }
        let mut report =
            self.launcher.launch(&group.iter().map(|&index| jobs[index]).collect::<Vec<_>>())?;
        // A failure after the last end state belongs to the last job.
        let done = report.runs.len().saturating_sub(report.failure.is_some().into());
        for (&index, runs) in group.iter().zip(report.runs.drain(..done)) {
            results[index] = runs;
        }
        let Some(failure) = report.failure else { return Ok(false) };
        let (suspect, rest) = (group[done], &group[done..]);
        let mut blamed = report.runs.pop().unwrap_or_default();
        blamed.truncate(jobs[suspect].case.starts.len() - 1);
        if let [_] = group {
            // A program that checks itself does not say which start failed, nor does a buffered crash.
            results[suspect] = self.blame_start(jobs[suspect], blamed, failure)?;
            return Ok(true);
        }
        // Output may be buffered or absent, so the first job without an end state is only a suspect.
        let (front, back) = rest.split_at(if done > 0 { 1 } else { rest.len().div_ceil(2) });
        let found = self.run_group(jobs, front, results)? | self.run_group(jobs, back, results)?;
        match failure {
            _ if found => {}
            Failure::Hang { tentative: true, .. } => return Ok(false),
            Failure::Hang { .. } => {
                self.batch = group.len() / 2;
                return Ok(false);
            }
            failure => results[suspect] = blamed.into_iter().chain([Err(failure)]).collect(),
        }
        Ok(true)
    }

    /// The runs of a job that failed alone after `runs`, with `failure` on the start that caused it.
    fn blame_start(&mut self, job: Job, mut runs: Runs, mut failure: Failure) -> Result<Runs> {
        let (mut passing, mut failing) = (runs.len(), job.case.starts.len());
        while runs.is_empty() && !job.expected.is_empty() && failing - passing > 1 {
            let count = if passing == 0 { 1 } else { passing.midpoint(failing) };
            let case = Case::new(job.case.program.clone(), job.case.starts[..count].to_vec());
            match self
                .launcher
                .launch(&[Job { case: &case, expected: &job.expected[..count] }])?
                .failure
            {
                Some(earlier) => (failing, failure) = (count, earlier),
                None => passing = count,
            }
        }
        runs.extend_from_slice(job.expected.get(runs.len()..passing).unwrap_or_default());
        runs.push(Err(failure));
        Ok(runs)
    }

    /// Runs a job whose last start must end the process. The empty program goes first, to show
    /// that the process did not die before it got there.
    fn run_fatal(&mut self, job: Job) -> Result<Runs> {
        let mut runs = Vec::new();
        for (start, expected) in job.case.starts.iter().zip(job.expected) {
            let case = Case::new(job.case.program.clone(), vec![start.clone()]);
            let single = Job { case: &case, expected: std::slice::from_ref(expected) };
            let proof = Job { case: &self.empty.0, expected: &self.empty.1 };
            let has_room =
                case.program.is_free(proof.case.program.entry..proof.case.program.entry + 4);
            let jobs = [proof, single];
            let jobs = &jobs[usize::from(!has_room)..];
            let mut report = self.launcher.launch(jobs)?;
            let started = self.launcher.checks_itself() || report.runs.len() == jobs.len();
            let ended = report.runs.pop().filter(|_| started).and_then(|mut runs| runs.pop());
            runs.push(match (report.failure, ended) {
                (None, Some(end)) if !must_trap(single) => end,
                (Some(failure), _) if !must_trap(single) => Err(failure),
                (Some(Failure::Crash(text)), None)
                    if started && !text.starts_with(launch::STRAYED_TEXT) =>
                {
                    expected.clone()
                }
                (Some(Failure::Mismatch(None)), None) => expected.clone(),
                (Some(failure @ Failure::Hang { .. }), None) => Err(failure),
                (Some(failure), None) if !started => Err(failure),
                _ => Err(Failure::MissingTrap),
            });
        }
        Ok(runs)
    }
}

fn must_trap(job: Job) -> bool {
    job.expected.iter().flatten().any(|outcome| outcome.trap.is_some())
}

impl Runner for CommandRunner {
    fn run(&mut self, cases: &[Case], expected: &[Runs], _: &mut Tally) -> Result<Vec<Runs>> {
        let job = |(index, case)| Job {
            case,
            expected: expected.get(index).map_or(&[][..], Vec::as_slice),
        };
        let jobs: Vec<Job> = cases.iter().enumerate().map(job).collect();
        let mut results = vec![Vec::new(); jobs.len()];
        // Where the reference has failed, there is nothing to compare with.
        let judged =
            (0..jobs.len()).filter(|&index| jobs[index].expected.iter().all(Result::is_ok));
        let (fatal, ordinary): (Vec<usize>, Vec<usize>) =
            judged.partition(|&index| must_trap(jobs[index]));
        for group in self.pack(&jobs, ordinary) {
            self.run_group(&jobs, &group, &mut results)?;
        }
        for index in fatal {
            results[index] = self.run_fatal(jobs[index])?;
        }
        Ok(results)
    }
}
