//! gcc for each target, and a way to run what it links.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use dissent_core::target::Target;
use tempfile::TempDir;

use crate::subjects::command::process::{self, Ending};
use crate::{Error, Result};

/// A compiler, the emulator that its programs need if they are foreign, and a private folder.
pub struct Gcc {
    compiler: &'static str,
    emulator: Option<&'static str>,
    big_endian: bool,
    folder: TempDir,
}

fn commands(target: &Target) -> (&'static str, Option<&'static str>) {
    match target.name {
        name if Target::host().is_some_and(|host| host.name == name) => ("gcc", None),
        "x86-64" => ("x86_64-linux-gnu-gcc", Some("qemu-x86_64")),
        "aarch64" => ("aarch64-linux-gnu-gcc", Some("qemu-aarch64")),
        _ => ("aarch64-linux-gnu-gcc", Some("qemu-aarch64_be")),
    }
}

/// What a finished command said.
#[derive(Debug)]
pub struct Output {
    /// Its exit status, unless it took too long or said too much.
    pub status: Option<std::process::ExitStatus>,
    /// Its standard output.
    pub bytes: Vec<u8>,
    /// Its standard error.
    pub errors: String,
}

/// The first of `commands` that the `PATH` lacks.
pub(super) fn first_missing(
    commands: impl IntoIterator<Item = &'static str>,
) -> Option<&'static str> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let absent =
        |name: &&str| !std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    commands.into_iter().find(absent)
}

pub(super) fn finish(command: &mut Command) -> Result<Output> {
    let finished = process::run(command, Duration::from_secs(60), 64 << 20);
    let finished = finished.map_err(Error::io(command.get_program()))?;
    let status = if let Ending::Exited(status) = finished.ending { Some(status) } else { None };
    Ok(Output { status, bytes: finished.output, errors: finished.errors })
}

impl Gcc {
    /// The first command that `target` needs and the `PATH` lacks.
    pub fn missing(target: &Target) -> Option<&'static str> {
        let (compiler, emulator) = commands(target);
        first_missing([compiler].into_iter().chain(emulator))
    }

    /// Makes the folder.
    pub fn new(target: &Target) -> Result<Self> {
        let (compiler, emulator) = commands(target);
        let folder = tempfile::tempdir().map_err(Error::io(std::env::temp_dir()))?;
        Ok(Self { compiler, emulator, big_endian: target.machine.big_endian, folder })
    }

    /// Writes `files` and links them with `flags`. Any warning counts as a failure, whose text is
    /// the inner error. Big-endian programs get no C library, because Debian has none.
    pub fn link(&self, files: &[(&str, &[u8])], flags: &[&str]) -> Result<Result<PathBuf, String>> {
        let mut flags = [flags, &["-o", "program"]].concat();
        flags.extend(self.emulator.map(|_| "-static"));
        Ok(self.call(files, &flags)?.map(|()| self.folder.path().join("program")))
    }

    /// The object that it makes of the assembly `text`, or its complaint.
    pub fn assemble(&self, text: &str) -> Result<Result<Vec<u8>, String>> {
        let object = self.folder.path().join("assembly.o");
        match self.call(&[("assembly.s", text.as_bytes())], &["-c"])? {
            Ok(()) => std::fs::read(&object).map(Ok).map_err(Error::io(object)),
            Err(complaint) => Ok(Err(complaint)),
        }
    }

    fn call(&self, files: &[(&str, &[u8])], flags: &[&str]) -> Result<Result<(), String>> {
        let folder = self.folder.path();
        for (name, bytes) in files {
            std::fs::write(folder.join(name), bytes).map_err(Error::io(folder.join(name)))?;
        }
        let mut command = Command::new(self.compiler);
        command.current_dir(folder).args(files.iter().map(|file| file.0)).args(flags);
        if self.big_endian {
            command.args(["-mbig-endian", "-nostdlib", "-ffreestanding"]);
        }
        let Output { status, errors, .. } = finish(&mut command)?;
        let status = status.filter(|status| status.code().is_some());
        let status =
            status.ok_or_else(|| Error::new(format!("{} did not finish", self.compiler)))?;
        Ok(if status.success() && errors.is_empty() { Ok(()) } else { Err(errors) })
    }

    /// Runs a linked program.
    pub fn run(&self, program: &Path) -> Result<Output> {
        let mut command = Command::new(self.emulator.map_or(program, Path::new));
        finish(command.args(self.emulator.map(|_| program)).current_dir(self.folder.path()))
    }
}
