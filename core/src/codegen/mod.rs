//! From IR to machine code.
