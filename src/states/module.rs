//! The `module` states.

use super::State;

pub const STATES: &[State] = &[];
