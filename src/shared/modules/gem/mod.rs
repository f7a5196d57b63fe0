//! Ruby gems.

pub mod states;
