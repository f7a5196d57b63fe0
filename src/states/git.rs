//! The `git` states.

use super::State;

pub const STATES: &[State] = &[];
