//! The `network` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
