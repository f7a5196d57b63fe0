//! The `group` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
