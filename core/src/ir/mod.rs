//! The typed SSA intermediate representation.
//!
//! A [`Module`] holds [`Function`]s, made by a [`Builder`] or by [`parse`]. [`verify`] says whether
//! they are well formed, and the [`Evaluator`](eval::Evaluator) defines what they mean.

mod builder;
pub(crate) mod cfg;
pub mod eval;
mod function;
mod module;
mod operators;
mod text;
mod verify;

pub use builder::Builder;
pub use function::{
    Block, BlockData, Call, Callee, Edge, Function, Local, LocalData, Node, Op, Terminator, Value,
    Values,
};
pub use module::{Declaration, Module, Signature, Symbol};
pub use operators::{
    BinaryOp, Convention, ConvertOp, FloatPredicate, IntPredicate, Trap, Type, UnaryOp,
};
pub use text::{MAX_SOURCE_BYTES, ParseError, SourceMap, parse, parse_mapped};
pub use verify::{
    MAX_ALIGN, MAX_PARAMS, MAX_RESULTS, MAX_VALUES, Place, VerifyError, verify, verify_function,
};
