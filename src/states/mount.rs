//! The `mount` states.

use super::State;

pub const STATES: &[State] = &[];
