//! One state's result, and Salt's form of it.

use std::time::Duration;

use crate::declare::FromValue;
use crate::map;
use crate::protocol::{Outcome, Verdict};
use crate::secrets::{MASK, Masker};
use crate::value::{Map, Value};

const SEPARATOR: &str = "_|-";

#[derive(Clone)]
pub struct StateResult {
    /// Its place in the bundle.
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
    /// Salt counts the reaction to a `watch` as a second call, with a run number of its own.
    pub has_reacted: bool,
    pub is_parallel: bool,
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
        if self.is_masked { MASK } else { &self.name }
    }

    /// Under `no_log`, an ID is hidden where it serves as the name, and is a command line or a URL.
    fn shown_id(&self) -> &str {
        let is_label = |c: char| c.is_alphanumeric() || "-_./".contains(c);
        if self.is_masked && self.id == self.name && !self.id.chars().all(is_label) {
            MASK
        } else {
            &self.id
        }
    }

    pub fn milliseconds(&self) -> f64 {
        self.duration.as_micros() as f64 / 1000.0
    }

    pub fn entry(&self, run_number: usize) -> (String, Map) {
        let mut fields = map! {
            "name" => self.shown_name(),
            "changes" => self.outcome.changes.clone(),
            "result" => self.result(),
            "comment" => &self.outcome.comment,
            "__sls__" => Some(&self.sls).filter(|sls| !sls.is_empty()),
            "__run_num__" => run_number,
            "start_time" => &self.start_time,
            "duration" => self.milliseconds(),
            "__id__" => self.shown_id(),
        };
        if !self.ran {
            fields.insert("__state_ran__", false);
        }
        if self.is_parallel {
            fields.insert("__parallel__", true);
        }
        if !self.outcome.warnings.is_empty() {
            fields.insert("warnings", self.outcome.warnings.clone());
        }
        let tag = [
            &*self.module,
            self.shown_id(),
            self.shown_name(),
            &self.function,
        ];
        (tag.join(SEPARATOR), fields)
    }

    /// The reverse of [`Self::entry`], for the job history.
    pub fn from_entry(step: usize, tag: &str, fields: &Map) -> Self {
        let text = |key| fields.get_str(key).unwrap_or_default().to_owned();
        let field = |key| fields.get(key).cloned().unwrap_or_default();
        let verdict = match field("result") {
            Value::Null => Verdict::Pending,
            result if result.is_truthy() => Verdict::Succeeded,
            _ => Verdict::Failed,
        };
        let seconds = f64::from_value(field("duration")).unwrap_or_default() / 1000.0;
        Self {
            step,
            module: tag.split(SEPARATOR).next().unwrap_or_default().into(),
            function: tag.rsplit(SEPARATOR).next().unwrap_or_default().into(),
            id: text("__id__"),
            name: text("name"),
            sls: text("__sls__"),
            is_masked: false,
            outcome: Outcome {
                verdict,
                comment: text("comment"),
                changes: Map::from_value(field("changes")).unwrap_or_default(),
                warnings: Vec::from_value(field("warnings")).unwrap_or_default(),
            },
            ran: !fields.contains_key("__state_ran__"),
            has_reacted: false,
            is_parallel: fields.is_set("__parallel__"),
            start_time: text("start_time"),
            duration: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        }
    }

    /// A failed check that follows the states, reported as one more of them.
    pub(super) fn failed_check(function: &str, comment: String) -> Self {
        let id = function.replace('_', "-");
        let fields = map! {"__id__" => &id, "name" => &id, "result" => false, "comment" => comment};
        Self::from_entry(usize::MAX, &["salina", function].join(SEPARATOR), &fields)
    }

    /// Whether it neither changed nor failed, nor would.
    pub fn is_uneventful(&self) -> bool {
        self.outcome.verdict == Verdict::Succeeded && self.outcome.changes.is_empty()
    }

    pub fn masked(&self, masker: &Masker) -> Self {
        let outcome = &self.outcome;
        let id = masker.name(self.shown_id());
        let name = if self.name == self.id && !self.is_masked {
            id.clone()
        } else {
            masker.text(self.shown_name())
        };
        Self {
            id,
            name,
            outcome: Outcome {
                verdict: outcome.verdict,
                comment: masker.text(&outcome.comment),
                changes: masker.map(&outcome.changes),
                warnings: outcome
                    .warnings
                    .iter()
                    .map(|text| masker.text(text))
                    .collect(),
            },
            ..self.clone()
        }
    }
}
