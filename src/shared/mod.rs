//! The half that is in both programs, and all that `build.rs` watches.
//!
//! Imports point down this list, never up and never into `controller`.

pub mod runner;

pub mod modules;

pub mod system;

pub mod protocol;

pub mod declare;

pub mod value;
