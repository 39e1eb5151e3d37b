//! The `frame` check.

/// This check, for the registry.
pub const KIND: Option<crate::campaign::Kind> = None;
