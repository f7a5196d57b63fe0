//! Options and sections of INI files.

mod document;
pub mod states;
