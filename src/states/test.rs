//! The `test` states.

use super::State;

pub const STATES: &[State] = &[];
