//! A file of keys in a folder that a user controls, edited by root.
//!
//! The user can put a symlink anywhere on the way, at any moment. So the path is walked one open
//! folder at a time, and a symlink that the user could have made must lead to the user's own files.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, geteuid, unlinkat};

use crate::refuse;
use crate::system::lines::Lines;
use crate::system::passwd::User;
use crate::system::process::which;
use crate::system::{IoContext, Machine, Result, undo};

const MAX_SYMLINKS: usize = 40;

/// Enough to pass through a folder, which need not be readable.
#[cfg(target_os = "linux")]
const SEARCH: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY);
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlag = OFlag::O_DIRECTORY;

pub struct KeyFile {
    pub lines: Lines,
    path: PathBuf,
    /// `None` for a system-wide file.
    owner: Option<User>,
    place: Place,
    existing: Option<Metadata>,
    old_content: Vec<u8>,
}

/// Where a path leads.
struct Place {
    /// The last folder on the way that exists.
    folder: File,
    /// The folders still to be made below it.
    missing: Vec<OsString>,
    name: OsString,
    /// Whether the way led through a symlink that someone other than root could have made.
    is_redirected: bool,
}

fn open(folder: &File, name: &OsStr, flags: OFlag) -> nix::Result<File> {
    let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    openat(folder, name, flags, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from)
}

impl Place {
    fn find(path: &Path) -> io::Result<Self> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut ahead = reversed(path);
        let mut folder = File::from(openat(
            AT_FDCWD,
            "/",
            SEARCH | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?);
        let (mut symlinks, mut is_redirected) = (0, false);
        while let Some(part) = ahead.pop() {
            if let Ok(target) = readlinkat(&folder, part.as_os_str()) {
                symlinks += 1;
                if symlinks > MAX_SYMLINKS {
                    return Err(Errno::ELOOP.into());
                }
                let holder = folder.metadata()?;
                is_redirected |= holder.uid() != 0 || holder.mode() & 0o022 != 0;
                ahead.extend(reversed(target.as_ref()));
                continue;
            }
            let next = (!ahead.is_empty()).then(|| open(&folder, &part, SEARCH));
            match next {
                Some(Ok(next)) => folder = next,
                None | Some(Err(Errno::ENOENT)) if !ahead.contains(&"..".into()) => {
                    let mut missing: Vec<_> =
                        [part].into_iter().chain(ahead.into_iter().rev()).collect();
                    let name = missing.pop().unwrap_or_default();
                    return Ok(Self {
                        folder,
                        missing,
                        name,
                        is_redirected,
                    });
                }
                Some(Err(error)) => return Err(error.into()),
                None => break,
            }
        }
        Err(Errno::EISDIR.into())
    }

    fn open(&self) -> io::Result<Option<File>> {
        if !self.missing.is_empty() {
            return Ok(None);
        }
        // Without O_NONBLOCK, a named pipe in its place would hang the run.
        match open(&self.folder, &self.name, OFlag::O_NONBLOCK) {
            Err(Errno::ENOENT) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    fn replace(&self, content: &[u8], owner: Option<(u32, u32)>, mode: u32) -> io::Result<()> {
        let Self { folder, name, .. } = self;
        let staged = OsString::from(format!(".salina-{:016x}", fastrand::u64(..)));
        let mut file = open(
            folder,
            &staged,
            OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL,
        )?;
        let mut commit = || {
            file.write_all(content)?;
            give(&file, owner, mode)?;
            file.sync_all()?;
            Ok(renameat(
                folder,
                staged.as_os_str(),
                folder,
                name.as_os_str(),
            )?)
        };
        commit().inspect_err(|_| {
            let _ = self.remove(&staged);
        })
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.folder, name, UnlinkatFlags::NoRemoveDir)?)
    }
}

impl KeyFile {
    pub fn read(path: PathBuf, owner: Option<User>) -> Result<Self> {
        let place = Place::find(&path).doing("read", &path)?;
        let file = place.open().doing("read", &path)?;
        let existing = file
            .as_ref()
            .map(File::metadata)
            .transpose()
            .doing("read", &path)?;
        if place.is_redirected && geteuid().is_root() {
            let folder = place.folder.metadata().doing("read", &path)?;
            let uid = owner.as_ref().map_or(0, |owner| owner.uid);
            if existing
                .iter()
                .chain([&folder])
                .any(|found| found.uid() != uid)
            {
                refuse!(
                    "{} leads through a symlink to a place that its user does not own; if that is \
                     intended, name the real path in `config`",
                    path.display()
                );
            }
        }
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            refuse!("{} is not a regular file", path.display());
        }
        let mut content = Vec::new();
        if let Some(mut file) = file {
            file.read_to_end(&mut content).doing("read", &path)?;
        }
        let lines = Lines::new(&path, &content);
        Ok(Self {
            lines,
            path,
            owner,
            place,
            existing,
            old_content: content,
        })
    }

    pub fn save(mut self, machine: &Machine) -> Result<()> {
        let at_home = self
            .owner
            .as_ref()
            .filter(|user| self.path.starts_with(&user.home));
        if let Some(user) = at_home.filter(|user| !user.home.is_dir()) {
            refuse!(
                "the home directory of {}, {}, does not exist",
                user.name,
                user.home.display()
            );
        }
        let ids = |user: &User| (user.uid, user.gid);
        // A new folder outside the home may come to hold other users' files too.
        let folder_mode = if at_home.is_some() { 0o700 } else { 0o755 };
        let is_new_folder = !self.place.missing.is_empty();
        for name in std::mem::take(&mut self.place.missing) {
            let parent = &self.place.folder;
            mkdirat(parent, name.as_os_str(), Mode::S_IRWXU).doing("write", &self.path)?;
            let folder = open(parent, &name, OFlag::O_DIRECTORY).doing("write", &self.path)?;
            give(&folder, at_home.map(ids), folder_mode).doing("write", &self.path)?;
            self.place.folder = folder;
        }
        let (owner, mode) = match (&self.existing, &self.owner) {
            (Some(old), _) => (Some((old.uid(), old.gid())), old.mode() & 0o777),
            (None, Some(user)) => (Some(ids(user)), 0o600),
            (None, None) => (None, 0o644),
        };
        self.place
            .replace(&self.lines.content(), owner, mode)
            .doing("write", &self.path)?;
        let (path, place) = (self.path.clone(), self.place);
        let old_content = self.existing.map(|_| self.old_content);
        undo::remember_way_back(&self.path, move || {
            match old_content {
                Some(content) => place.replace(&content, owner, mode),
                None => place.remove(&place.name),
            }
            .doing("restore", path)
        });
        // Under SELinux, sshd reads only files with the right label.
        if let Some(restorecon) = which("restorecon") {
            let folder = self.path.parent().filter(|_| is_new_folder);
            machine
                .command(restorecon)
                .args(folder)
                .arg(&self.path)
                .output()?;
        }
        Ok(())
    }
}

fn give(file: &File, owner: Option<(u32, u32)>, mode: u32) -> io::Result<()> {
    if let Some((uid, gid)) = owner.filter(|_| geteuid().is_root()) {
        fchown(file, Some(uid), Some(gid))?;
    }
    file.set_permissions(Permissions::from_mode(mode))
}
