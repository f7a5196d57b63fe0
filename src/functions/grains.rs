//! The `grains` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
