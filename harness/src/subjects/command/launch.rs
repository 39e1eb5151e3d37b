//! Runs one ELF on a subject, and reads what it tells of each case in it.

use std::process::ExitStatus;
use std::time::Duration;

use dissent_core::guest::riscv::Isa;

use super::image::Image;
use super::process::{self, Ending, Finished};
use super::record::exit_number;
use super::scaffold::{Part, STATUS_STEP, STRAYED, Scaffold, TRAPPED};
use super::{Command, PLACEHOLDER};
use crate::checks::exec::{Case, Outcome};
use crate::subjects::{Environment, Failure, Platform, Runs};
use crate::{Error, Result};

/// What a subject may print on standard output besides the end states.
const CHATTER: usize = 1 << 20;
/// The least time that a subject gets once it is known to hang.
const MIN_PATIENCE: Duration = Duration::from_millis(40);

pub const STRAYED_TEXT: &str = "it jumped to where the program has no instruction";

/// A case, with the reference's runs if there are any.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub case: &'a Case,
    pub expected: &'a [Result<Outcome, Failure>],
}

impl Job<'_> {
    pub fn outcomes(&self) -> Vec<&Outcome> {
        self.expected.iter().flatten().collect()
    }
}

/// What one launch showed.
pub struct Report {
    /// The runs of the first jobs. All but the last are complete.
    pub runs: Vec<Runs>,
    /// Why the launch did not end well.
    pub failure: Option<Failure>,
}

pub struct Launcher {
    pub command: Command,
    pub isa: Isa,
    pub platform: Platform,
    folder: tempfile::TempDir,
    /// The slowest launch of a single program that ended by itself.
    slowest: Duration,
    has_hung: bool,
    /// Whether the subject passes a self-checking program's exit status on unchanged.
    exact_status: bool,
}

impl Launcher {
    pub fn new(command: Command, isa: Isa, platform: Platform) -> Result<Self> {
        // Crashes are routine here, and each would leave a core file.
        let no_core = rustix::process::Rlimit {
            current: Some(0),
            ..rustix::process::getrlimit(rustix::process::Resource::Core)
        };
        rustix::process::setrlimit(rustix::process::Resource::Core, no_core).map_err(Error::new)?;
        let folder = tempfile::Builder::new()
            .prefix("dissent-")
            .tempdir()
            .map_err(Error::io(std::env::temp_dir()))?;
        Ok(Self {
            command,
            isa,
            platform,
            folder,
            slowest: Duration::ZERO,
            has_hung: false,
            exact_status: false,
        })
    }

    pub fn checks_itself(&self) -> bool {
        self.platform.environment != Environment::Linux
    }

    /// Waiting out every hang would leave no time to shrink it, or to find anything else. So after
    /// the first, a launch gets only a multiple of the time that good ones have taken.
    fn patience(&self, jobs: &[Job]) -> Duration {
        let brief = (5 * self.slowest).max(MIN_PATIENCE) * if jobs.len() > 2 { 4 } else { 1 };
        if self.has_hung { brief.min(self.command.timeout) } else { self.command.timeout }
    }

    fn execute(&mut self, image: &Image, jobs: &[Job], max_output: usize) -> Result<Finished> {
        let path = self.folder.path().join("case.elf");
        // A subject that still has the last file mapped must not see it change.
        std::fs::remove_file(&path).ok();
        let mut file = std::fs::File::options();
        std::os::unix::fs::OpenOptionsExt::mode(file.write(true).create_new(true), 0o700);
        let elf = image.elf()?;
        file.open(&path)
            .and_then(|mut file| std::io::Write::write_all(&mut file, &elf))
            .map_err(Error::io(&path))?;
        let mut words = self
            .command
            .words
            .iter()
            .map(|word| word.replace(PLACEHOLDER, &path.to_string_lossy()));
        let mut command = std::process::Command::new(words.next().unwrap_or_default());
        let finished = process::run(command.args(words), self.patience(jobs), max_output + CHATTER)
            .map_err(|error| Error::new(format!("cannot run `{}`: {error}", self.command)))?;
        if matches!(finished.ending, Ending::Exited(_)) && jobs.len() <= 2 {
            self.slowest = self.slowest.max(finished.time);
        }
        Ok(finished)
    }

