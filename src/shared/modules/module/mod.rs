//! Calling execution functions from a state.

pub mod states;
