//! The `service` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
