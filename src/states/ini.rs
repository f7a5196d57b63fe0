//! The `ini` states.

use super::State;

pub const STATES: &[State] = &[];
