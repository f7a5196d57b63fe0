//! What may follow the states of a run: its health check, and undoing it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How long a runner waits for word of a fresh login, before it undoes its run by itself.
pub const WORD_DUE_WITHIN: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HealthCheck {
    pub command: String,
    /// How long it is tried for.
    pub patience: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UndoOptions {
    /// `--undo-on-failure`.
    pub on_failure: bool,
    /// `--keep-undo`.
    pub is_kept: bool,
    /// `--verify-login`.
    pub on_lock_out: bool,
    /// With `on_failure` the runner checks this itself, since the link may be gone by then.
    pub health_check: Option<HealthCheck>,
}

impl UndoOptions {
    pub fn is_any(&self) -> bool {
        self.on_failure || self.is_kept || self.on_lock_out
    }
}

/// What became of the word that a fresh login has brought.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Word {
    InTime,
    /// The run has been undone.
    TooLate,
    NotAwaited,
}

/// A runner has undone its run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undone {
    pub cause: Cause,
    pub restored: Vec<Restored>,
    /// What the run did that nothing puts back.
    pub lasting: Vec<String>,
    /// What the health check said afterwards, if there is one.
    pub health: Option<Result<(), String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// A state failed, or did not come to run.
    States,
    /// With what the check said.
    Unhealthy(String),
    LockOut,
}

/// One thing that was put back, or could not be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restored {
    pub what: String,
    pub fault: Option<String>,
}

impl Restored {
    pub fn of<T>(what: impl ToString, result: Result<T, impl ToString>) -> Self {
        Self {
            what: what.to_string(),
            fault: result.err().map(|error| error.to_string()),
        }
    }

    /// The line for what nothing puts back.
    pub fn lasting(what: &str) -> String {
        format!("cannot be undone: {what}")
    }
}

impl fmt::Display for Restored {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fault {
            None => write!(out, "restored {}", self.what),
            Some(why) => write!(out, "could not restore {}: {why}", self.what),
        }
    }
}

impl Undone {
    pub fn is_all_back(&self) -> bool {
        self.restored.iter().all(|line| line.fault.is_none())
    }

    pub fn is_whole(&self) -> bool {
        self.is_all_back() && !matches!(self.health, Some(Err(_)))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.restored.iter().map(Restored::to_string));
        lines.extend(
            lines
                .is_empty()
                .then(|| "the run changed nothing that could be put back".into()),
        );
        lines.extend(self.lasting.iter().map(|what| Restored::lasting(what)));
        lines.extend(self.health.as_ref().map(|health| match health {
            Ok(()) => "the health check passes again".into(),
            Err(complaint) => format!("THE HEALTH CHECK STILL FAILS: {complaint}"),
        }));
        lines
    }
}
