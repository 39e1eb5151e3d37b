//! Host storage for guest pages.