    /// Runs `jobs`, which must fit in one ELF.
    pub fn launch(&mut self, jobs: &[Job]) -> Result<Report> {
        let mut scaffold = Scaffold::new(self.isa, &self.platform)?;
        let parts = jobs
            .iter()
            .map(|job| scaffold.add(job.case, &job.outcomes()))
            .collect::<Result<Vec<_>>>()?;
        let mut image = scaffold.finish();
        let expected_output = jobs
            .iter()
            .zip(&parts)
            .map(|(job, part)| job.case.starts.len() * part.record.len)
            .sum();
        let (finished, patience) =
            (self.execute(&image, jobs, expected_output)?, self.patience(jobs));
        let mut report =
            Report { runs: Vec::new(), failure: self.failure(&finished, &parts, patience) };
        self.has_hung |= finished.ending == Ending::TimedOut && jobs.len() <= 2;
        if !self.checks_itself() {
            let complete = read_records(&finished.output, jobs, &parts, &mut report.runs);
            if !complete && report.failure.is_none() {
                report.failure = Some(crash(
                    "it exited with 0 before it had written every end state",
                    &finished,
                ));
            }
        } else if report.failure.is_none() {
            // Exiting with 0 proves nothing, unless the subject fails a twin whose last value is wrong.
            image.tables.last_mut().into_iter().for_each(|byte| *byte ^= 1);
            let twin = self.execute(&image, jobs, 0)?;
            let last_word = parts.last().map(|part| (part.record.len / STATUS_STEP) as i32);
            match twin.ending {
                Ending::Exited(status) if status.success() => {
                    report.failure =
                        Some(crash("it exited with 0 from a program that must fail", &twin));
                }
                Ending::Exited(status) => {
                    self.exact_status |= status.code() == last_word;
                    report.runs = jobs.iter().map(|job| job.expected.to_vec()).collect();
                }
                Ending::TimedOut | Ending::Flooded => {
                    report.failure = self.failure(&twin, &parts, patience)
                }
            }
        }
        Ok(report)
    }

    fn failure(&self, finished: &Finished, parts: &[Part], patience: Duration) -> Option<Failure> {
        let status: ExitStatus = match finished.ending {
            Ending::Exited(status) => status,
            Ending::Flooded => return Some(crash("it printed without end", finished)),
            Ending::TimedOut => {
                let tentative = patience < self.command.timeout;
                return Some(Failure::Hang {
                    detail: format!("it was still running after {patience:.2?}"),
                    tentative,
                });
            }
        };
        let word =
            |code: i32| parts.last()?.record.word_at(usize::try_from(code - 1).ok()? * STATUS_STEP);
        Some(match status.code() {
            Some(0) => return None,
            Some(STRAYED) => crash(STRAYED_TEXT, finished),
            Some(TRAPPED) if self.platform.environment == Environment::Tohost => {
                crash("it trapped", finished)
            }
            Some(code) if self.checks_itself() && self.exact_status && word(code).is_some() => {
                Failure::Mismatch(word(code))
            }
            Some(_) if self.checks_itself() && !self.exact_status => Failure::Mismatch(None),
            _ => crash(&format!("it ended with {status}"), finished),
        })
    }
}

/// A crash, with the last that the subject said. Control characters must not reach a terminal.
fn crash(what: &str, finished: &Finished) -> Failure {
    let lines: Vec<&str> = finished.errors.lines().filter(|line| !line.trim().is_empty()).collect();
    let printable = |line: &&str| format!("\n  | {}", line.replace(char::is_control, " "));
    Failure::Crash(
        what.to_owned()
            + &lines[lines.len().saturating_sub(4)..].iter().map(printable).collect::<String>(),
    )
}

/// Adds the end states in `output` to `runs`, and says whether all were there.
fn read_records(mut output: &[u8], jobs: &[Job], parts: &[Part], runs: &mut Vec<Runs>) -> bool {
    for (index, (job, Part { record, exits })) in jobs.iter().zip(parts).enumerate() {
        runs.push(Vec::with_capacity(job.case.starts.len()));
        for start in &job.case.starts {
            let skipped =
                (0..output.len()).find(|&offset| exit_number(&output[offset..]).is_some());
            let Some((bytes, rest)) =
                skipped.and_then(|skipped| output[skipped..].split_at_checked(record.len))
            else {
                return false;
            };
            // What the record leaves out, the program does not touch.
            let mut state = start.clone();
            let Some(&pc) = record.read(bytes, &mut state).and_then(|exit| exits.get(exit)) else {
                return false;
            };
            runs[index].push(Ok(Outcome { state, pc, trap: None, meter: None }));
            output = rest;
        }
    }
    true
}
