//! Reading a job's record.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::lines::{Line, Reader, Returns};
use super::{NAMED, RerunSettings, VERSION, path, paths};
use crate::config::Config;
use crate::declare::{Call, FromValue};
use crate::diagnostic::Diagnostic;
use crate::outputters::from_entries;
use crate::protocol::Returned;
use crate::value::{Map, Value, json};
use crate::visit::{Answer, Failure, Job};
use crate::{map, pool};

/// A job as its record tells it.
#[derive(Default)]
pub struct PastJob {
    pub jid: String,
    header: Map,
    hosts: Vec<String>,
    results: BTreeMap<String, HostResult>,
    /// The hosts on which a step of an orchestration kept what undoes it.
    kept_by_steps: BTreeSet<String>,
    /// The other lines, the last of which a job that was cut off lacks.
    ending: Map,
    /// Why the record may not tell all.
    doubt: Option<&'static str>,
}

struct HostResult {
    is_success: bool,
    has_run_states: bool,
    /// Only where the returns are [`Returns::Kept`].
    answer: Option<Answer>,
}

impl PastJob {
    pub fn find(config: &Config, jid: &str) -> Result<Self, Diagnostic> {
        Self::read_named(config, jid, Returns::Checked)
    }

    fn read_named(config: &Config, jid: &str, returns: Returns) -> Result<Self, Diagnostic> {
        let path = path(config, jid);
        if !path.exists() {
            let hint = "`salina run jobs.list_jobs` lists those that are kept".to_owned();
            return Err(Diagnostic::new(format!("there is no job {jid}"), "").hint(hint));
        }
        Self::read(&path, returns)
    }

    /// Oldest first, by the clock.
    pub fn all(config: &Config) -> Vec<Self> {
        let read = |path: &PathBuf| {
            Self::read(path, Returns::Skipped)
                .inspect_err(|fault| log::warn!("{fault}"))
                .ok()
        };
        let mut jobs = Vec::from_iter(pool::map(&paths(config), read).into_iter().flatten());
        jobs.sort_by_cached_key(|job| job.field("started").to_string());
        jobs
    }

