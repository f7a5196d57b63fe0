//! The `shadow` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
