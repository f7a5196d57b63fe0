//! The machine's time and load.

pub mod functions;
