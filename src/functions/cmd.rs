//! The `cmd` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
