//! Restarting the machine.

pub mod functions;
mod need;
pub mod states;
