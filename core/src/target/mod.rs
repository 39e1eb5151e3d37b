//! Machine targets of the code generator.
