//! The `debconf` states.

use super::State;

pub const STATES: &[State] = &[];
