//! Outside implementations that judge ours, and where they depart from the manuals.

pub mod backend;
pub mod disassemblers;
pub mod qemu;
#[cfg(feature = "unicorn")]
pub mod unicorn;
