//! The checks. Each owns its case, generator, judge and shrink steps.

pub mod decode;
pub mod encoder;
pub mod fetcher;
pub mod frame;
pub mod ir;
