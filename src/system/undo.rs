//! What files were like before a run changed them, for `--verify-login`.
//!
//! It is kept in memory, so that no copy of a secret comes to rest on the host.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use super::files::{self, Attributes};
use super::{IoContext, Result};
use crate::refuse;

/// Far more than any file that a login depends on.
const LARGEST_FILE: u64 = 4 << 20;
const MOST_BYTES: u64 = 128 << 20;
const MOST_PATHS_BELOW: usize = 10_000;

#[derive(PartialEq)]
enum Kind {
    Absent,
    File(Vec<u8>),
    Symlink(PathBuf),
    Folder,
    /// Too large, unreadable or no ordinary file. With its size and time, to tell if it changed.
    NotKept(u64, i64, i64),
}

#[derive(PartialEq)]
struct Before {
    kind: Kind,
    attributes: Attributes,
}

#[derive(Default)]
struct Kept {
    paths: IndexMap<PathBuf, Before>,
    own_ways: IndexMap<PathBuf, Box<dyn FnOnce() -> Result<()> + Send>>,
    bytes: u64,
}

fn kept() -> MutexGuard<'static, Option<Kept>> {
    static KEPT: Mutex<Option<Kept>> = Mutex::new(None);
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start_keeping() {
    kept().get_or_insert_default();
}

/// Notes a path that is about to change, and what it links to. Does nothing unless asked to keep.
pub fn remember(path: &Path) {
    let mut kept = kept();
    let Some(kept) = kept.as_mut().filter(|_| path.is_absolute()) else {
        return;
    };
    for path in [path.to_owned()].into_iter().chain(fs::canonicalize(path)) {
        if !kept.paths.contains_key(&path) {
            let before = observe(&path, LARGEST_FILE.min(MOST_BYTES - kept.bytes));
            if let Kind::File(bytes) = &before.kind {
                kept.bytes = MOST_BYTES.min(kept.bytes + bytes.len() as u64);
            }
            kept.paths.insert(path, before);
        }
    }
}

/// For a file that is not safe to reach by its path again: `way_back` restores it, last of all.
pub fn remember_way_back(path: &Path, way_back: impl FnOnce() -> Result<()> + Send + 'static) {
    if let Some(kept) = kept()
        .as_mut()
        .filter(|kept| !kept.paths.contains_key(path))
    {
        kept.own_ways
            .entry(path.into())
            .or_insert(Box::new(way_back));
    }
}

/// The same as [`remember`] for a folder and what is in it.
pub fn remember_all(path: &Path) {
    remember(path);
    if kept().is_some() && path.is_absolute() {
        let below = walkdir::WalkDir::new(path).into_iter().flatten();
        below
            .take(MOST_PATHS_BELOW)
            .for_each(|entry| remember(entry.path()));
    }
}

/// Counts what has appeared in a folder since [`remember_all`] as something to take away again.
pub fn notice_new_in(folder: &Path) {
    let Some(kept) = &mut *kept() else { return };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        kept.paths.entry(entry.path()).or_insert(Before {
            kind: Kind::Absent,
            attributes: Attributes::default(),
        });
    }
}

fn observe(path: &Path, largest: u64) -> Before {
    let status = fs::symlink_metadata(path).ok();
    let kind = status.as_ref().map_or(Kind::Absent, |status| {
        let read = match status.file_type() {
            kind if kind.is_dir() => Some(Kind::Folder),
            kind if kind.is_symlink() => fs::read_link(path).ok().map(Kind::Symlink),
            kind if kind.is_file() && status.len() <= largest => {
                fs::read(path).ok().map(Kind::File)
            }
            _ => None,
        };
        read.unwrap_or(Kind::NotKept(
            status.len(),
            status.mtime(),
            status.mtime_nsec(),
        ))
    });
    let attributes = status.as_ref().map(Attributes::of).unwrap_or_default();
    Before { kind, attributes }
}

/// Puts back each path that is no longer as it was, and says how that went.
pub fn restore() -> Vec<(PathBuf, Result<()>)> {
    let Kept {
        mut paths,
        own_ways,
        ..
    } = kept().take().unwrap_or_default();
    paths.retain(|path, before| match before.kind {
        Kind::NotKept(..) => observe(path, 0) != *before,
        _ => observe(path, LARGEST_FILE) != *before,
    });
    // What is new goes first, deepest first. Then the old comes back, folders before their files.
    paths.sort_by_cached_key(
        |path, before| match path.components().count().cast_signed() {
            depth if before.kind == Kind::Absent => -depth,
            depth => depth,
        },
    );
    let put_back = |(path, before): (PathBuf, Before)| {
        let restored = put_back(&path, &before);
        (path, restored)
    };
    let own_ways = own_ways
        .into_iter()
        .map(|(path, way_back)| (path, way_back()));
    paths.into_iter().map(put_back).chain(own_ways).collect()
}

fn put_back(path: &Path, before: &Before) -> Result<()> {
    let Attributes { uid, gid, mode } = before.attributes;
    let clear = || match fs::symlink_metadata(path) {
        Ok(status) if status.is_dir() => fs::remove_dir(path).doing("remove", path),
        Ok(_) => fs::remove_file(path).doing("remove", path),
        Err(_) => Ok(()),
    };
    match &before.kind {
        Kind::NotKept(..) => refuse!("it was too large to keep, or no ordinary file"),
        Kind::Absent => return clear(),
        Kind::File(bytes) => {
            if path.is_symlink() || path.is_dir() {
                clear()?;
            }
            return files::write(path, bytes, before.attributes);
        }
        Kind::Symlink(target) => {
            clear()?;
            symlink(target, path).doing("link", path)?;
        }
        Kind::Folder => {
            if path.is_symlink() || !path.is_dir() {
                clear()?;
                fs::create_dir(path).doing("create", path)?;
            }
            let permissions = Permissions::from_mode(mode.unwrap_or(0o755));
            fs::set_permissions(path, permissions).doing("change the mode of", path)?;
        }
    }
    lchown(path, uid, gid).doing("change the owner of", path)
}
