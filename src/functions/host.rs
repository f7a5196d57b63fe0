//! The `host` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
