//! The `status` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