    pub(super) fn read(path: &Path, returns: Returns) -> Result<Self, Diagnostic> {
        let fault = |cause: String| Diagnostic::cannot("read", path.display(), cause);
        let (mut job, unreadable) = (Self::default(), |error: io::Error| fault(error.to_string()));
        let file = File::open(path).map_err(unreadable)?;
        if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            job.doubt = Some("it is still running");
        }
        let mut reader = Reader::new(file, returns);
        for (index, line) in std::iter::from_fn(|| reader.next_line().transpose()).enumerate() {
            let Line::Fields(mut fields) = line.map_err(unreadable)? else {
                log::warn!(
                    "{}",
                    fault("the line is damaged, and left out".into()).at_line(index + 1)
                );
                job.doubt.get_or_insert("its record is damaged");
                continue;
            };
            if let Some(version) = fields.get("version") {
                if !(1..=VERSION).any(|known| *version == Value::from(known)) {
                    return Err(fault(format!(
                        "it has version {version}, which a later salina wrote"
                    )));
                }
                if !job.header.is_empty() {
                    job.doubt.get_or_insert("several jobs were given this ID");
                }
                let hosts = fields.remove("hosts").unwrap_or_default();
                job.hosts
                    .extend(hosts.as_items().iter().map(Value::to_string));
                job.header = fields;
            } else if let Some(host) = fields.remove("id") {
                let result = HostResult {
                    is_success: fields.is_set("success"),
                    has_run_states: fields.get_str("kind") == Some("states"),
                    answer: (returns == Returns::Kept).then(|| answer(Some(fields.into()))),
                };
                job.results.insert(host.to_string(), result);
            } else if let Some(host) = fields.get_str("host") {
                job.kept_by_steps
                    .extend(fields.is_set("keeps_undo").then(|| host.into()));
            } else {
                job.ending.extend(fields);
            }
        }
        job.jid = job
            .header
            .get_str("jid")
            .ok_or_else(|| fault("it does not begin as a job's record".into()))?
            .into();
        Ok(job)
    }

    fn field(&self, name: &str) -> Value {
        self.header.get(name).cloned().unwrap_or_default()
    }

    pub(super) fn is_from(&self, config: &Config) -> bool {
        self.field("project") == Value::from(config.config_dir.as_path())
    }

    /// Version 1 has none.
    pub(super) fn settings(&self) -> Option<RerunSettings> {
        let text = json::dump(self.header.get("terms")?, &json::Style::default());
        serde_json::from_str(&text).ok()
    }

    pub fn settings_for_rerun(&self, config: &Config) -> Result<RerunSettings, Diagnostic> {
        if let Some(doubt) = self.doubt {
            return Err(self.refusal(doubt));
        }
        let settings = self.settings().ok_or_else(|| {
            self.refusal("its record does not say with which roster and guards it ran")
        })?;
        if let Some(why) = &settings.unrepeatable {
            return Err(Diagnostic::cannot("repeat job", &self.jid, why));
        }
        if !self.is_from(config) || self.header.get("master") != config.opts.get("conf_file") {
            let master = self.field("master");
            let cause = format!("it ran with other settings, those of {master}");
            return Err(self.refusal(cause));
        }
        Ok(settings)
    }

    /// Why the job cannot be repeated.
    pub fn refusal(&self, cause: impl Display) -> Diagnostic {
        let failed = self.unsuccessful().join(",");
        let hint = format!("start a new job, with the flags that it needs and `-L {failed}`");
        Diagnostic::cannot("repeat job", &self.jid, cause)
            .hint((!failed.is_empty()).then_some(hint))
    }

    /// The expression, and the name of its kind.
    pub fn target(&self) -> (&str, &str) {
        let text = |name| self.header.get_str(name).unwrap_or_default();
        (text("target"), text("target_type"))
    }

    /// The command, unless it was lost or masked.
    pub fn health_check(&self) -> Option<&str> {
        self.ending.get_str("health_check")
    }

    /// With the names that Salt gives these fields.
    pub fn summary(&self) -> Map {
        let mut summary = map! {
            "Function" => self.field("function"),
            "Arguments" => self.ending.get("arguments").cloned(),
            "Target" => self.field("target"),
            "Target-type" => self.field("target_type"),
            "User" => self.field("user"),
            "StartTime" => self.field("started"),
            "Failed" => self.unsuccessful().len(),
        };
        let audit = [
            ("Flags", "flags"),
            ("Git-revision", "git_revision"),
            ("Git-dirty", "git_dirty"),
            ("Git-remotes", "git_remotes"),
        ];
        let is_told = |value: &&Value| value.is_truthy() || **value == Value::Bool(false);
        summary.extend(
            audit
                .into_iter()
                .filter_map(|(name, field)| Some((name, self.ending.get(field).filter(is_told)?))),
        );
        summary
    }

    /// The hosts that may hold what undoes it.
    pub fn hosts_to_undo(&self) -> Vec<String> {
        let is_kept = self
            .settings()
            .is_some_and(|it| it.flags.iter().any(|flag| flag == "--keep-undo"));
        if !is_kept || self.header.get_str("function") == Some(Job::ORCHESTRATION) {
            return self.kept_by_steps.iter().cloned().collect();
        }
        // One with no result was at work when the controller died, or had yet to start.
        let has_run = |host: &&String| {
            self.results
                .get(*host)
                .is_none_or(|result| result.has_run_states)
        };
        self.hosts.iter().filter(has_run).cloned().collect()
    }

    /// The summary in few enough columns for a terminal, with the call as it would be typed.
    pub fn row(&self) -> Map {
        let call = call_of(self.ending.get("arguments").unwrap_or(&Value::Null));
        let mut words = vec![
            self.field("target").to_string(),
            self.field("function").to_string(),
        ];
        words.extend(call.positional.iter().map(Value::to_string));
        words.extend(
            call.named
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        let started = self.field("started").to_string();
        let started = started
            .parse::<jiff::Timestamp>()
            .map_or(started, |time| time.strftime("%F %R UTC").to_string());
        map! {
            "Job" => &self.jid,
            "Started" => format!("{started} by {}", self.field("user")),
            "Command" => words.join(" ").trim_start(),
            "Failed" => self.unsuccessful().len(),
        }
    }

    /// The hosts that failed, were skipped or never finished.
    pub fn unsuccessful(&self) -> Vec<String> {
        let succeeded = |host: &&String| {
            self.results
                .get(*host)
                .is_some_and(|result| result.is_success)
        };
        self.hosts
            .iter()
            .filter(|host| !succeeded(host))
            .cloned()
            .collect()
    }

    /// What each host of the job returned.
    pub fn answers(config: &Config, jid: &str) -> Result<Vec<(String, Answer)>, Diagnostic> {
        let job = Self::read_named(config, jid, Returns::Kept)?;
        let mut answers = BTreeMap::from_iter(job.hosts.into_iter().map(|host| (host, None)));
        // An orchestration that failed around a batch has a result too.
        answers.extend(job.results.into_iter().map(|(host, it)| (host, it.answer)));
        let or_none = |(host, found): (_, Option<_>)| (host, found.unwrap_or_else(|| answer(None)));
        Ok(answers.into_iter().map(or_none).collect())
    }

    /// The job again, unless its arguments were lost or masked.
    pub fn job(&self) -> Option<Job> {
        let arguments = self.ending.get("arguments");
        let arguments = arguments.filter(|_| self.ending.is_set("are_arguments_exact"))?;
        Job::named(self.header.get_str("function")?, call_of(arguments))
    }
}

pub fn answer(result: Option<Value>) -> Answer {
    let message = |text: &Value| Diagnostic::new(text.to_string(), "");
    let Some(Value::Map(mut result)) = result else {
        return Answer::Failed(Failure::Other(message(&"no result was recorded".into())));
    };
    let mut field = |name: &str| result.remove(name).unwrap_or_default();
    match (field("kind").as_str(), field("return")) {
        (Some("states"), Value::Map(states)) => Answer::States(from_entries(&states)),
        (Some("error"), Value::List(faults)) => {
            Answer::Failed(Failure::Compile(faults.iter().map(message).collect()))
        }
        (Some("error"), fault) => Answer::Failed(Failure::Other(message(&fault))),
        (Some("skipped"), why) => {
            Answer::Skipped(why.to_string().trim_start_matches("skipped: ").into())
        }
        (_, value) => Answer::Value(Returned {
            value,
            retcode: i32::from_value(field("retcode")).unwrap_or(1),
        }),
    }
}

pub fn call_of(arguments: &Value) -> Call {
    let mut call = Call::positional(arguments.as_items());
    if let Some(Value::Map(named)) = call.positional.pop_if(|last| last.get(NAMED).is_some()) {
        call.named = named;
        call.named.remove(NAMED);
    }
    call
}
