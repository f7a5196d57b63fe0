//! The `ssh` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
