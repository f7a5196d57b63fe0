//! The cached copy of a remote: a bare repository, and a folder for each commit in use.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::{Arc, Once, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::access::Access;
use super::command::Lock;
use crate::config::store::{age, make_private_folder, name_for, paths_in};
use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::refuse;
use crate::system::http::redacted;
use crate::system::{Error, IoContext, Result};

/// Named for its layout, so that a new layout never reads an old one.
const FOLDER: &str = "git-v1";
const BRANCHES: &str = "refs/remotes/origin/";
const TAGS: &str = "refs/tags/";
/// A checkout that no run has used for this long is removed.
const CHECKOUT_LIFE: Duration = Duration::from_secs(7 * 86_400);
/// Files are served as they are stored, whatever the repository's `.gitattributes` says.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

#[derive(Clone, Copy, PartialEq)]
pub enum RefType {
    Branch,
    Tag,
    Sha,
}

impl RefType {
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "branch" => Some(Self::Branch),
            "tag" => Some(Self::Tag),
            "sha" => Some(Self::Sha),
            _ => None,
        }
    }

    fn prefix(self) -> Option<&'static str> {
        match self {
            Self::Branch => Some(BRANCHES),
            Self::Tag => Some(TAGS),
            Self::Sha => None,
        }
    }
}

/// What a run knows of a remote.
struct Refs {
    /// The commit of each ref, by its full name.
    commits: BTreeMap<String, String>,
    /// Why this run's fetch failed, if it did. The commits are then those of an earlier one.
    outage: Option<Diagnostic>,
}

pub struct Mirror {
    folder: PathBuf,
    access: Access,
    refspecs: Vec<String>,
    is_offline: bool,
    fetch_started: Once,
    /// Read once, so that all hosts of a run get the same commits.
    refs: OnceLock<Result<Refs, Diagnostic>>,
    /// The commits whose files this run has asked for.
    pub(super) served: Mutex<BTreeSet<String>>,
}

impl Mirror {
    /// Touches neither the disk nor the network.
    pub fn new(
        cache_dir: &Path,
        access: Access,
        mut refspecs: Vec<String>,
        is_offline: bool,
    ) -> Self {
        if refspecs.is_empty() {
            refspecs = vec![
                format!("+refs/heads/*:{BRANCHES}*"),
                format!("+{TAGS}*:{TAGS}*"),
            ];
        }
        let name = name_for(&format!("{} {}", access.url, refspecs.join(" ")));
        Self {
            folder: cache_dir.join(FOLDER).join(name),
            access,
            refspecs,
            is_offline,
            fetch_started: Once::new(),
            refs: OnceLock::new(),
            served: Mutex::default(),
        }
    }

    pub fn shown(&self) -> String {
        redacted(&self.access.url)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.folder == other.folder && self.access == other.access
    }

    /// Fetches on a thread of its own. If none can be started, the first reader fetches.
    pub fn start_fetching(self: &Arc<Self>) {
        let mirror = self.clone();
        let start = || drop(thread::Builder::new().spawn(move || mirror.is_down()));
        self.fetch_started.call_once(start);
    }

    /// Whether this run's fetch has failed. It is made now, if it is still to be made.
    pub fn is_down(&self) -> bool {
        !self.refs().is_ok_and(|refs| refs.outage.is_none())
    }

    /// A file as the last fetch that ended well left it on a branch or tag.
    pub fn cached_file(&self, name: &str, path: &str) -> Option<Vec<u8>> {
        let commits = &self.refs().ok()?.commits;
        let commit = [BRANCHES, TAGS]
            .iter()
            .find_map(|prefix| commits.get(&format!("{prefix}{name}")))?;
        let lock = Lock::acquire(&self.folder).ok()?;
        let object = format!("{commit}:{path}");
        lock.run_locally(&["cat-file", "blob", &object]).ok()
    }

    /// Fetches now, with no fallback on the cached copy.
    pub fn update(&self) -> Result<(), Diagnostic> {
        let fetched = Lock::acquire(&self.folder).and_then(|lock| self.fetch(&lock));
        fetched.map_err(|error| self.failure("fetch", error))
    }

    /// Gives the lock files that were removed. Those of a running fetch are left alone.
    pub fn clear_locks(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let cleared = Lock::try_acquire(&self.folder).and_then(|lock| lock.clear_git_locks());
        cleared.map_err(|error| self.failure("unlock", error))
    }

    /// The short names of its branches or tags.
    pub fn names(&self, types: &[RefType]) -> Result<Vec<&str>, Diagnostic> {
        let refs = self.refs()?;
        let of_type = |prefix| {
            refs.commits
                .keys()
                .filter_map(move |name| name.strip_prefix(prefix))
        };
        Ok(types
            .iter()
            .filter_map(|kind| kind.prefix())
            .flat_map(of_type)
            .collect())
    }

    /// The commit that `name` stands for as the first of `types` that has it. With the remote
    /// down, only a cached tag or commit will do: a branch may have moved, or have been made.
    pub fn resolve(&self, name: &str, types: &[RefType]) -> Result<Option<String>, Diagnostic> {
        let refs = self.refs()?;
        let found = types.iter().find_map(|kind| {
            let commit = match kind.prefix() {
                Some(prefix) => refs.commits.get(&format!("{prefix}{name}")).cloned(),
                None => self.commit_starting_with(name),
            };
            Some((*kind, commit?))
        });
        match (&refs.outage, found) {
            (None, found) => Ok(found.map(|(_, commit)| commit)),
            (Some(outage), Some((RefType::Tag | RefType::Sha, commit))) => {
                log::warn!(
                    "{}",
                    outage.clone().note("its cached tags and commits serve")
                );
                Ok(Some(commit))
            }
            (Some(outage), _) => {
                let hint = "--offline uses the copy that an earlier run fetched, however old";
                Err(outage.clone().hint(hint.to_owned()))
            }
        }
    }

