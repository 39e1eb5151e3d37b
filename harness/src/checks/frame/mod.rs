//! The `frame` check.
