//! The `ssh_auth` states.

use super::State;

pub const STATES: &[State] = &[];
