//! Where other file systems begin, so that work on a whole tree stops there.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Place, folder_of, follow, walk};
use crate::refuse;
use crate::system::Result;

/// The mount points below one folder, spelt as a walk of it spells them.
pub struct Mounts(Vec<PathBuf>);

impl Mounts {
    /// The folder itself may be a mount point: whoever names it means it.
    pub fn below(top: &Path) -> Result<Self> {
        let real = follow(top)?;
        let points = mount_points(&real);
        let points = points.iter().filter(|point| **point != real);
        let below = points.flat_map(|point| point.strip_prefix(&real));
        Ok(Self(below.map(|below| top.join(below)).collect()))
    }

    pub fn points(&self) -> &[PathBuf] {
        &self.0
    }

    /// The mount point that a path is at or below.
    pub fn holding(&self, path: &Path) -> Option<&Path> {
        let point = self.0.iter().find(|point| path.starts_with(point));
        point.map(PathBuf::as_path)
    }

    /// Fails for a path that is at or below a mount point.
    pub fn keep_out(&self, path: &Path, action: &str, hint: &str) -> Result<()> {
        if let Some(point) = self.holding(path) {
            let (path, point) = (path.display(), point.display());
            refuse!("Refusing to {action} {path}: {point} is a mount point. {hint}");
        }
        Ok(())
    }
}

/// Fails if removing what is at a path would reach into a mounted file system.
pub fn check_removal(path: &Path) -> Result<()> {
    Place::entry(path)?.check_removal()
}

impl Place {
    pub(super) fn check_removal(&self) -> Result<()> {
        let is_folder = matches!(self.metadata(), Ok(Some(found)) if found.is_dir());
        if is_folder && let Some(point) = mount_points(&self.path).first() {
            let (path, point) = (self.path.display(), point.display());
            refuse!(
                "Refusing to remove {path}: {point} is a mount point. Unmount it first, as with \
                 `mount.unmounted`"
            );
        }
        Ok(())
    }
}

/// Those at and below a real path, sorted. Only the kernel's list shows a bind mount of the same
/// device, so devices are compared only where there is no such list.
fn mount_points(top: &Path) -> Vec<PathBuf> {
    let mut points: Vec<_> = match std::fs::read("/proc/self/mountinfo") {
        Ok(listing) => listing
            .split(|&byte| byte == b'\n')
            .filter_map(|line| line.split(|&byte| byte == b' ').nth(4))
            .map(unescape)
            .filter(|point| point.starts_with(top))
            .collect(),
        Err(_) => {
            let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
            let folders = walk(top, None).flatten().filter(|(_, at)| at.is_dir());
            let folders = folders.map(|(path, _)| path).chain([top.to_owned()]);
            let is_point = |path: &PathBuf| device(path) != device(folder_of(path));
            folders.filter(is_point).collect()
        }
    };
    points.sort();
    points
}

/// A path in which an awkward byte is a backslash and three octal digits.
pub fn unescape(mut text: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let digits = rest.get(..3).filter(|_| first == b'\\');
        let digits = digits.and_then(|digits| str::from_utf8(digits).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(escaped.unwrap_or(first));
        text = &rest[escaped.map_or(0, |_| 3)..];
    }
    OsString::from_vec(bytes).into()
}
