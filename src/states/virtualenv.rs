//! The `virtualenv` states.

use super::State;

pub const STATES: &[State] = &[];
