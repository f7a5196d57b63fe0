//! The errors that cross the link.

use serde::{Deserialize, Serialize};

use crate::declare::ArgumentError;

/// Why a call or a request got no answer, on either side of the link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum CallError {
    /// No function has this name.
    #[error("'{0}' is not available.")]
    Unknown(String),
    /// The arguments do not fit, so nothing was done.
    #[error("{0}")]
    Argument(String),
    /// Nothing is known to be wrong: this needs a host, and there is none to ask.
    #[error("{0} needs the host")]
    NeedsHost(String),
    #[error("{0}")]
    Failed(String),
    /// The other side is out of reach, so what came of the call is unknown.
    #[error("{0}")]
    Unlinked(String),
    /// A plug-in's call has an argument that salina's function lacks, so nothing was done.
    #[error("{0}")]
    Lacks(String),
    /// A worker cannot be started, for this reason.
    #[error("{0}")]
    NoPython(String),
    #[error("{0}")]
    Raised(Box<Raised>),
}

/// How a plug-in failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {message}", self.place())]
pub struct Raised {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
    /// Whether the message is sure to quote no data.
    pub is_discreet: bool,
}

impl Raised {
    pub fn place(&self) -> String {
        let line = self.line.map(|line| format!(", line {line}"));
        self.file.clone() + &line.unwrap_or_default()
    }
}

impl CallError {
    pub fn failed(why: impl ToString) -> Self {
        Self::Failed(why.to_string())
    }
}

impl From<ArgumentError> for CallError {
    fn from(error: ArgumentError) -> Self {
        Self::Argument(error.to_string())
    }
}

/// Why a runner did not begin a state run.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the bundle is of version {0}, which this runner cannot read")]
    Version(u32),
    #[error(
        "no folder is writable for the lock and the journal\n  \
         hint: name one as `cachedir` in the host's `minion_opts`, \
         or add concurrent=True to run without them"
    )]
    NoJournal,
    #[error("cannot lock {path}: {cause}")]
    CannotLock { path: String, cause: String },
    #[error(
        "another state run holds this host: {0}\n  \
         hint: add queue=True to wait for it, or concurrent=True to run beside it"
    )]
    Held(String),
    #[error("stopped while waiting for another state run")]
    Stopped,
    #[error(
        "{needed_by} needs Python 3.8 or later on the host, and {cause}\n  \
         hint: install it first, or name it as `python` in the host's roster entry"
    )]
    NoPython { needed_by: String, cause: String },
}
