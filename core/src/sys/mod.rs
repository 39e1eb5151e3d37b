//! Safe interfaces over raw host memory.

mod code_memory;
pub(crate) mod frames;

pub use code_memory::CodeMemory;
