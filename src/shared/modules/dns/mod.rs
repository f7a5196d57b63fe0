//! Asking DNS from the host.

pub mod functions;
