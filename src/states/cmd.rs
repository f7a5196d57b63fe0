//! The `cmd` states.

use super::State;

pub const STATES: &[State] = &[];
