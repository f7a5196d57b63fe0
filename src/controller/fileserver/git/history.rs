//! Copying out the files of the user's own repository as they were at a revision. Nothing is written
//! to the repository: git gets an index and a work tree of ours.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs, io};

use tempfile::TempDir;

use super::command::{FOREIGN_VARIABLES, SETTINGS};
use crate::config::{Config, Revision, shown};
use crate::diagnostic::Diagnostic;

type Result<T> = std::result::Result<T, Diagnostic>;

const SUBMODULE: &[u8] = b"160000 ";
const SYMLINK: &[u8] = b"120000 ";

pub struct Export {
    pub commit: String,
    pub revision: Revision,
    /// Only its owner can enter it, since a revision may hold secrets.
    _folder: TempDir,
}

impl Export {
    /// Of the repository that holds the project.
    pub fn of(config: &Arc<Config>, name: &str) -> Result<Self> {
        let repository = repository_of(config)?;
        let wanted = format!("{name}^{{commit}}");
        let asked = [
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &wanted,
        ];
        let commit = run(git(&repository).args(asked)).map_err(|_| {
            let cause = format!("the repository {} has no such commit", repository.display());
            let hint = "a shallow clone, as in CI, has to fetch it first".to_owned();
            Diagnostic::cannot("find", format!("the revision `{name}`"), cause).hint(hint)
        })?;
        let commit = String::from_utf8_lossy(&commit).trim().to_owned();

        let mut private = tempfile::Builder::new();
        private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = private.prefix("salina-").tempdir().map_err(unwritten)?;
        let real = folder.path().canonicalize().map_err(unwritten)?;
        let revision = Revision {
            repository,
            copy: real.join("files"),
            working: config.clone(),
        };
        copy_out(&revision, Path::new(""), &commit, &real.join("index"))?;
        Ok(Self {
            commit,
            revision,
            _folder: folder,
        })
    }

    /// Runs `work` in the copy of the working folder, so that each relative path
    /// leads to the revision's files. No other thread may be at work meanwhile.
    pub fn inside<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let here = env::current_dir().map_err(unwritten)?;
        let there = self.revision.place(&here);
        let entered = fs::create_dir_all(&there).and_then(|()| env::set_current_dir(&there));
        entered.map_err(unwritten)?;
        let outcome = work();
        env::set_current_dir(here).map_err(unwritten)?;
        Ok(outcome)
    }
}

fn unwritten(error: io::Error) -> Diagnostic {
    Diagnostic::cannot("copy out", "the revision's files", error)
}

/// That of the working folder if it holds a part of the project, or else that of the first part.
fn repository_of(config: &Config) -> Result<PathBuf> {
    let roots = config
        .file_roots
        .values()
        .chain(config.pillar_roots.values());
    let parts = Vec::from_iter(roots.flatten().chain([&config.config_dir]));
    let here = env::current_dir().ok();
    let mut refusal = None;
    for folder in here
        .iter()
        .chain(parts.iter().copied())
        .filter(|it| it.is_dir())
    {
        let found = run(git(folder).args(["rev-parse", "--show-toplevel"]));
        let found = found.map(|top| path_of(top.trim_ascii_end()).canonicalize());
        let holds = |top: &PathBuf| {
            let mut real = parts.iter().filter_map(|part| part.canonicalize().ok());
            real.any(|part| part.starts_with(top))
        };
        match found {
            Ok(Ok(top)) if holds(&top) => return Ok(top),
            Ok(_) => {}
            Err(fault) => refusal = refusal.or(Some(fault)),
        }
    }
    let cause = refusal.as_ref().map_or("", Diagnostic::cause);
    let headline = "no git repository holds the states, the pillar or the master file";
    Err(Diagnostic::new(headline, cause))
}

