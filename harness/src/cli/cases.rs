//! The commands that take case files.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rayon::prelude::*;

use super::{AGREED, DIVERGED, FAILED, say};
use crate::campaign::Kind;
use crate::check::{Options, Verdict};
use crate::corpus::{self, Document};
use crate::{Error, Result, checks};

#[derive(Debug, clap::Args)]
pub struct SubjectArgs {}

impl SubjectArgs {
    pub fn options(&self) -> Result<Options> {
        Ok(Options::default())
    }

    /// The command line that replays the case at `path` on this subject.
    pub fn replay_command(&self, path: &Path) -> String {
        shell_words::join(["dissent", "replay", &path.to_string_lossy()])
    }
}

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
            (kind.replay)(&document, &options).map(Some)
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
                Ok(Some(_)) => agreed += 1,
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
