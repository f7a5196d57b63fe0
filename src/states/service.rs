//! The `service` states.

use super::State;

pub const STATES: &[State] = &[];
