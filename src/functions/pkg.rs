//! The `pkg` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