    /// The folder that holds a commit's files. Once there, it never changes.
    pub fn checkout(&self, commit: &str) -> Result<PathBuf, Diagnostic> {
        let folder = self.folder.join("checkouts").join(commit);
        lock(&self.served).insert(commit.into());
        let provide = || {
            let lock = Lock::acquire(&self.folder)?;
            if !folder.is_dir() {
                extract(&lock, commit, &folder)?;
            }
            let marked = File::open(&folder).and_then(|open| open.set_modified(SystemTime::now()));
            marked.doing("touch", &folder)
        };
        provide().map_err(|error| self.failure("check out", error))?;
        Ok(folder)
    }

    fn failure(&self, action: &str, error: Error) -> Diagnostic {
        Diagnostic::new(format!("cannot {action} {}", self.shown()), error).discreet(true)
    }

    fn refs(&self) -> Result<&Refs, Diagnostic> {
        let read = || {
            self.read_refs()
                .map_err(|error| self.failure("fetch", error))
        };
        self.refs.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn read_refs(&self) -> Result<Refs> {
        let lock = Lock::acquire(&self.folder)?;
        let mut outage = None;
        match age(&self.stamp()) {
            None if self.is_offline => refuse!("--offline needs a cached copy, and there is none"),
            None => self.fetch(&lock)?,
            Some(age) if self.is_offline => {
                let minutes = age.as_secs() / 60;
                log::warn!("using {} as it was {minutes} minutes ago", self.shown());
            }
            Some(_) => outage = self.fetch(&lock).err(),
        }
        let format = "--format=%(refname) %(objectname) %(*objectname)";
        let listing = lock.run_locally(&["for-each-ref", format])?;
        // No setting can name a ref that is not UTF-8, so it is left out.
        let entry = |line: &[u8]| {
            let mut words = str::from_utf8(line).ok()?.split_whitespace();
            Some((words.next()?.to_owned(), words.last()?.to_owned()))
        };
        Ok(Refs {
            commits: listing
                .split(|byte| *byte == b'\n')
                .filter_map(entry)
                .collect(),
            outage: outage.map(|error| self.failure("fetch", error)),
        })
    }

    /// Written by each fetch that ends well.
    fn stamp(&self) -> PathBuf {
        self.folder.join("fetched")
    }

    fn fetch(&self, lock: &Lock) -> Result<()> {
        lock.clear_git_locks()?;
        if !self.stamp().exists() {
            lock.run_locally(&["init", "--quiet", "--bare", "--template="])?;
            let info = lock.repository.join("info");
            make_private_folder(&info)?;
            fs::write(info.join("attributes"), ATTRIBUTES).doing("write to", info)?;
        }
        let mut git = lock.git();
        self.access.prepare(&mut git);
        git.args([
            "fetch",
            "--progress",
            "--prune",
            "--no-tags",
            "--",
            &self.access.url,
        ]);
        lock.run(git.args(&self.refspecs), true)?;
        fs::write(self.stamp(), "\n").doing("write", self.stamp())?;

        let checkouts = paths_in(&self.folder.join("checkouts"));
        let mut unused = checkouts.filter(|path| age(path) > Some(CHECKOUT_LIFE));
        unused.try_for_each(|path| {
            // Renamed first, so that a removal cut short leaves no half of a checkout.
            let scrap = fresh_scratch(&path)?;
            fs::rename(&path, &scrap)
                .and_then(|()| fs::remove_dir_all(&scrap))
                .doing("remove", &path)
        })
    }

    fn commit_starting_with(&self, digits: &str) -> Option<String> {
        if digits.len() < 4 || !digits.chars().all(|c| c.is_ascii_hexdigit()) {
            return None;
        }
        let lock = Lock::acquire(&self.folder).ok()?;
        let wanted = format!("{digits}^{{commit}}");
        let found = lock.run_locally(&["rev-parse", "--verify", &wanted]).ok()?;
        let found = str::from_utf8(&found).ok()?;
        // git would also take a tag of that name, which `ref_types` may have ruled out.
        found
            .starts_with(&digits.to_ascii_lowercase())
            .then(|| found.trim().into())
    }
}

/// An empty folder on the same file system as a checkout, for use under the lock.
fn fresh_scratch(checkout: &Path) -> Result<PathBuf> {
    make_private_folder(&checkout.with_file_name(""))?;
    let scratch = checkout.with_file_name("../scratch");
    if scratch.exists() {
        fs::remove_dir_all(&scratch).doing("remove", &scratch)?;
    }
    make_private_folder(&scratch)?;
    Ok(scratch)
}

fn extract(lock: &Lock, commit: &str, folder: &Path) -> Result<()> {
    let scratch = fresh_scratch(folder)?;
    let files = scratch.join("files");
    make_private_folder(&files)?;
    let mut git = lock.git();
    git.env("GIT_INDEX_FILE", scratch.join("index"))
        .env("GIT_WORK_TREE", &files);
    lock.run(
        git.current_dir(&files)
            .args(["read-tree", "--reset", "-u", commit]),
        false,
    )?;

    // `mode: keep` must give the mode that git stores, whatever the user's umask.
    for entry in WalkDir::new(&files).into_iter().flatten() {
        let found = fs::symlink_metadata(entry.path()).doing("examine", entry.path())?;
        if found.is_file() {
            let mode = if found.permissions().mode() & 0o100 == 0 {
                0o644
            } else {
                0o755
            };
            let changed = fs::set_permissions(entry.path(), Permissions::from_mode(mode));
            changed.doing("set the mode of", entry.path())?;
        }
    }
    fs::rename(&files, folder).doing("create", folder)
}
