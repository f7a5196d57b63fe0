//! What trees that were written for minions do to bring their plug-ins up to date.

pub mod states;
