//! The `ssh_known_hosts` states.

use super::State;

pub const STATES: &[State] = &[];
