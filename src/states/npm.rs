//! The `npm` states.

use super::State;

pub const STATES: &[State] = &[];
