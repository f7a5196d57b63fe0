//! The `pip` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
