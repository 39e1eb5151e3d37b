//! The `fetcher` check.
