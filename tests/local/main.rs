//! End-to-end tests that need no root: the real program, with `transport: local` in a scratch folder.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "each test program uses a part of it")]
#[path = "../support/project.rs"]
mod project;
#[allow(dead_code, reason = "each test program uses a part of it")]
#[path = "../support/terminal.rs"]
mod terminal;

mod bundle;
mod certificates;
mod check;
mod ci;
mod command_line;
mod engine;
mod files;
mod fleet;
mod growth;
mod guidance;
mod history;
mod inputs;
mod layout;
mod losses;
mod masking;
mod outcomes;
mod python;
mod redirects;
mod releases;
mod rendering;
mod requests;
mod review;
mod rosters;
mod schedule;
mod stored;
mod stores;
mod targets;
mod trees;
mod trust;
