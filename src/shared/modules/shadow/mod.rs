//! Passwords.

pub mod functions;
