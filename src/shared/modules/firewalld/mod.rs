//! firewalld's zones and services.

pub mod functions;
pub mod states;
