//! The keys that may log in as a user.

pub mod states;
