//! The job history: a file `jobs/JID.jsonl` for each job, which only its user can read.
//!
//! Version 2 has one JSON object on each line:
//!
//! 1. `version`, `jid`, `started`, `user`, `project`, `master`, `target`, `target_type`, `function`,
//!    `hosts` and [`terms`](RerunSettings);
//! 2. for each host as it finishes, `id`, `status`, `success`, `retcode`, `kind` and, last, `return`;
//! 3. among those, `git_revision` and `git_dirty`, and for each host that a step of an orchestration
//!    starts on, `step`, `host` and `keeps_undo`;
//! 4. `arguments`, `are_arguments_exact`, `health_check`, `flags` and `git_remotes`, which come last
//!    since only then is it known what in them is secret.
//!
//! Version 1 has only `arguments` of the last two kinds, and no `master` or `terms`, so its jobs are shown but not repeated.
//! A job holds a lock on its record while it runs.

pub mod last;
mod lines;
mod past;
mod recording;
mod revision;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::Expression;
use crate::config::{Config, store};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::fileserver::git;
use crate::map;
use crate::memo::lock;
use crate::outputters::entries;
use crate::secrets::{MASK, Masker};
use crate::system::passwd::User;
use crate::system::{self, IoContext};
use crate::value::spout::pour;
use crate::value::{Map, Value, json};
use crate::visit::{Answer, Condition, Job, Note, Run};

pub use past::PastJob;
pub(super) use past::{answer as answer_of, call_of};
pub use recording::Recording;
pub(super) use revision::Revision;

const VERSION: i32 = 2;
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
    let is_record = |path: &PathBuf| path.extension().is_some_and(|found| found == EXTENSION);
    store::paths_in(&folder(config)).filter(is_record).collect()
}

/// What a job ran under, and so what its rerun has to run under.
#[derive(Serialize, Deserialize)]
pub struct RerunSettings {
    /// The flags that name the roster.
    pub roster: Vec<String>,
    /// By host, a digest of its address and account.
    pub destinations: BTreeMap<String, String>,
    /// The target's delimiter.
    pub delimiter: String,
    pub conditions: Vec<Condition>,
    /// The hosts that could not be asked whether they match.
    pub unasked: Vec<String>,
    /// The rollout's flags, apart from the two that follow.
    pub flags: Vec<String>,
    pub confirms: bool,
    pub checks_health: bool,
    /// Such a job is never the project's last: it may start at any moment.
    pub is_scheduled: bool,
    /// Why a part of it must not be run again, if it must not.
    #[serde(default)]
    pub unrepeatable: Option<String>,
}

/// The record of a job that is running.
pub struct Record {
    lines: Arc<Lines>,
    /// No host waits for git.
    asking_git: Mutex<Option<JoinHandle<()>>>,
}

struct Lines {
    path: PathBuf,
    file: Mutex<File>,
}

impl Lines {
    fn write(&self, fields: Map) {
        self.write_with(|out| json::write(&fields.into(), &json::Style::default(), out));
    }

    fn write_with(&self, line: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) {
        let written = pour(&mut *lock(&self.file), line);
        if let Err(error) = written.doing("write", &self.path) {
            log::warn!("the record of this job is incomplete: {error}");
        }
    }
}

