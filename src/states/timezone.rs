//! The `timezone` states.

use super::State;

pub const STATES: &[State] = &[];
