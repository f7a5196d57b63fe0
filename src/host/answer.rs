//! What a host's visit comes to.

use std::fmt;
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::map;
use crate::protocol::{Outcome, Returned, Verdict};
use crate::transport::{self, RawOutput};
use crate::value::{Map, Value};

pub enum Answer {
    Value(Returned),
    /// In the order that they ran.
    States(Vec<StateResult>),
    Raw(RawOutput),
    Failed(Failure),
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

pub struct StateResult {
    /// Its place in the package.
    pub step: usize,
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
    /// Under `no_log`.
    pub is_masked: bool,
    pub outcome: Outcome,
    pub ran: bool,
    pub start_time: String,
    pub duration: Duration,
}

impl StateResult {
    pub fn result(&self) -> Value {
        match self.outcome.verdict {
            Verdict::Succeeded => true.into(),
            Verdict::Failed => false.into(),
            Verdict::Pending => Value::Null,
        }
    }

    pub fn shown_name(&self) -> &str {
        if self.is_masked {
            "**********"
        } else {
            &self.name
        }
    }

    pub fn milliseconds(&self) -> f64 {
        self.duration.as_micros() as f64 / 1000.0
    }

    fn entry(&self, run_number: usize) -> (String, Map) {
        let mut fields = map! {
            "name" => self.shown_name(),
            "changes" => self.outcome.changes.clone(),
            "result" => self.result(),
            "comment" => &self.outcome.comment,
            "__sls__" => Some(&self.sls).filter(|sls| !sls.is_empty()),
            "__run_num__" => run_number,
            "start_time" => &self.start_time,
            "duration" => self.milliseconds(),
            "__id__" => &self.id,
        };
        if !self.ran {
            fields.insert("__state_ran__", false);
        }
        if !self.outcome.warnings.is_empty() {
            fields.insert("warnings", self.outcome.warnings.clone());
        }
        let tag = [&*self.module, &self.id, &self.name, &self.function];
        (tag.join("_|-"), fields)
    }
}

impl Answer {
    /// As in Salt, a run with no state in it is no success.
    pub fn is_success(&self) -> bool {
        match self {
            Self::Value(returned) => returned.retcode == 0,
            Self::States(states) => {
                !states.is_empty() && !states.iter().any(|state| state.outcome.is_failure())
            }
            Self::Raw(output) => output.retcode == 0,
            Self::Failed(_) => false,
        }
    }

    /// In the shape that salt-ssh gives.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Value(returned) => returned.value.clone(),
            Self::States(states) => {
                let entries = states.iter().enumerate().map(|(n, state)| state.entry(n));
                Map::from_iter(entries).into()
            }
            Self::Raw(output) => Value::from(map! {
                "stdout" => &*String::from_utf8_lossy(&output.stdout),
                "stderr" => &*String::from_utf8_lossy(&output.stderr),
                "retcode" => output.retcode,
                "parsed" => (),
            }),
            Self::Failed(failure @ Failure::Compile(_)) => failure.messages().into(),
            Self::Failed(failure) => failure.to_string().into(),
        }
    }
}
