//! Finding where a path leads, without being misled by another user's symlink.
//!
//! A symlink that another user owns, in a folder which that user can write, leads only to what
//! that user owns. The user can put one anywhere on the way at any moment, so a path is walked one
//! open folder at a time and the kernel is never left to follow a link.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::unistd::geteuid;

use crate::refuse;
use crate::system::passwd::{Entry, User};
use crate::system::{IoContext, Result};

/// As many links as Linux follows in one path.
pub(super) const MAX_LINKS: usize = 40;

/// Opens something in order to refer to it, which needs no right to read it.
#[cfg(target_os = "linux")]
pub(super) const REFER: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
pub(super) const REFER: OFlag = OFlag::O_NONBLOCK;

const HERE: &str = ".";

/// A name in an open folder. Nothing that is done with it follows a symlink.
#[derive(Clone)]
pub struct Place {
    /// The last folder on the way that exists.
    pub(super) folder: Arc<File>,
    /// The folders still to be made between that one and the name.
    pub(super) missing: Vec<OsString>,
    pub(super) name: OsString,
    /// Absolute, with the links above it followed.
    pub(super) path: PathBuf,
    /// The other user whose link points here.
    pub(super) link_owner: Option<u32>,
}

struct Link {
    owner: u32,
    target: PathBuf,
}

/// Another user's link, while its target is being walked.
struct Detour {
    link: PathBuf,
    owner: u32,
    /// How many parts of the path are left once the target is reached.
    parts_left: usize,
}

/// Where a path leads, whose end need not exist.
pub fn follow(path: &Path) -> Result<PathBuf> {
    Place::find(path).map(|place| place.path)
}

/// The same for a program that runs as `user`, whom that user's own links cannot mislead.
pub fn follow_as(path: &Path, user: Option<&str>) -> Result<PathBuf> {
    let user = user.filter(|user| !user.is_empty()).and_then(User::id_of);
    Place::locate(path, true, user).map(|place| place.path)
}

impl Place {
    /// What a path leads to.
    pub fn find(path: &Path) -> Result<Self> {
        Self::locate(path, true, None)
    }

