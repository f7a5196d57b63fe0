//! The `timezone` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
