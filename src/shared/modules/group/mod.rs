//! Groups of users.

pub mod functions;
pub mod states;
