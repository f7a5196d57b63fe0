//! Making, listing, moving and removing what is at a [`Place`].

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, renameat};
use nix::sys::stat::{self, Mode, SFlag};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::place::{REFER, open_folder};
use super::{Attributes, Place};
use crate::refuse;
use crate::system::undo::{self, Touch};
use crate::system::{IoContext, Observe, Result};

/// A path for another program, which leads to one file whatever is renamed meanwhile.
pub struct Pinned {
    _file: File,
    pub path: PathBuf,
}

/// A place that may be changed. Only an [`Act`](crate::system::Act) gives one out.
pub struct Writable(pub(super) Place);

impl Deref for Writable {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.0
    }
}

impl Writable {
    pub(super) fn before(&self, touch: Touch) {
        undo::before(&self.path, touch);
    }

    pub fn open_to_write(&self, flags: OFlag) -> io::Result<File> {
        self.before(Touch::Content);
        self.open(flags)
    }

    /// Fails if the name is taken.
    pub fn create(&self, mode: u32) -> io::Result<File> {
        self.before(Touch::Content);
        self.open_with_mode(OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL, mode)
    }

    pub fn make_symlink(&self, target: &Path) -> io::Result<()> {
        self.before(Touch::Content);
        Ok(symlinkat(target, self.holder()?, self.name.as_os_str())?)
    }

    pub fn make_hard_link(&self, target: &Place) -> io::Result<()> {
        let (old, new) = (target.name.as_os_str(), self.name.as_os_str());
        self.before(Touch::Content);
        let flags = AtFlags::empty();
        Ok(linkat(target.holder()?, old, self.holder()?, new, flags)?)
    }

    /// Makes a pipe or a device that only this user can open.
    pub fn make_node(&self, kind: SFlag, device: libc::dev_t) -> io::Result<()> {
        self.before(Touch::Content);
        let private = Mode::S_IRUSR | Mode::S_IWUSR;
        #[cfg(target_os = "linux")]
        let made = stat::mknodat(self.holder()?, self.name.as_os_str(), kind, private, device);
        #[cfg(not(target_os = "linux"))]
        let made = stat::mknod(&self.path, kind, private, device);
        Ok(made?)
    }

    /// Makes a folder here, and any missing ones above it.
    pub(super) fn make_folders(mut self, attributes: Attributes) -> Result<()> {
        const ACTION: &str = "create the directory";
        let initial = Mode::from_bits_truncate(attributes.mode.map_or(0o777, |_| 0o700));
        let mut names = std::mem::take(&mut self.0.missing);
        names.push(self.name.clone());
        for _ in &names {
            self.0.path.pop();
        }
        for name in names {
            self.0.path.push(&name);
            self.0.name = name;
            self.before(Touch::Content);
            match stat::mkdirat(&self.folder, self.name.as_os_str(), initial) {
                Ok(()) => attributes.apply_at(&self)?,
                Err(Errno::EEXIST) => {}
                Err(error) => return Err(error).doing(ACTION, &self.path),
            }
            let made = open_folder(&self.folder, &self.name, OFlag::O_NOFOLLOW);
            self.0.folder = made.doing(ACTION, &self.path)?;
        }
        Ok(())
    }

    pub fn rename(&self, to: &Self) -> io::Result<()> {
        let (old, new) = (self.name.as_os_str(), to.name.as_os_str());
        let is_folder = self.metadata()?.is_some_and(|found| found.is_dir());
        for place in [self, to] {
            place.before(if is_folder {
                Touch::Tree
            } else {
                Touch::Content
            });
        }
        Ok(renameat(self.holder()?, old, to.holder()?, new)?)
    }

    /// Removes anything but a folder.
    pub fn remove_file(&self) -> io::Result<()> {
        self.before(Touch::Content);
        let flag = UnlinkatFlags::NoRemoveDir;
        Ok(unlinkat(self.holder()?, self.name.as_os_str(), flag)?)
    }

    /// Removes a folder if it is empty.
    pub fn remove_folder(&self) -> io::Result<()> {
        self.before(Touch::Content);
        let flag = UnlinkatFlags::RemoveDir;
        Ok(unlinkat(self.holder()?, self.name.as_os_str(), flag)?)
    }
}

impl Place {
    /// Does not wait for a writer if a named pipe is there.
    pub fn open_to_read(&self) -> io::Result<File> {
        self.open(OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_NOCTTY)
    }

    /// What is in the folder here, sorted by name.
    pub(super) fn children(&self) -> io::Result<Vec<Self>> {
        let folder = Arc::new(self.open(OFlag::O_RDONLY | OFlag::O_DIRECTORY)?);
        let mut children = Vec::new();
        for entry in rustix::fs::Dir::new(folder.try_clone()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                children.push(Self {
                    folder: folder.clone(),
                    missing: Vec::new(),
                    name: name.into(),
                    path: self.path.join(name),
                    link_owner: None,
                });
            }
        }
        children.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(children)
    }

    /// Makes a new or changed name in the folder survive a crash.
    pub(super) fn sync_name(&self) -> io::Result<()> {
        self.sibling(".").open(OFlag::O_RDONLY)?.sync_all()
    }

    /// Without `/proc`, or for a program that runs as another user, the path is an ordinary one.
    pub fn pin(&self, machine: &Observe) -> Result<Pinned> {
        let file = self.open(REFER).doing("open", &self.path)?;
        if file.metadata().doing("open", &self.path)?.is_symlink() {
            refuse!("{} has become a symlink", self.path.display());
        }
        let (process, descriptor) = (std::process::id(), file.as_raw_fd());
        let path = Some(PathBuf::from(format!("/proc/{process}/fd/{descriptor}")));
        let path = path.filter(|path| machine.default_user.borrow().is_none() && path.exists());
        Ok(Pinned {
            _file: file,
            path: path.unwrap_or_else(|| self.path.clone()),
        })
    }
}
