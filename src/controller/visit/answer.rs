//! What a host's visit comes to.

use std::fmt;

use crate::diagnostic::Diagnostic;
use crate::map;
use crate::outputters::{StateResult, as_entries, entries};
use crate::protocol::{Returned, Verdict};
use crate::secrets::Masker;
use crate::transport::{self, RawOutput};
use crate::value::{Map, Value};

pub enum Answer {
    Value(Returned),
    /// In the order that they ran.
    States(Vec<StateResult>),
    Failed(Failure),
    /// Nothing was done on the host, for this reason.
    Skipped(String),
}

/// From the least in need of attention to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Ok,
    Changed,
    WouldChange,
    Skipped,
    Failed,
}

impl Status {
    pub const ALL: [Self; 5] = [
        Self::Ok,
        Self::Changed,
        Self::WouldChange,
        Self::Skipped,
        Self::Failed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::WouldChange => "would change",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }

    pub fn is_success(self) -> bool {
        self < Self::Skipped
    }
}

#[derive(Debug)]
pub enum Failure {
    /// The host could not be reached, or would not start the runner.
    Access(transport::Error),
    /// The pillar or the states have faults, and nothing has run.
    Compile(Vec<Diagnostic>),
    Other(Diagnostic),
}

impl From<transport::Error> for Failure {
    fn from(error: transport::Error) -> Self {
        Self::Access(error)
    }
}

impl From<Diagnostic> for Failure {
    fn from(fault: Diagnostic) -> Self {
        Self::Other(fault)
    }
}

impl Failure {
    pub fn messages(&self) -> Vec<String> {
        match self {
            Self::Access(error) => vec![error.to_string()],
            Self::Compile(faults) => faults.iter().map(Diagnostic::to_string).collect(),
            Self::Other(fault) => vec![fault.to_string()],
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.messages().join("\n"))
    }
}

impl From<RawOutput> for Answer {
    fn from(output: RawOutput) -> Self {
        let value = Value::from(map! {
            "stdout" => &*String::from_utf8_lossy(&output.stdout),
            "stderr" => &*String::from_utf8_lossy(&output.stderr),
            "retcode" => output.retcode,
            "parsed" => (),
        });
        Self::Value(Returned {
            value,
            retcode: output.retcode,
        })
    }
}

/// As in salt-ssh, a hook that fails gives what it printed and its exit code.
impl From<Failure> for Answer {
    fn from(failure: Failure) -> Self {
        let Failure::Access(transport::Error::Hook { what, output, .. }) = failure else {
            return Self::Failed(failure);
        };
        let error = format!("{what} failed: it exited with status {}", output.retcode);
        let mut answer = Self::from(output);
        if let Self::Value(Returned {
            value: Value::Map(fields),
            ..
        }) = &mut answer
        {
            fields.insert("_error", error);
        }
        answer.masked(&Masker::new())
    }
}

impl Answer {
    /// As in Salt, a run with no state in it is no success.
    pub fn status(&self) -> Status {
        let of_state = |state: &StateResult| match state.outcome.verdict {
            Verdict::Failed => Status::Failed,
            Verdict::Pending => Status::WouldChange,
            Verdict::Succeeded if state.outcome.changes.is_empty() => Status::Ok,
            Verdict::Succeeded => Status::Changed,
        };
        match self {
            Self::Value(returned) if returned.retcode == 0 => Status::Ok,
            Self::States(states) => states.iter().map(of_state).max().unwrap_or(Status::Failed),
            Self::Value(_) | Self::Failed(_) => Status::Failed,
            Self::Skipped(_) => Status::Skipped,
        }
    }

    pub fn is_success(&self) -> bool {
        self.status().is_success()
    }

    /// In the shape that salt-ssh gives.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Value(returned) => returned.value.clone(),
            Self::States(states) => as_entries(states).into(),
            Self::Failed(failure @ Failure::Compile(_)) => failure.messages().into(),
            Self::Failed(failure) => failure.to_string().into(),
            Self::Skipped(why) => format!("skipped: {why}").into(),
        }
    }

    /// The same without a copy.
    pub fn into_value(self) -> Value {
        match self {
            Self::Value(returned) => returned.value,
            Self::States(states) => Map::from_iter(entries(states)).into(),
            other => other.to_value(),
        }
    }

    pub fn masked(&self, masker: &Masker) -> Self {
        let masked = |message: String| Diagnostic::new(masker.text(&message), "");
        match self {
            Self::Value(returned) => Self::Value(returned.clone()).into_masked(masker),
            Self::States(states) => Self::States(states.clone()).into_masked(masker),
            Self::Failed(failure @ Failure::Compile(_)) => Self::Failed(Failure::Compile(
                failure.messages().into_iter().map(masked).collect(),
            )),
            Self::Failed(failure) => Self::Failed(Failure::Other(masked(failure.to_string()))),
            Self::Skipped(why) => Self::Skipped(masker.text(why)),
        }
    }

    /// The same without a copy.
    pub fn into_masked(mut self, masker: &Masker) -> Self {
        match &mut self {
            Self::Value(returned) => drop(masker.mask_value(&mut returned.value)),
            Self::States(states) => states.iter_mut().for_each(|state| state.mask(masker)),
            other => return other.masked(masker),
        }
        self
    }

    /// The same work, failed by a check that came after it.
    pub fn failing(self, check: &str, fault: Diagnostic) -> Self {
        match self {
            Self::States(mut states) => {
                states.push(StateResult::failed_check(check, fault.to_string()));
                Self::States(states)
            }
            other => {
                let before = format!("before that, the answer was: {}", other.to_value());
                Self::Failed(Failure::Other(fault.note(before)))
            }
        }
    }
}

impl StateResult {
    pub fn masked(&self, masker: &Masker) -> Self {
        let mut masked = self.clone();
        masked.mask(masker);
        masked
    }

    fn mask(&mut self, masker: &Masker) {
        let id = masker.name(self.shown_id());
        self.name = if self.name == self.id && !self.is_masked {
            id.clone()
        } else {
            masker.text(self.shown_name())
        };
        self.id = id;
        let other_hosts = self.of_other_hosts();
        let outcome = &mut self.outcome;
        masker.mask_map(&mut outcome.changes);
        if let Some(hosts) = other_hosts {
            let masked = |(host, results): (String, Result<Vec<Self>, String>)| match results {
                Ok(states) => (
                    host,
                    Answer::States(states).into_masked(masker).into_value(),
                ),
                Err(why) => (host, masker.text(&why).into()),
            };
            let hosts = Map::from_iter(hosts.into_iter().map(masked));
            outcome.changes.insert("ret", hosts);
        }
        for text in outcome.warnings.iter_mut().chain([&mut outcome.comment]) {
            masker.mask_text(text);
        }
    }
}
