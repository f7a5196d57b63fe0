//! End-to-end tests on disposable hosts. They need root, so `cargo test` ignores them and
//! `tests/run` runs them.

#![allow(clippy::unwrap_used)]

#[path = "../support/lab.rs"]
mod lab;
#[allow(dead_code, reason = "each test program uses a part of it")]
#[path = "../support/project.rs"]
mod project;
#[path = "../support/terminal.rs"]
mod terminal;

mod access;
mod acl;
mod breakage;
mod claims;
mod costs;
mod firewall;
mod formula;
mod newcomer;
mod outcomes;
mod patching;
mod providers;
mod release;
mod rollouts;
mod sources;
mod symlinks;
mod targets;
mod undo;
