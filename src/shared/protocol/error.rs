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
}
