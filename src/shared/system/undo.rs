//! What files were like before a run changed them, for `--verify-login`.
//!
//! It is kept in memory, so that no copy of a secret comes to rest on the host.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::files::{self, Attributes, Place};
use super::{Act, IoContext, Result};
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
pub struct Undo {
    paths: IndexMap<PathBuf, Before>,
    bytes: u64,
    reversals: IndexMap<String, Vec<Reversal>>,
}

/// A program that puts back something which is no file, such as the kernel's firewall rules.
pub struct Reversal {
    pub words: Vec<String>,
    pub input: Vec<u8>,
}

impl Undo {
    /// Notes how to put back `what`, which is about to change. The first note of a run counts, and
    /// its programs run once the files are back.
    pub fn remember_reversal(&mut self, what: &str, reversals: Vec<Reversal>) {
        self.reversals.entry(what.into()).or_insert(reversals);
    }

    /// Notes a path that is about to change, and what it links to.
    pub fn remember(&mut self, path: &Path) {
        let paths = [path.to_owned()].into_iter().chain(files::follow(path));
        for path in paths.filter(|_| path.is_absolute()) {
            if !self.paths.contains_key(&path) {
                let before = observe(&path, LARGEST_FILE.min(MOST_BYTES - self.bytes));
                if let Kind::File(bytes) = &before.kind {
                    self.bytes = MOST_BYTES.min(self.bytes + bytes.len() as u64);
                }
                self.paths.insert(path, before);
            }
        }
    }

    /// The same for a folder and what is in it.
    pub fn remember_all(&mut self, path: &Path) {
        self.remember(path);
        let below = files::walk(path, None).flatten().take(MOST_PATHS_BELOW);
        below.for_each(|(path, _)| self.remember(&path));
    }

    /// Counts what has appeared in a remembered folder as something to take away again.
    pub fn notice_new_in(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            self.paths.entry(entry.path()).or_insert(Before {
                kind: Kind::Absent,
                attributes: Attributes::default(),
            });
        }
    }
}

fn observe(path: &Path, largest: u64) -> Before {
    let place = Place::entry(path).ok();
    let status = place.as_ref().and_then(|at| at.metadata().ok().flatten());
    let found = status.as_ref().zip(place.as_ref());
    let kind = found.map_or(Kind::Absent, |(status, place)| {
        let read = match status.file_type() {
            kind if kind.is_dir() => Some(Kind::Folder),
            kind if kind.is_symlink() => place.read_link().ok().map(Kind::Symlink),
            kind if kind.is_file() && status.len() <= largest => {
                files::read_at(place).ok().map(Kind::File)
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
pub fn restore(machine: &Act) -> Vec<(PathBuf, Result<()>)> {
    let Undo {
        mut paths,
        reversals,
        ..
    } = machine.kept().take().unwrap_or_default();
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
        let restored = put_back(machine, &path, &before);
        (path, restored)
    };
    let run = |Reversal { words, input }| match words.split_first() {
        Some((program, arguments)) => machine
            .command(program)
            .args(arguments)
            .stdin(input)
            .run(machine)
            .map(drop),
        None => Ok(()),
    };
    let reverse =
        |(what, all): (String, Vec<Reversal>)| (what.into(), all.into_iter().try_for_each(run));
    let mut restored = Vec::from_iter(paths.into_iter().map(put_back));
    restored.extend(reversals.into_iter().rev().map(reverse));
    restored
}

fn put_back(machine: &Act, path: &Path, before: &Before) -> Result<()> {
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
            clear()?;
            place.make_symlink(target).doing("link", path)?;
        }
        Kind::Folder if now.as_ref().is_some_and(fs::Metadata::is_dir) => {}
        Kind::Folder => {
            clear()?;
            machine.make_folders(path, Attributes::default())?;
        }
    }
    before.attributes.apply_at(&place)
}
