//! The `mysql` states.

use super::State;

pub const STATES: &[State] = &[];
