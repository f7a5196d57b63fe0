//! What states and functions give back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Effect;
use crate::value::{Map, Value};

/// What stands in for text that must not be shown.
pub const MASK: &str = "**********";

/// Salt's `result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Succeeded,
    Failed,
    /// A preview found something to change: Salt's `None`.
    Pending,
}

/// What one state did, or would do. Its planner or action fills it, for the user to read: what a
/// later stage acts on is the verdict and the effects, never the comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn new(verdict: Verdict, comment: impl Into<String>) -> Self {
        Self {
            verdict,
            comment: comment.into(),
            changes: Map::new(),
            warnings: Vec::new(),
        }
    }

    pub fn succeeded(comment: impl Into<String>) -> Self {
        Self::new(Verdict::Succeeded, comment)
    }

    pub fn failed(comment: impl Into<String>) -> Self {
        Self::new(Verdict::Failed, comment)
    }

    pub fn pending(comment: impl Into<String>) -> Self {
        Self::new(Verdict::Pending, comment)
    }

    pub fn with_changes(mut self, changes: Map) -> Self {
        self.changes = changes;
        self
    }

    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// The changes without the process ID of a preview's command, which is new each time.
    pub fn lasting_changes(&self) -> Map {
        let mut changes = self.changes.clone();
        changes.remove("pid");
        changes
    }

    pub fn is_failure(&self) -> bool {
        self.verdict == Verdict::Failed
    }
}

/// How one step of a bundle went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// An index into the bundle's steps.
    pub step: usize,
    pub outcome: Outcome,
    /// In a preview, what the state would touch.
    pub effects: Vec<Effect>,
    /// False if its requisites kept the state from running.
    pub ran: bool,
    /// Whether the state went on to its reaction to a `watch`.
    pub has_reacted: bool,
    /// The host's time of day, as `HH:MM:SS.ffffff`.
    pub start_time: String,
    pub duration: Duration,
}

/// A function's answer. A command that exits non-zero still has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    pub value: Value,
    /// Not zero makes the call count as failed on the command line.
    pub retcode: i32,
}

impl<T: Into<Value>> From<T> for Returned {
    fn from(value: T) -> Self {
        Self {
            value: value.into(),
            retcode: 0,
        }
    }
}
