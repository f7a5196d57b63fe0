//! Apache's modules, sites and snippets, as Debian and SUSE switch them on and off.

pub mod states;
