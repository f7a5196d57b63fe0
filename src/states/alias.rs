//! The `alias` states.

use super::State;

pub const STATES: &[State] = &[];
