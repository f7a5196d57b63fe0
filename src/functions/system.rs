//! The `system` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
