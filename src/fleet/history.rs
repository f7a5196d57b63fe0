//! The job history: a file `jobs/JID.jsonl` for each job, which only its user can read.
//!
//! Version 1 has one JSON object on each line:
//!
//! 1. `version`, `jid`, `started`, `user`, `project`, `target`, `target_type`, `function`, `hosts`;
//! 2. for each host as it finishes, `id`, `status`, `success`, `retcode`, `kind` and `return`;
//! 3. `arguments`, which come last since only then is it known what in them is secret.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Selection;
use crate::config::{Config, store};
use crate::diagnostic::Diagnostic;
use crate::host::{Answer, Failure, Job, StateResult};
use crate::map;
use crate::protocol::Returned;
use crate::roster::Target;
use crate::secrets::{MASK, Masker};
use crate::system::passwd::User;
use crate::system::{self, IoContext};
use crate::value::arguments::{Call, FromValue};
use crate::value::{Map, Value, json};

const VERSION: i32 = 1;
const EXTENSION: &str = "jsonl";
/// Marks the mapping of named arguments in a list of arguments, as in Salt.
const NAMED: &str = "__kwarg__";

fn folder(config: &Config) -> PathBuf {
    config.state_dir.join("jobs")
}

fn path(config: &Config, jid: &str) -> PathBuf {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    folder(config).join(format!("{}.{EXTENSION}", utf8_percent_encode(jid, ESCAPED)))
}

fn paths(config: &Config) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder(config)).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|found| found == EXTENSION))
        .collect()
}

/// The record of a job that is running.
pub struct Record {
    path: PathBuf,
    file: Mutex<File>,
}

impl Record {
    /// A history that cannot be written costs a warning, not the run.
    pub fn begin(
        config: &Config,
        jid: &str,
        target: &Selection,
        job: &Job,
        hosts: &[Target],
    ) -> Result<Option<Self>, Diagnostic> {
        let kept_for: Duration = config.setting("keep_jobs_seconds")?;
        if !config.setting::<bool>("job_cache")? {
            return Ok(None);
        }
        for old in paths(config).iter().filter(|_| !kept_for.is_zero()) {
            let age = old
                .metadata()
                .and_then(|status| status.modified())
                .map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > kept_for) {
                let _ = fs::remove_file(old);
            }
        }
        let record = Self::open(config, jid)
            .inspect_err(|error| log::warn!("this job is not recorded: {error}"));
        Ok(record.ok().inspect(|record| {
            record.write(map! {
                "version" => VERSION,
                "jid" => jid,
                "started" => format!("{:.6}", jiff::Timestamp::now()),
                "user" => User::current_name(),
                "project" => config.config_dir.as_path(),
                "target" => target.expression,
                "target_type" => target.kind.name(),
                "function" => job.name(),
                "hosts" => Value::from_iter(hosts.iter().map(|host| &host.id)),
            });
        }))
    }

    fn open(config: &Config, jid: &str) -> system::Result<Self> {
        store::make_private_folder(&folder(config))?;
        let path = path(config, jid);
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path);
        Ok(Self {
            file: file.doing("write", &path)?.into(),
            path,
        })
    }

    fn write(&self, fields: Map) {
        let line = json::dump(&fields.into(), &json::Style::default()) + "\n";
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = file.write_all(line.as_bytes()).doing("write", &self.path) {
            log::warn!("the record of this job is incomplete: {error}");
        }
    }

    pub(super) fn add(&self, host: &str, recorded: &Answer) {
        self.write(result(host, recorded));
    }

    pub fn end(self, job: &Job) {
        self.write(map! {"arguments" => arguments(job)});
    }
}

pub fn result(host: &str, recorded: &Answer) -> Map {
    let (kind, retcode) = match recorded {
        Answer::Value(returned) => ("value", returned.retcode),
        Answer::States(_) => ("states", if recorded.is_success() { 0 } else { 2 }),
        Answer::Failed(_) => ("error", 1),
        Answer::Skipped(_) => ("skipped", 1),
    };
    map! {
        "id" => host,
        "status" => recorded.status().name(),
        "success" => recorded.is_success(),
        "retcode" => retcode,
        "kind" => kind,
        "return" => recorded.to_value(),
    }
}

pub(super) fn arguments(job: &Job) -> Value {
    let Call {
        mut positional,
        mut named,
    } = job.call();
    if !named.is_empty() {
        named.insert(NAMED, true);
        positional.push(named.into());
    }
    Masker::new().value(&positional.into())
}

/// A job as its record tells it.
#[derive(Default)]
pub struct PastJob {
    pub jid: String,
    header: Map,
    hosts: Vec<String>,
    results: Map,
    arguments: Option<Value>,
}

