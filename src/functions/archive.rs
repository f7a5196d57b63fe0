//! The `archive` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
