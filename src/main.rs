//! The controller. Each folder is a stage, and imports point down this list, never up.

#![allow(dead_code, unused_imports)]

mod cli;

mod report;

mod fleet;

mod host;

mod transport;

mod roster;

mod compile;

mod pillar;

mod render;

mod config;
mod fileserver;
mod matcher;

mod diagnostic;

// From here down, the code is in the runner too.
mod runner;

mod states;

mod functions;

mod system;

mod protocol;
mod value;

fn main() {}
