//! The `locale` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
