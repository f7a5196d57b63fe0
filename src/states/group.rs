//! The `group` states.

use super::State;

pub const STATES: &[State] = &[];
