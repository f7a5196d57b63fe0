//! End-to-end tests that need no root: the real program, with `transport: local` in a scratch folder.

#![allow(dead_code, unused_imports, clippy::unwrap_used)]

#[path = "../support/project.rs"]
mod project;

mod command_line;
mod engine;
mod files;
mod rendering;
mod rosters;
mod settings;
mod trees;
