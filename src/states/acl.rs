//! The `acl` states.

use super::State;

pub const STATES: &[State] = &[];
