//! The `locale` states.

use super::State;

pub const STATES: &[State] = &[];
