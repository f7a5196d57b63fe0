//! The `http` states.

use super::State;

pub const STATES: &[State] = &[];
