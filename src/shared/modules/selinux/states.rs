//! The `selinux` states.

use crate::modules::State;

pub const STATES: &[State] = &[];
