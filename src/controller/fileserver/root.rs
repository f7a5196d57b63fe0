//! One folder that is served: a configured root, or a checkout from git.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SourceFile;
use crate::config;
use crate::protocol::{TreeEntry, TreeKind};
use crate::system::files::{path_of, text_of};

#[derive(Clone, Debug)]
pub struct Root {
    pub folder: PathBuf,
    /// Where the folder appears below `salt://`. Normalised, and mostly empty.
    pub mountpoint: String,
    /// What errors put in front of a path below the folder.
    pub shown: String,
    /// The folder that symlinks may not lead out of, if there is one.
    pub boundary: Option<PathBuf>,
}

impl Root {
    /// A folder on the controller. Its symlinks are the operator's own, so they may be trusted.
    pub fn local(folder: PathBuf, trust_symlinks: bool) -> Self {
        Self {
            mountpoint: String::new(),
            shown: config::shown(&folder),
            boundary: (!trust_symlinks).then(|| folder.clone()),
            folder,
        }
    }

    /// `path` is normalised.
    pub fn find(&self, path: &str) -> Option<Arc<SourceFile>> {
        let below = strip_folder(path, &self.mountpoint)?;
        let location = self.folder.join(path_of(below));
        let is_here = match fs::metadata(&location) {
            Ok(found) => found.is_file() && self.may_serve(&location),
            // The file may exist, so reading it must fail: a later root's copy must not be served.
            Err(error) => !is_absence(&error),
        };
        is_here.then(|| SourceFile::new(path, join(&self.shown, below), Ok(location)))
    }

    /// All that is in `folder` at any depth, with paths from `salt://`. Nothing if it is not here.
    pub fn walk(&self, folder: &str) -> Option<Vec<TreeEntry>> {
        let mut entries = Vec::new();
        let mut start = folder.to_owned();
        if let Some(between) = strip_folder(&self.mountpoint, folder) {
            for name in between.split('/').filter(|name| !name.is_empty()) {
                start = join(&start, name);
                let (path, kind, link) = (start.clone(), TreeKind::Folder, None);
                entries.push(TreeEntry { path, kind, link });
            }
        }
        let location = self
            .folder
            .join(path_of(strip_folder(&start, &self.mountpoint)?));
        let is_folder = fs::metadata(&location)
            .map_or_else(|error| !is_absence(&error), |found| found.is_dir());
        if !is_folder || !self.may_serve(&location) {
            return None;
        }
        self.descend(&location, &start, &mut Vec::new(), &mut entries);
        Some(entries)
    }

    fn descend(&self, at: &Path, path: &str, above: &mut Vec<PathBuf>, out: &mut Vec<TreeEntry>) {
        let list = |real| Ok((real, fs::read_dir(at)?.collect::<io::Result<Vec<_>>>()?));
        let listed = fs::canonicalize(at).and_then(list);
        let (real, children) = match listed {
            Ok((real, _)) if above.contains(&real) => return,
            Ok(listed) => listed,
            Err(error) => {
                log::warn!("cannot list {}: {error}", config::shown(at));
                let (path, kind, link) = (path.into(), TreeKind::Unreadable, None);
                return out.push(TreeEntry { path, kind, link });
            }
        };
        above.push(real);
        for child in children {
            let location = child.path();
            let name = text_of(child.file_name().as_encoded_bytes());
            let Some((kind, link)) = self.describe(&child) else {
                continue;
            };
            let path = join(path, &name);
            if kind == TreeKind::Folder {
                self.descend(&location, &path, above, out);
            }
            out.push(TreeEntry { path, kind, link });
        }
        above.pop();
    }

    /// Nothing for a socket, a pipe or a device.
    fn describe(&self, entry: &fs::DirEntry) -> Option<(TreeKind, Option<String>)> {
        let kind_of = |found: fs::FileType| {
            let folder = found.is_dir().then_some(TreeKind::Folder);
            folder.or(found.is_file().then_some(TreeKind::File))
        };
        let file_type = entry.file_type().ok()?;
        if !file_type.is_symlink() {
            return Some((kind_of(file_type)?, None));
        }
        let location = entry.path();
        let link = text_of(
            fs::read_link(&location)
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        );
        match fs::metadata(&location) {
            // A link that leads out of the root would mean nothing on a host, so it counts as
            // what it points to.
            Ok(found) if self.may_serve(&location) => {
                let link = is_within(&location, &self.folder).then_some(link);
                Some((kind_of(found.file_type())?, link))
            }
            _ => Some((TreeKind::Dangling, Some(link))),
        }
    }

    fn may_serve(&self, location: &Path) -> bool {
        self.boundary
            .as_ref()
            .is_none_or(|boundary| is_within(location, boundary))
    }
}

fn is_absence(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(
        error.kind(),
        InvalidFilename | InvalidInput | NotADirectory | NotFound
    )
}

fn is_within(location: &Path, folder: &Path) -> bool {
    let real = location.canonicalize().ok().zip(folder.canonicalize().ok());
    real.is_some_and(|(location, folder)| location.starts_with(folder))
}

fn join(folder: &str, name: &str) -> String {
    match folder {
        "" => name.into(),
        _ => format!("{folder}/{name}"),
    }
}

/// What follows `folder` in `path`, if that is the folder itself or inside it.
pub fn strip_folder<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() {
        return Some(rest);
    }
    rest.strip_prefix('/')
}

/// A path without `.`, `..` and stray slashes. Nothing if it climbs out of its root.
pub fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_link_is_not_served_with_another_target_than_it_has() {
        let folder = tempfile::tempdir().unwrap();
        let target = OsStr::from_bytes(b"caf\xe9");
        std::os::unix::fs::symlink(target, folder.path().join("link")).unwrap();
        let entries = Root::local(folder.path().into(), true).walk("").unwrap();
        assert_eq!(entries[0].link.as_deref().map(path_of), Some(target.into()));
    }
}
