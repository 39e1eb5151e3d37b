//! The command line.

mod compiler;

use std::process::ExitCode;

use clap::Parser;

/// Differential testing for emulators, JITs and compiler back ends.
#[derive(Debug, Parser)]
#[command(name = "dissent", version)]
enum Command {
    #[command(flatten)]
    Compiler(compiler::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = Command::try_parse().map_or_else(|e| e.exit(), |Command::Compiler(c)| c.execute());
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
