//! Input that is missing, stale or mistyped stops a run before it changes anything.

mod git;
mod roots;
mod settings;
mod ssh;
