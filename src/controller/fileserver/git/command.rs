//! Running the user's git on a mirror, under a lock that cannot go stale.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::config::store::make_private_folder;
use crate::refuse;
use crate::system::{Error, IoContext, Result};

/// How long a remote may make no progress.
const PATIENCE: Duration = Duration::from_secs(45);

/// Set when salina runs in a git hook, where they describe another repository.
pub(super) const FOREIGN_VARIABLES: [&str; 7] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
];

/// The user's preferences for their own work must not change what is served, or outlive the run.
pub(super) const SETTINGS: [&str; 7] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.symlinks=true",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "submodule.recurse=false",
];

/// Sole use of a mirror. The kernel ends it when this process and its git have both gone.
pub struct Lock {
    file: File,
    pub repository: PathBuf,
}

impl Lock {
    pub fn acquire(folder: &Path) -> Result<Self> {
        let lock = Self::open(folder)?;
        lock.file.lock().doing("lock", folder)?;
        Ok(lock)
    }

    /// Fails while another run holds it.
    pub fn try_acquire(folder: &Path) -> Result<Self> {
        let lock = Self::open(folder)?;
        match lock.file.try_lock() {
            Err(TryLockError::WouldBlock) => refuse!("another run is using it now"),
            locked => locked.map(|()| lock).doing("lock", folder),
        }
    }

    fn open(folder: &Path) -> Result<Self> {
        make_private_folder(folder)?;
        let path = folder.join("lock");
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        Ok(Self {
            file: file.doing("open", &path)?,
            repository: folder.join("repository"),
        })
    }

    /// Removes the lock files of a git that was killed. None can be live while we hold ours.
    pub fn clear_git_locks(&self) -> Result<Vec<PathBuf>> {
        let paths = WalkDir::new(&self.repository)
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path());
        let stale: Vec<_> = paths
            .filter(|path| path.extension().is_some_and(|end| end == "lock"))
            .collect();
        for path in &stale {
            fs::remove_file(path).doing("remove", path)?;
        }
        Ok(stale)
    }

    pub fn git(&self) -> Command {
        let mut git = Command::new("git");
        for name in FOREIGN_VARIABLES {
            git.env_remove(name);
        }
        git.env("GIT_DIR", &self.repository);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git
    }

    /// What git printed, for a command that reaches no remote.
    pub fn run_locally(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.run(self.git().args(arguments), false)
    }

    /// What git printed. With `is_remote`, it is stopped once it falls silent.
    pub fn run(&self, git: &mut Command, is_remote: bool) -> Result<Vec<u8>> {
        let (status, output, errors) = match self.capture(git, is_remote) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                refuse!("git is not installed")
            }
            captured => captured.doing("run", "git")?,
        };
        if status.success() {
            return Ok(output);
        }
        let errors = String::from_utf8_lossy(&errors);
        // Progress reports overwrite themselves with carriage returns.
        let lines: Vec<_> = errors
            .lines()
            .filter(|line| !line.is_empty() && !line.contains('\r'))
            .collect();
        Err(Error::Command {
            program: "git".into(),
            code: status.code().unwrap_or(-1),
            output: lines.join("\n"),
        })
    }

    fn capture(
        &self,
        git: &mut Command,
        is_remote: bool,
    ) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
        // Files rather than pipes, which an ssh that stays in the background would hold open.
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        git.stdout(output.try_clone()?).stderr(errors.try_clone()?);
        // As its standard input git shares the lock, and keeps it if we are killed first.
        let mut child = git.stdin(self.file.try_clone()?).spawn()?;
        let status = match is_remote {
            true => wait_while_active(&mut child, &errors)?,
            false => child.wait()?,
        };
        Ok((status, read_back(output)?, read_back(errors)?))
    }
}

fn wait_while_active(child: &mut Child, progress: &File) -> io::Result<ExitStatus> {
    let (mut size, mut last_heard) = (0, Instant::now());
    while last_heard.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let new_size = progress.metadata()?.len();
        if new_size != size {
            (size, last_heard) = (new_size, Instant::now());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill()?;
    child.wait()?;
    let cause = format!("the remote was silent for {} seconds", PATIENCE.as_secs());
    Err(io::Error::new(io::ErrorKind::TimedOut, cause))
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
