//! The `postgres` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
