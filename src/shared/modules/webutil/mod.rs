//! Users in an htpasswd file.

pub mod states;
