//! The `file` states.

pub mod access;
pub mod arguments;
mod check;
mod clean;
pub mod effects;
mod flags;
pub mod functions;
mod install;
pub mod line;
mod pieces;
mod prune;
pub mod replace;
pub mod states;

pub use access::Access;

pub use install::{Installation, SHOWS_NEW_FILES};
