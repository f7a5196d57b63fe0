//! Copying from the file server.

use super::Function;

pub const FUNCTIONS: &[Function] = &[];
