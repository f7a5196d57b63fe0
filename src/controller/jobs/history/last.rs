//! Which job was a project's last. No clock is asked, since one may have been set back.
//!
//! As a job begins, it writes `last-job/PROJECT.json`: `version` 1, its `jid`, and under `earlier`
//! the names of the records that were there already.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lines::Returns;
use super::{PastJob, path, paths};
use crate::config::{Config, store};
use crate::diagnostic::Diagnostic;

const VERSION: i32 = 1;

#[derive(Serialize, Deserialize)]
struct Last {
    version: i32,
    jid: String,
    earlier: BTreeSet<String>,
}

fn folder(config: &Config) -> PathBuf {
    config.state_dir.join("last-job")
}

fn file(config: &Config) -> PathBuf {
    let project = config.config_dir.display().to_string();
    folder(config).join(store::name_for(&project) + ".json")
}

fn name_of(record: &Path) -> String {
    let name = record.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

/// If the file cannot be written, the project is left with no last job.
pub(super) fn set(config: &Config, jid: &str) -> Result<(), Diagnostic> {
    let last = Last {
        version: VERSION,
        jid: jid.into(),
        earlier: paths(config).iter().map(|path| name_of(path)).collect(),
    };
    let write = || -> io::Result<()> {
        store::make_private_folder(&folder(config)).map_err(io::Error::other)?;
        let draft = tempfile::NamedTempFile::new_in(folder(config))?;
        fs::write(&draft, serde_json::to_vec(&last)?)?;
        draft.persist(file(config))?;
        Ok(())
    };
    write().or_else(|_| forget(config))
}

/// For a job that leaves no record, so that the one before it is not taken for the last.
pub(super) fn forget(config: &Config) -> Result<(), Diagnostic> {
    let file = file(config);
    match fs::remove_file(&file) {
        Err(error) if file.exists() => {
            let hint =
                "make the folder writable, or choose another with XDG_STATE_HOME or `cachedir`";
            let fault = Diagnostic::cannot("replace", file.display(), error);
            Err(fault
                .note("--rerun-failed would take an earlier job for this one")
                .hint(hint.to_owned()))
        }
        _ => Ok(()),
    }
}

pub fn find(config: &Config) -> Result<PastJob, Diagnostic> {
    let unknown = |cause: String| {
        let hint = "name a job with --rerun-failed=JID; `salina run jobs.list_jobs` lists them";
        Diagnostic::new("cannot tell which job was the last", cause).hint(hint.to_owned())
    };
    let file = file(config);
    let bytes = fs::read(&file).map_err(|error| match error.kind() {
        ErrorKind::NotFound => unknown("none is recorded as this project's last".into()),
        _ => unknown(format!("cannot read {}: {error}", file.display())),
    })?;
    let last = serde_json::from_slice::<Last>(&bytes).ok();
    let last = last.filter(|last| last.version == VERSION);
    let last = last.ok_or_else(|| unknown(format!("{} is damaged", file.display())))?;

    let own = path(config, &last.jid);
    let may_be_later = |path: &&PathBuf| **path != own && !last.earlier.contains(&name_of(path));
    for path in paths(config).iter().filter(may_be_later) {
        let other =
            PastJob::read(path, Returns::Skipped).map_err(|fault| unknown(fault.to_string()))?;
        let is_scheduled = other.settings().is_some_and(|it| it.is_scheduled);
        if other.is_from(config) && !is_scheduled {
            return Err(unknown(format!("it is {} or {}", last.jid, other.jid)));
        }
    }
    PastJob::find(config, &last.jid)
}
