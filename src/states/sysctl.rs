//! The `sysctl` states.

use super::State;

pub const STATES: &[State] = &[];
