//! The `alternatives` states.

use super::State;

pub const STATES: &[State] = &[];
