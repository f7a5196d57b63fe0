//! The `grains` states.

use super::State;

pub const STATES: &[State] = &[];
