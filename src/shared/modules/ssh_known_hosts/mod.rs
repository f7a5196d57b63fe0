//! The host keys that a user, or the whole system, trusts.

pub mod states;
