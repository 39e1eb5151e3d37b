//! Safe interfaces over raw host memory.

pub(crate) mod frames;
