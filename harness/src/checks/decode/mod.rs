//! The `decode` check.
