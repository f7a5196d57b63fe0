//! Packages.

pub mod functions;
pub mod states;
