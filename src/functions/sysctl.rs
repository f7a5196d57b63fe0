//! The `sysctl` functions.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
