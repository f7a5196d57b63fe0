//! The `http` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
