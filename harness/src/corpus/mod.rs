//! Case files, and the folders that hold them.

mod document;

pub use document::{Document, FORMAT, read_text};
