//! Services.

pub mod functions;
pub mod states;
