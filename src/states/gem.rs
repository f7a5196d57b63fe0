//! The `gem` states.

use super::State;

pub const STATES: &[State] = &[];
