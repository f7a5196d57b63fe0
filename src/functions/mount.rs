//! The `mount` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
