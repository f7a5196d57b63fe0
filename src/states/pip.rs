//! The `pip` states.

use super::State;

pub const STATES: &[State] = &[];
