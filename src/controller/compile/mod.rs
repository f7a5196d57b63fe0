//! From a top file to a bundle: highstate, lowstate, requisites and content.

pub mod bundle;
mod declaration;
mod exclude;
pub mod explain;
mod extend;
mod finder;
mod group;
pub mod highstate;
mod index;
pub mod lowstate;
mod order;
mod requisites;
mod salt_states;
mod search;
pub mod top;

use crate::diagnostic::Diagnostic;

/// All of a host's faults come in one report.
pub type Result<T> = std::result::Result<T, Vec<Diagnostic>>;

fn unless_faulty<T>(value: T, faults: Vec<Diagnostic>) -> Result<T> {
    if faults.is_empty() {
        Ok(value)
    } else {
        Err(faults)
    }
}
