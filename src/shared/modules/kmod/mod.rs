//! Kernel modules, now and at boot.

pub mod states;
