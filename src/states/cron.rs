//! The `cron` states.

use super::State;

pub const STATES: &[State] = &[];
