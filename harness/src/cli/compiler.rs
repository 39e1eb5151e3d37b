//! The commands of the code generator.

use std::process::ExitCode;

use crate::Result;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn execute(self) -> Result<ExitCode> {
        match self {}
    }
}
