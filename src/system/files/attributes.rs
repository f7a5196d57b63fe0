//! A file's owner, mode and times.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::system::{IoContext, Result};

/// What a file is to have. `None` keeps what it has, or gives a new file the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
    pub fn apply(self, path: &Path) -> Result<()> {
        let found = fs::symlink_metadata(path).doing("read", path)?;
        let now = Self::of(&found);
        let uid = self.uid.filter(|_| self.uid != now.uid);
        let gid = self.gid.filter(|_| self.gid != now.gid);
        let changes_owner = uid.or(gid).is_some();
        if changes_owner {
            lchown(path, uid, gid).doing("change the owner of", path)?;
        }
        // A change of owner clears the set-ID bits, so the mode is set again after one.
        let mode = self.mode.or(now.mode).filter(|_| !found.is_symlink());
        match mode.filter(|_| changes_owner || mode != now.mode) {
            Some(mode) => set_mode(path, mode).doing("change the mode of", path),
            None => Ok(()),
        }
    }
}

/// Does not follow a symlink that another user has put in the file's place since it was read.
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
    let bits = Mode::from_bits_truncate(mode as libc::mode_t);
    match fchmodat(AT_FDCWD, path, bits, FchmodatFlags::NoFollowSymlink) {
        // Older kernels can do that only through /proc.
        Err(_) if !path.is_symlink() => fs::set_permissions(path, Permissions::from_mode(mode)),
        done => Ok(done?),
    }
}

/// Sets the times of last access and change, in seconds since 1970. `None` is now.
pub fn set_times(path: &Path, atime: Option<i64>, mtime: Option<i64>) -> Result<()> {
    let [atime, mtime] = [atime, mtime]
        .map(|time| time.map_or(TimeSpec::UTIME_NOW, |time| TimeSpec::new(time as _, 0)));
    let flags = UtimensatFlags::NoFollowSymlink;
    utimensat(AT_FDCWD, path, &atime, &mtime, flags).doing("set the times of", path)
}
