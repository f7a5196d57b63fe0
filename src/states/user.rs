//! The `user` states.

use super::State;

pub const STATES: &[State] = &[];
