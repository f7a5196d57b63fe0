//! The `mysql` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
