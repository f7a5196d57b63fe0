//! Interfaces, addresses and name look-ups.
