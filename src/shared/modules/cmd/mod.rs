//! Running commands and scripts.

pub mod functions;
pub mod launch;
pub mod states;
