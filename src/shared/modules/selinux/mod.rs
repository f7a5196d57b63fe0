//! SELinux: its mode, booleans and local policy.

pub mod functions;
pub mod states;
