//! The `encoder` check.
