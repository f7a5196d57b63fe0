//! Restarting the machine.

pub mod functions;
