//! The `firewalld` functions.

use crate::modules::Function;

pub const FUNCTIONS: &[Function] = &[];
