//! The machine's time, load, memory and disk space.

pub mod functions;
