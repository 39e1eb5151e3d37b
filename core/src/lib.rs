//! A RISC-V engine and an IR compiler.

pub mod codegen;
pub mod float;
pub mod ir;
pub mod linux;
#[allow(unsafe_code)]
pub mod sys;
pub mod target;
