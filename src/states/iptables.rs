//! The `iptables` states.

use super::State;

pub const STATES: &[State] = &[];
