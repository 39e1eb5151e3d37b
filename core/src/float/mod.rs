//! Exact IEEE 754 arithmetic in software.
