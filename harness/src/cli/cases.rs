//! The commands that take case files.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rayon::prelude::*;

use super::subject::{SubjectArgs, TargetArgs};
use super::{AGREED, DIVERGED, FAILED, say};
use crate::campaign::Kind;
use crate::check::{Check, Verdict};
use crate::checks::exec::{self, Exec, Format};
use crate::corpus::{self, Document};
use crate::{Error, Result, checks};

fn open(path: &Path) -> Result<(Kind, Document)> {
    let document = Document::read(path)?;
    Ok((checks::find(document.check()).map_err(|error| document.error(error))?, document))
}

#[derive(Debug, clap::Args)]
pub struct Replay {
    /// Case files, or folders of them
    #[arg(value_name = "PATH", default_value = "corpora")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl Replay {
    pub fn execute(self) -> Result<ExitCode> {
        super::stop_on_signals()?;
        let options = self.subject.options()?;
        let files = corpus::case_files(&self.paths)?;
        let replay = |path: &PathBuf| {
            let (kind, document) = open(path)?;
            // Only `exec` cases have a subject to choose.
            let concerned = options.subject.is_none() || kind.name == Exec::NAME;
            concerned.then(|| (kind.replay)(&document, &options)).transpose()
        };
        let results: Vec<Result<Option<Verdict>>> = files.par_iter().map(replay).collect();
        let (mut agreed, mut diverged, mut failed, mut skipped) = (0, 0, 0, 0);
        for (path, result) in files.iter().zip(results) {
            match result {
                Ok(Some(Verdict::Diverged(divergence))) => {
                    diverged += 1;
                    let detail = divergence.detail.replace('\n', "\n    ");
                    say(format_args!("{}: {}\n    {detail}\n", path.display(), divergence.title));
                }
                Ok(Some(Verdict::Agree)) => agreed += 1,
                Ok(Some(Verdict::Excused(reason))) => {
                    skipped += 1;
                    say(format_args!("{}: skipped: {reason}", path.display()));
                }
                Ok(None) => skipped += 1,
                Err(error) => {
                    failed += 1;
                    eprintln!("error: {error}");
                }
            }
        }
        say(format_args!(
            "{agreed} agreed, {diverged} diverged, {skipped} skipped, {failed} could not be run."
        ));
        match (agreed, diverged, failed) {
            (0, 0, 0) => Err(Error::new("nothing was compared")),
            (_, 0, 0) => Ok(AGREED.into()),
            (_, _, 0) => Ok(DIVERGED.into()),
            _ => Ok(FAILED.into()),
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Shrink {
    /// A case file
    case: PathBuf,
    #[command(flatten)]
    subject: SubjectArgs,
    /// Where the shrunk case goes; the original stays as it is
    #[arg(long, value_name = "DIR", default_value = "out")]
    out: PathBuf,
}

impl Shrink {
    pub fn execute(self) -> Result<ExitCode> {
        super::stop_on_signals()?;
        let (kind, document) = open(&self.case)?;
        let finding = (kind.shrink)(&document, &self.subject.options()?)?.ok_or_else(|| {
            document.error("the case does not diverge, so there is nothing to shrink")
        })?;
        let path = corpus::save(&self.out, &finding)?;
        say(format_args!("{finding}\n    replay: {}", self.subject.replay_command(&path)));
        Ok(AGREED.into())
    }
}

#[derive(Debug, clap::Args)]
pub struct Export {
    /// A case file of the `exec` check
    case: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    #[command(flatten)]
    target: TargetArgs,
    /// Where to write it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub fn execute(self) -> Result<ExitCode> {
        let bytes =
            exec::export(&Document::read(&self.case)?, &self.target.options()?, self.format)?;
        corpus::write_whole(
            &self.output,
            &bytes,
            if self.format == Format::Elf { 0o777 } else { 0o666 },
        )?;
        Ok(AGREED.into())
    }
}
