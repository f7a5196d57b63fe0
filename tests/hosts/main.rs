//! End-to-end tests on disposable hosts. They need root, so `cargo test` ignores them and
//! `tests/run` runs them.

#![allow(dead_code, unused_imports, clippy::unwrap_used)]

#[path = "../support/lab.rs"]
mod lab;
#[path = "../support/project.rs"]
mod project;

mod access;
mod breakage;
mod cases;
mod formula;
mod providers;
