//! The environment of the commands that later states run.

pub mod functions;
pub mod states;
