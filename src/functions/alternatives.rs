//! The `alternatives` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
