//! Static Linux programs as guests.
