//! The `archive` states.

use super::State;

pub const STATES: &[State] = &[];
