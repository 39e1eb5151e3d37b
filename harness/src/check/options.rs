//! The user's choices that decide what a check generates and who runs it.

/// Options shared by all checks. Each check ignores those that do not concern it.
#[derive(Debug, Clone, Default)]
pub struct Options {}
