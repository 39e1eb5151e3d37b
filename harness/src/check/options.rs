//! The user's choices that decide what a check generates and who runs it.

use dissent_core::guest::riscv::Isa;

use crate::checks::exec::Shape;
use crate::subjects::{Choice, Platform};

/// Options shared by all checks. Each check ignores those that do not concern it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The only guest to check.
    pub isa: Option<Isa>,
    /// What `exec` runs, in place of all our engines.
    pub subject: Option<Choice>,
    /// The subject's platform, in place of its default one.
    pub platform: Option<Platform>,
    /// The kinds of program that `exec` generates; all of them if it is empty.
    pub shapes: Vec<Shape>,
    /// Whether `decode` takes every encoding in turn.
    pub sweep: bool,
    /// The only target of the code generator to check, as named on the command line.
    pub target: Option<String>,
    /// Leaves out the configurations that start a process, which is too slow for a fuzzer.
    pub in_process_only: bool,
    /// Whether a loaded case is to be judged afresh, rather than replayed.
    pub with_oracle: bool,
}
