//! JSON as Python reads and writes it.
