//! Running commands and scripts.

pub mod functions;
mod guard;
pub mod launch;
mod question;
pub mod states;

pub use guard::run_guard;
