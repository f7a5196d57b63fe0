//! Python virtual environments.

pub mod states;
