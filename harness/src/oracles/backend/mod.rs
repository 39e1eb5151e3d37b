//! Oracles for generated machine code.
