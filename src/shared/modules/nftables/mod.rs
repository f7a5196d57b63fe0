//! The kernel's packet filter as one rule set.

pub mod functions;
pub mod states;
