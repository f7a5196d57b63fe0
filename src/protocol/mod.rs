//! What the controller and the runner say to each other.

mod content;
mod outcome;

pub use content::{Blob, TreeEntry, TreeKind};
pub use outcome::{Outcome, Returned, Verdict};
