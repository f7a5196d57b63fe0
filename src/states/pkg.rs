//! The `pkg` states.

use super::State;

pub const STATES: &[State] = &[];
