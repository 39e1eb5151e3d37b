//! Runs checks.

/// A check, with its types erased.
#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// The check's name.
    pub name: &'static str,
}

impl Kind {
    /// The entry for `C`.
    pub const fn of<C: crate::check::Registered>() -> Self {
        Self { name: C::NAME }
    }
}
