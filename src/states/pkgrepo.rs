//! The `pkgrepo` states.

use super::State;

pub const STATES: &[State] = &[];
