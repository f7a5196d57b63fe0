//! The `postgres` states.

use super::State;

pub const STATES: &[State] = &[];
