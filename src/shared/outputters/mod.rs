//! Salt's forms of a state run's results. They are in both programs, since a runner that carries its
//! own bundle prints them too.

pub mod highstate;
pub mod nested;
mod page;
pub mod paint;
mod state_result;

pub use state_result::{Counts, StateResult, as_entries, entries, from_entries};
