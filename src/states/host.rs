//! The `host` states.

use super::State;

pub const STATES: &[State] = &[];