    /// What is at a path itself, even if that is a link.
    pub fn entry(path: &Path) -> Result<Self> {
        Self::locate(path, false, None)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn locate(path: &Path, follows_last: bool, trusted: Option<u32>) -> Result<Self> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let absolute = std::path::absolute(path).doing("reach", path)?;
        let (mut place, rest) = match Self::above_without_links(&absolute) {
            Some(start) => start,
            None => (
                Self::root().doing("reach", path)?,
                absolute.strip_prefix("/").unwrap_or(&absolute),
            ),
        };
        let mut ahead = reversed(rest);
        let (mut detours, mut links) = (Vec::new(), 0);
        while let Some(part) = ahead.pop() {
            place.step(part).doing("reach", path)?;
            let link = match ahead.is_empty() {
                true if follows_last => place.link(),
                true => Ok(None),
                false => place.enter(detours.is_empty()),
            };
            let Some(link) = link.doing("reach", path)? else {
                let is_over = |detour: &mut Detour| detour.parts_left == ahead.len();
                while let Some(detour) = detours.pop_if(is_over) {
                    place.check_end_of(&detour)?;
                    place.link_owner = ahead.is_empty().then_some(detour.owner);
                }
                continue;
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::ELOOP).doing("reach", path);
            }
            let holder = place.folder.metadata().doing("reach", path)?;
            if Some(link.owner) != trusted && link.is_foreign(&holder) {
                detours.push(Detour {
                    link: place.path.clone(),
                    owner: link.owner,
                    parts_left: ahead.len(),
                });
            }
            place.path.pop();
            place.name = HERE.into();
            ahead.extend(reversed(&link.target));
        }
        if place.name == HERE {
            place.name = place.missing.pop().unwrap_or(HERE.into());
        }
        Ok(place)
    }

    fn inside(folder: File, path: PathBuf) -> Self {
        Self {
            folder: Arc::new(folder),
            missing: Vec::new(),
            name: HERE.into(),
            path,
            link_owner: None,
        }
    }

    fn root() -> io::Result<Self> {
        let flags = REFER | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let folder = openat(AT_FDCWD, "/", flags, Mode::empty())?;
        Ok(Self::inside(folder.into(), "/".into()))
    }

    /// A path's folder and its last part. Most paths have no link above them, and Linux can then
    /// open the folder in one call that refuses any link.
    #[cfg(target_os = "linux")]
    fn above_without_links(path: &Path) -> Option<(Self, &Path)> {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let name = Path::new(path.file_name()?);
        let above = path
            .parent()
            .filter(|above| above.iter().all(|part| part != ".."))?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = openat2(CWD, above, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()?;
        Some((Self::inside(folder.into(), above.iter().collect()), name))
    }

    #[cfg(not(target_os = "linux"))]
    fn above_without_links(_: &Path) -> Option<(Self, &Path)> {
        None
    }

    /// Goes from a folder that has been entered to one part of a path.
    fn step(&mut self, part: OsString) -> io::Result<()> {
        if part == "/" {
            *self = Self::root()?;
        } else if part == ".." {
            if self.missing.pop().is_none() {
                self.folder = open_folder(&self.folder, &part, OFlag::O_NOFOLLOW)?;
            }
            self.path.pop();
        } else if part != HERE {
            self.path.push(&part);
            self.name = part;
        }
        Ok(())
    }

    /// Takes the name for the next folder on the way, unless it is a link.
    fn enter(&mut self, is_direct: bool) -> io::Result<Option<Link>> {
        if self.name == HERE {
            return Ok(None);
        }
        // Only the kernel knows where a link such as /proc/1/root leads.
        let is_kernel_link = is_direct && self.path.starts_with("/proc");
        let flags = match is_kernel_link {
            true => OFlag::empty(),
            false => OFlag::O_NOFOLLOW,
        };
        let opened = match self.missing.is_empty() {
            true => open_folder(&self.folder, &self.name, flags),
            false => Err(Errno::ENOENT),
        };
        match opened {
            Ok(folder) => self.folder = folder,
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => match self.link()? {
                None => self.missing.push(self.name.clone()),
                link => return Ok(link),
            },
            Err(error) => return Err(error.into()),
        }
        self.name = HERE.into();
        Ok(None)
    }

    /// The owner and the target come from one descriptor, so that both are of the same link.
    #[cfg(target_os = "linux")]
    fn link(&self) -> io::Result<Option<Link>> {
        let Some(entry) = optional(self.open(REFER))? else {
            return Ok(None);
        };
        let found = entry.metadata()?;
        if !found.is_symlink() {
            return Ok(None);
        }
        let (owner, target) = (found.uid(), readlinkat(&entry, "")?.into());
        Ok(Some(Link { owner, target }))
    }

    #[cfg(not(target_os = "linux"))]
    fn link(&self) -> io::Result<Option<Link>> {
        let Some(found) = self.metadata()?.filter(Metadata::is_symlink) else {
            return Ok(None);
        };
        let target = readlinkat(&self.folder, self.name.as_os_str())?.into();
        let owner = found.uid();
        Ok(Some(Link { owner, target }))
    }

    pub fn read_link(&self) -> io::Result<PathBuf> {
        Ok(readlinkat(self.holder()?, self.name.as_os_str())?.into())
    }

    /// What does not exist yet belongs to the owner of the folder that it would be made in.
    fn check_end_of(&self, detour: &Detour) -> Result<()> {
        let found = self.metadata().doing("reach", &self.path)?;
        let found = found.map_or_else(|| self.folder.metadata(), Ok);
        if found.doing("reach", &self.path)?.uid() != detour.owner {
            let (link, end) = (detour.link.display(), self.path.display());
            let user = User::name_of(detour.owner);
            refuse!(
                "Refusing to follow the symlink {link}: it belongs to {user}, who does not own \
                 {end}. If the link is intended, name the real path, or give the link to root \
                 (`chown -h root`)"
            );
        }
        Ok(())
    }

    /// The folder that has the name in it.
    pub(super) fn holder(&self) -> io::Result<&File> {
        match self.missing.is_empty() {
            true => Ok(&self.folder),
            false => Err(Errno::ENOENT.into()),
        }
    }

    pub(super) fn open_with_mode(&self, flags: OFlag, mode: u32) -> io::Result<File> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let mode = Mode::from_bits_truncate(mode as libc::mode_t);
        Ok(openat(self.holder()?, self.name.as_os_str(), flags, mode)?.into())
    }

    pub(super) fn open(&self, flags: OFlag) -> io::Result<File> {
        self.open_with_mode(flags, 0o666)
    }

    /// `None` if nothing is there.
    pub fn metadata(&self) -> io::Result<Option<Metadata>> {
        optional(match cfg!(target_os = "linux") {
            true => self.open(REFER).and_then(|entry| entry.metadata()),
            false => self.holder().and_then(|_| self.path.symlink_metadata()),
        })
    }

    /// Another name in the same folder.
    pub fn sibling(&self, name: impl Into<OsString>) -> Self {
        let name = name.into();
        Self {
            path: self.path.with_file_name(&name),
            name,
            ..self.clone()
        }
    }
}

impl Link {
    /// An ACL that lets anyone write shows in the group's bits too.
    fn is_foreign(&self, holder: &Metadata) -> bool {
        let is_writable = holder.uid() == self.owner || holder.mode() & 0o022 != 0;
        is_writable && self.owner != 0 && self.owner != geteuid().as_raw()
    }
}

pub(super) fn open_folder(above: &File, name: &OsStr, flags: OFlag) -> nix::Result<Arc<File>> {
    let flags = flags | REFER | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    openat(above, name, flags, Mode::empty()).map(|folder| Arc::new(folder.into()))
}

/// `None` where there is no such file.
pub(super) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
