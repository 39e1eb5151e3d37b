//! The user's choices that decide what a check generates and who runs it.

/// Options shared by all checks. Each check ignores those that do not concern it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The only target of the code generator to check, as named on the command line.
    pub target: Option<String>,
}
