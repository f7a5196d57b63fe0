//! The `selinux` functions.

use crate::modules::Function;

pub const FUNCTIONS: &[Function] = &[];
