//! End-to-end tests that need no root: the real program, with `transport: local` in a scratch folder.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "each test program uses a part of it")]
#[path = "../support/project.rs"]
mod project;

mod check;
mod ci;
mod command_line;
mod engine;
mod files;
mod history;
mod rendering;
mod rosters;
mod schedule;
mod trees;
