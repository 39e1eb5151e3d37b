//! Safe interfaces over raw host memory.

mod code_memory;
pub(crate) mod window;

pub use code_memory::CodeMemory;
