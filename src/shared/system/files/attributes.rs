//! A file's owner, mode and times.

use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::fchownat;
use serde::{Deserialize, Serialize};

use super::Writable;
use crate::system::undo::Touch;
use crate::system::{Act, IoContext, Result};

/// What a file is to have. `None` keeps what it has, or gives a new file the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Attributes {
    pub const PRIVATE_FOLDER: Self = Self::with_mode(0o700);

    pub const fn with_mode(mode: u32) -> Self {
        Self {
            uid: None,
            gid: None,
            mode: Some(mode),
        }
    }

    pub fn of(found: &Metadata) -> Self {
        Self {
            uid: Some(found.uid()),
            gid: Some(found.gid()),
            mode: Some(found.mode() & 0o7777),
        }
    }

    /// Changes what differs. A symlink itself gets the owner, and has no mode.
    pub fn apply(self, machine: &Act, path: &Path) -> Result<()> {
        self.apply_at(&machine.entry(path)?)
    }

    pub fn apply_at(self, place: &Writable) -> Result<()> {
        let path = place.path();
        let found = place.metadata().doing("read", path)?;
        let found = found.ok_or(Errno::ENOENT).doing("read", path)?;
        let now = Self::of(&found);
        let uid = self.uid.filter(|_| self.uid != now.uid);
        let gid = self.gid.filter(|_| self.gid != now.gid);
        let changes_owner = uid.or(gid).is_some();
        if changes_owner {
            place.change_owner(uid, gid)?;
        }
        // A change of owner clears the set-ID bits, so the mode is set again after one.
        let mode = self.mode.or(now.mode).filter(|_| !found.is_symlink());
        match mode.filter(|_| changes_owner || mode != now.mode) {
            Some(mode) => set_mode(place, mode).doing("change the mode of", path),
            None => Ok(()),
        }
    }
}

impl Act {
    /// Creates an empty file if there is none, and sets its times.
    pub fn touch(&self, path: &Path, atime: Option<i64>, mtime: Option<i64>) -> Result<()> {
        let place = self.find(path)?;
        if place.metadata().doing("read", path)?.is_none() {
            place.create(0o666).doing("create", path)?;
        }
        place.set_times(atime, mtime)
    }
}

impl Writable {
    /// Lets the kernel clear the set-ID bits, as `chown` does.
    pub fn change_owner(&self, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        self.before(Touch::Attributes);
        let (uid, gid) = (uid.map(Into::into), gid.map(Into::into));
        let (name, flags) = (self.name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW);
        let change = |folder| Ok(fchownat(folder, name, uid, gid, flags)?);
        let changed = self.holder().and_then(change);
        changed.doing("change the owner of", self.path())
    }

    /// Sets the times of last access and change, in seconds since 1970. `None` is now.
    pub fn set_times(&self, atime: Option<i64>, mtime: Option<i64>) -> Result<()> {
        let [atime, mtime] = [atime, mtime]
            .map(|time| time.map_or(TimeSpec::UTIME_NOW, |time| TimeSpec::new(time as _, 0)));
        let (name, flags) = (self.name.as_os_str(), UtimensatFlags::NoFollowSymlink);
        let set = |folder| Ok(utimensat(folder, name, &atime, &mtime, flags)?);
        let done = self.holder().and_then(set);
        done.doing("set the times of", self.path())
    }
}

fn set_mode(place: &Writable, mode: u32) -> io::Result<()> {
    place.before(Touch::Attributes);
    let bits = Mode::from_bits_truncate(mode as libc::mode_t);
    let flags = FchmodatFlags::NoFollowSymlink;
    match fchmodat(place.holder()?, place.name.as_os_str(), bits, flags) {
        // Older kernels can do that only through /proc.
        Err(Errno::EOPNOTSUPP) => {
            let file = place.open_to_read()?;
            file.set_permissions(Permissions::from_mode(mode))
        }
        done => Ok(done?),
    }
}
