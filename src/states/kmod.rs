//! The `kmod` states.

use super::State;

pub const STATES: &[State] = &[];
