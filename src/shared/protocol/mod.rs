//! What the controller and the runner say to each other.

mod aftermath;
mod bundle;
mod content;
mod edition;
mod effect;
mod error;
pub mod frame;
mod message;
mod outcome;
mod pause;
pub mod python;
mod step;

pub use aftermath::{Cause, HealthCheck, Restored, UndoOptions, Undone, WORD_DUE_WITHIN, Word};
pub use bundle::{Blobs, Bundle, BundledState, Language, Locking, Requisite, RunOptions, Step};
pub use content::{Attachment, Attachments, Blob, TreeEntry, TreeKind};
pub use edition::Edition;
pub use effect::{Effect, Fingerprint, Resource};
pub use error::{CallError, Raised, Refusal};
pub use message::{
    Answer, FromRunner, Grains, HEARTBEAT, JournalEntry, JournalRun, Pushed, Request, ToRunner,
    VERSION,
};
pub use outcome::{MASK, Outcome, Report, Returned, Verdict};
pub use pause::{Leave, Pause, Wish};
pub use step::{Conducted, StepKind};
