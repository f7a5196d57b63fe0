//! The `dns` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
