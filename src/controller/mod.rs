//! The controller's half: all that needs the tree, the roster or SSH.
//!
//! Imports point down this list and into `shared`, never up. Stages with no line between them do
//! not import each other. `tests/local/layout.rs` holds the code to that.

pub mod cli;

pub mod report;

pub mod check;

pub mod jobs;

pub mod visit;

pub mod calls;

pub mod transport;

pub mod roster;

pub mod compile;

pub mod pillar;
pub mod signing;

pub mod top;

pub mod render;

pub mod plugins;

pub mod fileserver;
pub mod matcher;

pub mod config;

pub mod diagnostic;
pub mod memo;
pub mod pool;
pub mod secrets;