/// Copies `commit` of the repository or submodule at `below`.
fn copy_out(revision: &Revision, below: &Path, commit: &str, index: &Path) -> Result<()> {
    let (from, to) = (revision.repository.join(below), revision.copy.join(below));
    fs::create_dir_all(&to).map_err(unwritten)?;
    let with_index =
        |arguments: &[&OsStr]| run(git(&from).env("GIT_INDEX_FILE", index).args(arguments));
    let prefix = [b"--prefix=", to.join("").as_os_str().as_bytes()].concat();
    with_index(&["read-tree", commit].map(OsStr::new))?;
    with_index(&[
        "checkout-index".as_ref(),
        "--all".as_ref(),
        OsStr::from_bytes(&prefix),
    ])?;
    let listing = with_index(&["ls-files", "--stage", "-z"].map(OsStr::new))?;
    fs::remove_file(index).map_err(unwritten)?;

    // Each entry is `MODE OBJECT STAGE`, a tab and the path.
    for entry in listing.split(|byte| *byte == 0) {
        let mut parts = entry.splitn(2, |byte| *byte == b'\t');
        let path = below.join(path_of(parts.nth(1).unwrap_or_default()));
        if entry.starts_with(SYMLINK) {
            relink(revision, &path).map_err(unwritten)?;
        } else if let Some(rest) = entry.strip_prefix(SUBMODULE) {
            let object = rest.split(|byte| *byte == b' ').next().unwrap_or_default();
            copy_submodule(revision, &path, &String::from_utf8_lossy(object), index)?;
        }
    }
    lend_ignored(&from, &to)
}

fn copy_submodule(revision: &Revision, path: &Path, commit: &str, index: &Path) -> Result<()> {
    let folder = revision.repository.join(path);
    let has_commit = || run(git(&folder).args(["cat-file", "-e", commit])).is_ok();
    if folder.join(".git").exists() && has_commit() {
        return copy_out(revision, path, commit, index);
    }
    let what = format!("the submodule {} as it was", shown(&folder));
    let fault = Diagnostic::cannot(
        "read",
        what,
        format!("no clone there has the commit {commit}"),
    );
    Err(fault.hint("run `git submodule update --init`, and fetch that commit in it".to_owned()))
}

/// A link that is absolute, or that leaves the repository, would lead elsewhere from the copy.
fn relink(revision: &Revision, path: &Path) -> io::Result<()> {
    let link = revision.copy.join(path);
    let written = fs::read_link(&link)?;
    let target = revision.place(&link.with_file_name("").join(&written));
    if written.is_relative() && target.starts_with(&revision.copy) {
        return Ok(());
    }
    fs::remove_file(&link)?;
    symlink(target, link)
}

/// What git ignores, such as a private roster, is in no revision and so belongs to all of them.
fn lend_ignored(from: &Path, to: &Path) -> Result<()> {
    let asked = [
        "ls-files",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
        "-z",
    ];
    let listing = run(git(from).args(asked))?;
    for entry in listing.split(|byte| *byte == 0).filter(|it| !it.is_empty()) {
        let path = path_of(entry.strip_suffix(b"/").unwrap_or(entry));
        let link = to.join(path);
        // The revision may have a link there, which must not be written through.
        let folder = link.with_file_name("").canonicalize();
        if folder.is_ok_and(|real| real.starts_with(to)) && link.symlink_metadata().is_err() {
            symlink(from.join(path), link).map_err(unwritten)?;
        }
    }
    Ok(())
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for name in FOREIGN_VARIABLES.into_iter().chain(["GIT_DIR"]) {
        git.env_remove(name);
    }
    // A split index would leave its larger half in the repository.
    let settings = SETTINGS.into_iter().chain(["core.splitIndex=false"]);
    git.args(settings.flat_map(|setting| ["-c", setting]));
    git.current_dir(folder).stdin(Stdio::null());
    git
}

fn run(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output();
    let output = output.map_err(|error| Diagnostic::cannot("run", "git", error))?;
    if !output.status.success() {
        return Err(Diagnostic::new(
            "git failed",
            String::from_utf8_lossy(&output.stderr),
        ));
    }
    Ok(output.stdout)
}
