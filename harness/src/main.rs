//! The `dissent` command.

fn main() {}
