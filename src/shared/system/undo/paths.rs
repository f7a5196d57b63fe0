//! What files, links and folders were like before a run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::protocol::{Fingerprint, Restored};
use crate::refuse;
use crate::system::files::{self, Attributes, Place};
use crate::system::{Act, IoContext, Result};

const LARGEST_FILE: u64 = 16 << 20;
const MOST_BYTES: u64 = 128 << 20;
const MOST_PATHS_BELOW: usize = 100_000;

/// How much of a path is about to change.
#[derive(Clone, Copy, PartialEq)]
pub enum Touch {
    /// Its owner or mode. Its content may be another program's to change, such as a database's.
    Attributes,
    Content,
    /// It, and whatever is or comes to be below it.
    Tree,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Kind {
    Absent,
    File(ByteBuf),
    Symlink(OsString),
    Folder,
    /// Too large, unreadable or no ordinary file. With its size and time, to tell if it changed.
    NotKept(u64, i64, i64),
    /// See [`Touch::Attributes`].
    NotRead,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Condition {
    kind: Kind,
    attributes: Attributes,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    before: Condition,
    /// What the run left.
    after: Fingerprint,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Paths {
    entries: BTreeMap<OsString, Entry>,
    /// Those of [`Touch::Tree`], until the run is sealed.
    trees: Vec<OsString>,
    bytes: u64,
}

/// For a preview.
pub fn obstacle(path: &Path, is_removed: bool) -> Option<String> {
    let size = |found: &fs::Metadata| if found.is_file() { found.len() } else { 0 };
    let mut sizes = vec![size(&path.symlink_metadata().ok()?)];
    if is_removed {
        sizes.extend(
            files::walk(path, None)
                .flatten()
                .map(|(_, found)| size(&found)),
        );
    }
    let is_too_large =
        sizes.iter().any(|size| *size > LARGEST_FILE) || sizes.iter().sum::<u64>() > MOST_BYTES;
    is_too_large.then(|| {
        format!(
            "the content of {}, which is too large to keep",
            path.display()
        )
    })
}

impl Paths {
    pub fn note(&mut self, path: &Path, touch: Touch) {
        let is_temporary = path
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(b".salina-"));
        if !path.is_absolute() || is_temporary {
            return;
        }
        let known = self
            .entries
            .get(path.as_os_str())
            .map(|entry| &entry.before);
        if known.is_none_or(|known| known.kind == Kind::NotRead && touch != Touch::Attributes) {
            let largest =
                (touch != Touch::Attributes).then_some(LARGEST_FILE.min(MOST_BYTES - self.bytes));
            let mut before = observe(path, largest);
            before.attributes = known.map_or(before.attributes, |known| known.attributes);
            // What is not known to have been in a tree when that was noted has come since.
            if known.is_none() && self.trees.iter().any(|tree| path.starts_with(tree)) {
                before = Condition::ABSENT;
            }
            if let Kind::File(bytes) = &before.kind {
                self.bytes = MOST_BYTES.min(self.bytes + bytes.len() as u64);
            }
            self.entries.insert(
                path.into(),
                Entry {
                    before,
                    after: Fingerprint::Unknown,
                },
            );
        }
        if touch == Touch::Tree {
            let below = Vec::from_iter(files::walk(path, None).take(MOST_PATHS_BELOW));
            let is_whole = below.len() < MOST_PATHS_BELOW && below.iter().all(Result::is_ok);
            below
                .iter()
                .flatten()
                .for_each(|(path, _)| self.note(path, Touch::Content));
            self.trees
                .extend((is_whole || !path.is_dir()).then(|| path.into()));
        }
    }

    pub fn seal(&mut self) {
        for tree in self.trees.clone() {
            let below = files::walk(Path::new(&tree), None).flatten();
            below.for_each(|(path, _)| self.note(&path, Touch::Content));
        }
        self.trees.clear();
        self.entries.retain(|path, entry| {
            let now = entry.observe(Path::new(path));
            entry.after = Fingerprint::of(&now);
            now != entry.before
        });
    }

    pub fn absorb(&mut self, later: Self) {
        for (path, mut entry) in later.entries {
            if let Some(known) = self.entries.remove(&path) {
                entry.before = match known.before.kind {
                    Kind::NotRead => Condition {
                        attributes: known.before.attributes,
                        ..entry.before
                    },
                    _ => known.before,
                };
                entry.after = Fingerprint::of(&entry.observe(Path::new(&path)));
            }
            self.entries.insert(path, entry);
        }
    }

    /// What is back as it was needs nothing more, and is dropped.
    pub fn take_changed_since(&mut self) -> Self {
        let mut changed = Self::default();
        for (path, entry) in std::mem::take(&mut self.entries) {
            let now = entry.observe(Path::new(&path));
            let side = if Fingerprint::of(&now) == entry.after {
                &mut *self
            } else {
                &mut changed
            };
            side.entries
                .extend((now != entry.before).then_some((path, entry)));
        }
        changed
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.entries.keys().map(|path| path.display().to_string())
    }

    pub fn restore(&self, machine: &Act) -> Vec<Restored> {
        let mut entries = Vec::from_iter(
            self.entries
                .iter()
                .map(|(path, entry)| (PathBuf::from(path), &entry.before)),
        );
        // What is new goes first, deepest first. Then the old comes back, folders before their files.
        entries.sort_by_cached_key(|(path, before)| {
            match path.components().count().cast_signed() {
                depth if before.kind == Kind::Absent => -depth,
                depth => depth,
            }
        });
        let restore = |(path, before): (PathBuf, _)| {
            Restored::of(path.display(), put_back(machine, &path, before))
        };
        entries.into_iter().map(restore).collect()
    }
}

impl Condition {
    const ABSENT: Self = Self {
        kind: Kind::Absent,
        attributes: Attributes {
            uid: None,
            gid: None,
            mode: None,
        },
    };
}

impl Entry {
    /// As closely as it was looked at before.
    fn observe(&self, path: &Path) -> Condition {
        observe(
            path,
            match self.before.kind {
                Kind::NotRead => None,
                Kind::NotKept(..) => Some(0),
                _ => Some(LARGEST_FILE),
            },
        )
    }
}

/// With no `largest`, a file's content is not looked at.
fn observe(path: &Path, largest: Option<u64>) -> Condition {
    let place = Place::entry(path).ok();
    let status = place.as_ref().and_then(|at| at.metadata().ok().flatten());
    let Some((status, place)) = status.zip(place) else {
        return Condition::ABSENT;
    };
    let read = match (status.file_type(), largest) {
        (_, None) => Some(Kind::NotRead),
        (kind, _) if kind.is_dir() => Some(Kind::Folder),
        (kind, _) if kind.is_symlink() => place
            .read_link()
            .ok()
            .map(|target| Kind::Symlink(target.into())),
        (kind, Some(largest)) if kind.is_file() && status.len() <= largest => {
            files::read_at(&place)
                .ok()
                .map(|bytes| Kind::File(bytes.into()))
        }
        _ => None,
    };
    let kind = read.unwrap_or(Kind::NotKept(
        status.len(),
        status.mtime(),
        status.mtime_nsec(),
    ));
    Condition {
        kind,
        attributes: Attributes::of(&status),
    }
}

fn put_back(machine: &Act, path: &Path, before: &Condition) -> Result<()> {
    let place = machine.entry(path)?;
    let now = place.metadata().doing("read", path)?;
    let clear = || match &now {
        Some(status) if status.is_dir() => place.remove_folder().doing("remove", path),
        Some(_) => place.remove_file().doing("remove", path),
        None => Ok(()),
    };
    match &before.kind {
        Kind::NotKept(..) => refuse!("it was too large to keep, or no ordinary file"),
        Kind::Absent => return clear(),
        Kind::File(bytes) => {
            if !now.as_ref().is_some_and(fs::Metadata::is_file) {
                clear()?;
            }
            return machine.write(path, bytes, before.attributes);
        }
        Kind::Symlink(target) => {
            if now.as_ref().is_some_and(fs::Metadata::is_dir) {
                clear()?;
            }
            // In one step, since a link to the current release must never be missing.
            machine.replace_entry(path, |new| {
                new.make_symlink(Path::new(target)).doing("link", path)
            })?;
        }
        Kind::NotRead => {}
        Kind::Folder if now.as_ref().is_some_and(fs::Metadata::is_dir) => {}
        Kind::Folder => {
            clear()?;
            machine.make_folders(path, Attributes::PRIVATE_FOLDER)?;
        }
    }
    before.attributes.apply_at(&place)
}
