//! Node.js packages.

pub mod states;
