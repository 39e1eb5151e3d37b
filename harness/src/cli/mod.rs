//! The command line.

mod cases;
mod compiler;
mod exec;
mod progress;
mod report;
mod run;
mod subject;

use std::process::ExitCode;

use clap::Parser;

/// Everything agreed.
const AGREED: u8 = 0;
/// Something diverged.
const DIVERGED: u8 = 1;
/// The job could not be done.
const FAILED: u8 = 2;

/// Differential testing for emulators, JITs and compiler back ends.
#[derive(Debug, Parser)]
#[command(name = "dissent", version)]
enum Command {
    /// Generates cases, compares the subjects with an oracle, and shrinks what differs
    Run(run::Run),
    /// Compares the subjects with the results stored in case files
    Replay(cases::Replay),
    /// Makes a diverging case smaller
    Shrink(cases::Shrink),
    /// Writes a case in a form that other tools read
    Export(cases::Export),
    /// Runs a static RISC-V Linux program, and exits as it does
    Exec(exec::Exec),
    #[command(flatten)]
    Compiler(compiler::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Shrink(command) => command.execute(),
        Command::Export(command) => command.execute(),
        Command::Exec(command) => command.execute(),
        Command::Compiler(command) => command.execute(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(FAILED)
    })
}

/// Lets Ctrl-C and SIGTERM end the work in good order, so that no subject is left running.
fn stop_on_signals() -> crate::Result<()> {
    ctrlc::set_handler(|| {
        if crate::campaign::interrupted() {
            std::process::exit(FAILED.into());
        }
        crate::campaign::interrupt();
    })
    .map_err(crate::Error::new)
}

/// Prints a line of results. A closed pipe is no reason to lose the work or its exit status.
fn say(text: impl std::fmt::Display) {
    use std::io::Write;
    writeln!(std::io::stdout(), "{text}").ok();
}
