//! The `file` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
