//! Interfaces and addresses.

pub mod functions;
