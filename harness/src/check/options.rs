//! The user's choices that decide what a check generates and who runs it.

use dissent_core::guest::riscv::Isa;

/// Options shared by all checks. Each check ignores those that do not concern it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The only guest to check.
    pub isa: Option<Isa>,
    /// Whether `decode` takes every encoding in turn.
    pub sweep: bool,
    /// The only target of the code generator to check, as named on the command line.
    pub target: Option<String>,
    /// Leaves out the configurations that start a process, which is too slow for a fuzzer.
    pub in_process_only: bool,
}
