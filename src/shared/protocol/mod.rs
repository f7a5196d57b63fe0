//! What the controller and the runner say to each other.

mod content;
mod effect;
pub mod frame;
mod message;
mod outcome;
mod package;

pub use content::{Attachment, Attachments, Blob, TreeEntry, TreeKind};
pub use effect::{Effect, Fingerprint, Resource};
pub use message::{
    Answer, FromRunner, Grains, HEARTBEAT, JournalEntry, JournalRun, Request, ToRunner, VERSION,
};
pub use outcome::{MASK, Outcome, Report, Returned, Verdict};
pub use package::{Locking, Package, PackagedState, Requisite, Step};
