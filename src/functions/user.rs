//! The `user` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
