//! Oracles for guest decoders.
