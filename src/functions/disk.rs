//! The `disk` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