impl PastJob {
    pub fn find(config: &Config, jid: &str) -> Result<Self, Diagnostic> {
        let path = path(config, jid);
        if !path.exists() {
            let hint = "`salina run jobs.list_jobs` lists those that are kept".to_owned();
            return Err(Diagnostic::new(format!("there is no job {jid}"), "").hint(hint));
        }
        Self::read(&path)
    }

    /// Oldest first.
    pub fn all(config: &Config) -> Vec<Self> {
        let read = |path: &PathBuf| {
            Self::read(path)
                .inspect_err(|fault| log::warn!("{fault}"))
                .ok()
        };
        let mut jobs: Vec<_> = paths(config).iter().filter_map(read).collect();
        jobs.sort_by_cached_key(|job| job.field("started").to_string());
        jobs
    }

    /// The last one that ran with this master file and roster.
    pub fn last(config: &Config) -> Result<Self, Diagnostic> {
        let project = Value::from(config.config_dir.as_path());
        let last = Self::all(config)
            .into_iter()
            .rfind(|job| job.field("project") == project);
        last.ok_or_else(|| {
            Diagnostic::new(
                "cannot find the last job",
                "none from this project is in the history",
            )
        })
    }

    fn read(path: &Path) -> Result<Self, Diagnostic> {
        let fault =
            |cause: String| Diagnostic::new(format!("cannot read {}", path.display()), cause);
        let bytes = fs::read(path).map_err(|error| fault(error.to_string()))?;
        let mut job = Self::default();
        for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
            let Ok(Value::Map(mut fields)) = json::load(line) else {
                log::warn!(
                    "{}",
                    fault("the line is damaged, and left out".into()).at_line(index + 1)
                );
                continue;
            };
            if let Some(version) = fields.get("version") {
                if *version != Value::from(VERSION) {
                    return Err(fault(format!(
                        "it has version {version}, which a later salina wrote"
                    )));
                }
                job.hosts.extend(
                    fields
                        .remove("hosts")
                        .unwrap_or_default()
                        .as_items()
                        .iter()
                        .map(Value::to_string),
                );
                job.header = fields;
            } else if let Some(host) = fields.remove("id") {
                job.results.insert(host, fields);
            } else {
                job.arguments = fields.remove("arguments");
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

    /// With the names that Salt gives these fields.
    pub fn summary(&self) -> Map {
        map! {
            "Function" => self.field("function"),
            "Arguments" => self.arguments.clone(),
            "Target" => self.field("target"),
            "Target-type" => self.field("target_type"),
            "User" => self.field("user"),
            "StartTime" => self.field("started"),
            "Failed" => self.unsuccessful().len(),
        }
    }

    /// The hosts that failed, were skipped or never finished.
    pub fn unsuccessful(&self) -> Vec<String> {
        let succeeded = |host: &&String| {
            self.results
                .get(*host)
                .and_then(|result| result.get("success"))
                .is_some_and(Value::is_truthy)
        };
        self.hosts
            .iter()
            .filter(|host| !succeeded(host))
            .cloned()
            .collect()
    }

    pub fn answers(&self) -> Vec<(String, Answer)> {
        let hosts = std::collections::BTreeSet::from_iter(&self.hosts).into_iter();
        hosts
            .map(|host| (host.clone(), answer(self.results.get(host))))
            .collect()
    }

    /// The job again, unless its arguments were lost or masked.
    pub fn job(&self) -> Option<Job> {
        let arguments = self
            .arguments
            .as_ref()
            .filter(|arguments| !arguments.to_string().contains(MASK))?;
        let mut call = Call::positional(arguments.as_items());
        if let Some(Value::Map(named)) = call.positional.pop_if(|last| last.get(NAMED).is_some()) {
            call.named = named;
            call.named.remove(NAMED);
        }
        Some(match self.header.get_str("function")? {
            Job::RAW => Job::Raw(call.positional.first()?.to_string()),
            name => Job::Function {
                name: name.into(),
                call,
            },
        })
    }
}

fn answer(result: Option<&Value>) -> Answer {
    let message = |text: &Value| Diagnostic::new(text.to_string(), "");
    let Some(result) = result else {
        return Answer::Failed(Failure::Other(message(&"no result was recorded".into())));
    };
    let field = |name| result.get(name).cloned().unwrap_or_default();
    match (field("kind").as_str(), field("return")) {
        (Some("states"), Value::Map(states)) => {
            let each = |(step, (tag, fields)): (usize, (&Value, &Value))| {
                Some(StateResult::from_entry(
                    step,
                    tag.as_str()?,
                    fields.as_map()?,
                ))
            };
            Answer::States(states.iter().enumerate().filter_map(each).collect())
        }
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
