//! One state's result, and Salt's form of it.

use std::collections::HashSet;
use std::time::Duration;

use crate::declare::FromValue;
use crate::map;
use crate::protocol::{Bundle, MASK, Outcome, Report, Verdict};
use crate::value::{Map, Value};

const SEPARATOR: &str = "_|-";

type HostResults = Result<Vec<StateResult>, String>;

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
    pub fn of(bundle: &Bundle, report: Report) -> Self {
        let step = &bundle.steps[report.step];
        let state = &bundle.states[step.state()];
        let (id, function) = bundle.step_identity(step);
        Self {
            step: report.step,
            module: state.module.clone(),
            function: function.into(),
            id,
            name: state.name.clone(),
            sls: state.sls.clone(),
            is_masked: state.controls.is_set("no_log"),
            outcome: report.outcome,
            ran: report.ran,
            has_reacted: report.has_reacted,
            is_parallel: report.ran && state.controls.is_set("parallel"),
            start_time: report.start_time,
            duration: report.duration,
        }
    }

    /// Such as `file.managed`.
    pub fn full_function(&self) -> String {
        format!("{}.{}", self.module, self.function)
    }

    /// For a step of an orchestration that ran states: each host's results, or why it has none.
    pub fn of_other_hosts(&self) -> Option<Vec<(String, HostResults)>> {
        let changes = &self.outcome.changes;
        (self.module == "salt" && changes.get_str("out") == Some("highstate")).then_some(())?;
        let results = |answer: &Value| match answer {
            Value::Map(entries) => Ok(from_entries(entries)),
            other => Err(Vec::from_iter(other.as_items().iter().map(Value::to_string)).join("\n")),
        };
        let hosts = changes.get("ret")?.as_map()?.iter();
        Some(
            hosts
                .map(|(host, answer)| (host.to_string(), results(answer)))
                .collect(),
        )
    }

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
    pub fn shown_id(&self) -> &str {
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

    pub fn into_entry(mut self, run_number: usize) -> (String, Map) {
        let mut fields = map! {
            "name" => self.shown_name(),
            "changes" => std::mem::take(&mut self.outcome.changes),
            "result" => self.result(),
            "comment" => std::mem::take(&mut self.outcome.comment),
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

    /// The reverse of [`Self::into_entry`].
    fn from_entry(step: usize, tag: &str, fields: &Map) -> Self {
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
    pub fn failed_check(function: &str, comment: String) -> Self {
        let id = function.replace('_', "-");
        let fields = map! {"__id__" => &id, "name" => &id, "result" => false, "comment" => comment};
        Self::from_entry(usize::MAX, &["salina", function].join(SEPARATOR), &fields)
    }

    /// Whether it neither changed nor failed, nor would.
    pub fn is_uneventful(&self) -> bool {
        self.outcome.verdict == Verdict::Succeeded && self.outcome.changes.is_empty()
    }
}

/// In the shape that salt-ssh gives.
pub fn as_entries(states: &[StateResult]) -> Map {
    entries(states.iter().cloned()).collect()
}

/// The same, one at a time.
pub fn entries(
    states: impl IntoIterator<Item = StateResult>,
) -> impl Iterator<Item = (String, Map)> {
    let (mut tags, mut reactions) = (HashSet::new(), 0);
    states.into_iter().enumerate().map(move |(place, state)| {
        reactions += usize::from(state.has_reacted);
        let number = place + reactions;
        let (mut tag, fields) = state.into_entry(number);
        // Masking can make two names alike.
        while !tags.insert(tag.clone()) {
            tag = tag.replacen(SEPARATOR, &format!("{SEPARATOR}{number} "), 1);
        }
        (tag, fields)
    })
}

pub fn from_entries(entries: &Map) -> Vec<StateResult> {
    let mut expected = 0;
    let each = |(step, (tag, fields)): (usize, (&Value, &Value))| {
        let mut state = StateResult::from_entry(step, tag.as_str()?, fields.as_map()?);
        let number = fields.get("__run_num__").and_then(Value::as_int);
        state.has_reacted = number.is_some_and(|number| number > expected);
        expected += 1 + i128::from(state.has_reacted);
        Some(state)
    };
    entries.iter().enumerate().filter_map(each).collect()
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub succeeded: usize,
    pub pending: usize,
    pub failed: usize,
    /// Those that list changes, which is what Salt's `changed=` counts.
    pub with_changes: usize,
    /// Those that changed something or would, though a preview may have no changes to list.
    pub changed: usize,
}

impl Counts {
    pub fn of(states: &[StateResult]) -> Self {
        let mut counts = Self::default();
        for state in states {
            let has_changes = !state.outcome.changes.is_empty();
            counts.with_changes += usize::from(has_changes);
            counts.changed += usize::from(has_changes || state.outcome.verdict == Verdict::Pending);
            match state.outcome.verdict {
                Verdict::Succeeded => counts.succeeded += 1,
                Verdict::Pending => counts.pending += 1,
                Verdict::Failed => counts.failed += 1,
            }
        }
        counts
    }
}
