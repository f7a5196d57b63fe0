//! File systems.

pub mod functions;
