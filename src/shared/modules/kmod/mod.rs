//! Kernel modules, now and at boot.

pub mod functions;
pub mod states;
