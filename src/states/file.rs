//! The `file` states.

use super::State;

pub const STATES: &[State] = &[];