impl Record {
    /// A history that cannot be written costs a warning, not the run.
    pub fn begin(
        run: &Run,
        target: &Expression,
        job: &Job,
        hosts: Vec<String>,
        settings: &RerunSettings,
    ) -> Result<Option<Self>, Diagnostic> {
        let (config, jid) = (&*run.trees.config, &run.settings.jid);
        let kept_for: Duration = config.setting("keep_jobs_seconds")?;
        if !config.setting::<bool>("job_cache")? {
            if !settings.is_scheduled {
                last::forget(config)?;
            }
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
        if !settings.is_scheduled {
            last::set(config, jid)?;
        }
        let record = match Self::open(config, jid) {
            Ok(record) => record,
            Err(error) => {
                log::warn!("this job is not recorded: {error}");
                return Ok(None);
            }
        };
        record.write(map! {
            "version" => VERSION,
            "jid" => jid,
            "started" => format!("{:.6}", jiff::Timestamp::now()),
            "user" => User::current_name(),
            "project" => config.config_dir.as_path(),
            "master" => config.opts.get("conf_file").cloned(),
            "target" => target.text,
            "target_type" => target.kind.name(),
            "function" => job.name(),
            "hosts" => hosts,
            "terms" => json::load(&serde_json::to_string(settings).unwrap_or_default()).ok(),
        });
        let (lines, config) = (record.lines.clone(), run.trees.config.clone());
        let ask_git = move || {
            let Revision { commit, is_dirty } = Revision::of(&config);
            if commit.is_some() || is_dirty {
                lines.write(map! {"git_revision" => commit, "git_dirty" => is_dirty});
            }
        };
        *lock(&record.asking_git) = thread::Builder::new().spawn(ask_git).ok();
        Ok(Some(record))
    }

    fn open(config: &Config, jid: &str) -> system::Result<Self> {
        store::make_private_folder(&folder(config))?;
        let path = path(config, jid);
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path);
        let file = file.doing("write", &path)?;
        // Jobs that are given the same ID share the file, and the first holds the lock.
        let _ = file.try_lock();
        Ok(Self {
            lines: Arc::new(Lines {
                file: file.into(),
                path,
            }),
            asking_git: Mutex::default(),
        })
    }

    fn write(&self, fields: Map) {
        self.lines.write(fields);
    }

    /// Writes what [`result`] gives. Output may be large, so only one state is copied at a time.
    pub(super) fn note_result(&self, host: &str, answer: &Answer, recording: &Recording) {
        let (answer, style) = (recording.source(answer), json::Style::default());
        let verdict = json::dump(&verdict(host, answer).into(), &style);
        self.lines.write_with(|out| {
            write!(out, "{}{}", verdict.trim_end_matches('}'), lines::RETURN)?;
            if let Answer::States(states) = answer {
                let masked = states.iter().map(|state| state.masked(&recording.masker));
                out.write_char('{')?;
                for (index, (tag, fields)) in entries(masked).enumerate() {
                    out.write_str(if index == 0 { "" } else { ", " })?;
                    json::write(&tag.into(), &style, out)?;
                    out.write_str(": ")?;
                    json::write(&fields.into(), &style, out)?;
                }
                out.write_char('}')?;
            } else {
                json::write(&recording.of(answer).into_value(), &style, out)?;
            }
            out.write_char('}')
        });
    }

    pub(super) fn note_step(&self, step: &str, host: &str, keeps_undo: bool) {
        self.write(map! {"step" => step, "host" => host, "keeps_undo" => keeps_undo});
    }

    /// `flags` are those that were typed.
    pub fn end(&self, run: &Run, job: &Job, flags: &[String]) {
        lock(&self.asking_git).take().map(JoinHandle::join);
        let arguments = arguments(run, job);
        let read_back = json::load(&json::dump(&arguments, &json::Style::default()));
        let is_plain = |command: &&String| {
            !run.notes.any_has(Note::SecretsUnknown) && Masker::new().text(command) == **command
        };
        let health_check = run.settings.health_check.as_ref();
        self.write(map! {
            "arguments" => arguments,
            "are_arguments_exact" => read_back.is_ok_and(|back| back == plain_arguments(job)),
            "health_check" => health_check.map(|check| &check.command).filter(is_plain),
            "flags" => Value::from_iter(flags.iter().map(|word| match run.notes.any_has(Note::SecretsUnknown) {
                true if !word.starts_with('-') => MASK.into(),
                true => word.split('=').take(1).collect(),
                false => Masker::new().text(word),
            })),
            "git_remotes" => git::commits_served(&run.trees.config),
        });
    }
}

pub fn result(host: &str, recorded: Answer) -> Map {
    let mut result = verdict(host, &recorded);
    result.insert("return", recorded.into_value());
    result
}

fn verdict(host: &str, recorded: &Answer) -> Map {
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
    }
}

/// Masked, and left out where it is not known what to mask.
pub(super) fn arguments(run: &Run, job: &Job) -> Value {
    let plain = plain_arguments(job);
    if plain.is_truthy() && run.notes.any_has(Note::SecretsUnknown) {
        return Value::Null;
    }
    Masker::new().value(&plain)
}

pub(super) fn plain_arguments(job: &Job) -> Value {
    let Call {
        mut positional,
        mut named,
    } = job.call();
    if !named.is_empty() {
        named.insert(NAMED, true);
        positional.push(named.into());
    }
    positional.into()
}
