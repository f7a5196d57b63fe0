//! Mail aliases in `/etc/aliases`.

pub mod states;
