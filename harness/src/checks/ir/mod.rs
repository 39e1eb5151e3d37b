//! The `ir` check.
