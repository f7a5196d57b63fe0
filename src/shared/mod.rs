//! The half that is in both programs, and all that `build.rs` watches.
//!
//! Imports point down this list, never up and never into `controller`.
//!
//! clippy.toml keeps raw writes and spawns to `system`, and to the runner's own lock and journal.
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod runner;

pub mod modules;
pub mod outputters;

pub mod python;

#[allow(clippy::disallowed_methods)]
pub mod system;

pub mod protocol;

pub mod declare;

pub mod value;
