//! The `nftables` states.

use crate::modules::State;

pub const STATES: &[State] = &[];
