//! Making, copying, moving and removing whole trees.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::place::optional;
use super::{Attributes, Place, Writable, folder_of, follow, resolve, walk};
use crate::refuse;
use crate::system::{Act, IoContext, Result};

/// The names of what is in a folder, sorted. One that cannot be read counts as empty.
pub fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.flat_map(|e| e.file_name().into_string()).collect();
    names.sort();
    names
}

impl Act {
    /// Makes a folder and any missing ones above it, each with these attributes.
    pub fn make_folders(&self, path: &Path, attributes: Attributes) -> Result<()> {
        let mut above = path.ancestors();
        match above.find(|above| above.symlink_metadata().is_ok()) {
            // That includes a broken link, whose target may be on a disk that is not mounted.
            Some(found) if !found.is_dir() => {
                Err(Errno::EEXIST).doing("create the directory", found)
            }
            Some(found) if found == path => follow(path).map(drop),
            _ => self.find(path)?.make_folders(attributes),
        }
    }

    /// Removes a file, a link or a whole tree, and says whether there was one.
    ///
    /// Every recursive delete goes through here, so that none can start at the root or reach into a
    /// mounted file system.
    pub fn remove(&self, path: &Path) -> Result<bool> {
        let path: PathBuf = path.components().collect();
        if !path.is_absolute() || path.file_name().is_none() {
            refuse!("Refusing to remove \"{}\"", path.display());
        }
        let place = self.entry(&path)?;
        if place.metadata().doing("remove", &path)?.is_none() {
            return Ok(false);
        }
        place.check_removal()?;
        remove_all(place).map(|()| true)
    }

    /// Has `make` create something under a temporary name, which then takes the place of whatever is
    /// at `path`. If `make` fails, the old entry stays.
    pub fn replace_entry(
        &self,
        path: &Path,
        make: impl FnOnce(&Writable) -> Result<()>,
    ) -> Result<()> {
        let place = self.entry(path)?;
        let temporary = Writable(place.sibling(format!(".salina-{:016x}", fastrand::u64(..))));
        let replaced = make(&temporary).and_then(|()| {
            self.make_way(temporary.path(), place.path())?;
            temporary.rename(&place).doing("replace", path)
        });
        // A rename between two names of one file succeeds, and leaves both.
        let _ = remove_all(temporary);
        replaced
    }

    /// Removes what is at `path` unless a rename of `coming` can replace it in one step.
    fn make_way(&self, coming: &Path, path: &Path) -> Result<()> {
        let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
        if is_folder(path) && holds(path, coming) {
            refuse!("{} is inside {}", coming.display(), path.display());
        }
        if is_folder(path) || is_folder(coming) {
            self.remove(path)?;
        }
        Ok(())
    }

    /// Copies a file's bytes, wholly or not at all.
    fn copy_file(&self, from: &Path, to: &Path, attributes: Attributes) -> Result<()> {
        let mut source = super::open(from)?;
        let mut staged = self.stage(to, attributes)?;
        io::copy(&mut source, &mut staged).doing("write", to)?;
        match to.exists() {
            true => staged.commit(),
            false => staged.commit_unsynced(),
        }
    }

    /// Copies a file with its owner and mode. The copy is on the disk when this returns.
    pub fn back_up(&self, from: &Path, to: &Path) -> Result<()> {
        let mut source = super::open(from)?;
        let original = source.metadata().doing("read", from)?;
        let mut staged = self.stage(to, Attributes::of(&original))?;
        io::copy(&mut source, &mut staged).doing("write", to)?;
        staged.commit()
    }

    /// Copies a file, or a folder's contents with their times and symlinks. `attributes` gives each
    /// copy's from its original's.
    pub fn copy(
        &self,
        from: &Path,
        to: &Path,
        attributes: &dyn Fn(Attributes) -> Attributes,
    ) -> Result<()> {
        let top = Place::find(from)?.metadata().doing("read", from)?;
        let top = top.ok_or(Errno::ENOENT).doing("read", from)?;
        if !top.is_dir() {
            return self.copy_file(from, to, attributes(Attributes::of(&top)));
        }
        if holds(from, to) {
            refuse!("cannot copy {} into itself", from.display());
        }
        self.make_folders(to, Attributes::PRIVATE_FOLDER)?;
        let mut copies = vec![(to.to_owned(), top)];
        for entry in walk(from, None) {
            let (path, found) = entry?;
            let copy = to.join(path.strip_prefix(from).unwrap_or(&path));
            if found.is_dir() {
                self.make_folders(&copy, Attributes::PRIVATE_FOLDER)?;
            } else if found.is_symlink() {
                self.replace_entry(&copy, |new| copy_link(&path, new))?;
            } else {
                self.copy_file(&path, &copy, Attributes::with_mode(0o600))?;
            }
            copies.push((copy, found));
        }
        // Deepest first, since a folder's own mode may forbid changes in it.
        copies.iter().rev().try_for_each(|(copy, original)| {
            let copy = self.entry(copy)?;
            attributes(Attributes::of(original)).apply_at(&copy)?;
            copy.set_times(Some(original.atime()), Some(original.mtime()))
        })
    }

    /// Moves anything over whatever is at `to`, by copying if that is on another file system.
    pub fn relocate(&self, from: &Path, to: &Path) -> Result<()> {
        let from = &std::path::absolute(from).doing("move", from)?;
        if !from.is_symlink() && holds(from, to) {
            refuse!("cannot move {} into itself", from.display());
        }
        super::check_distinct(to, from)?;
        let (old, new) = (self.entry(from)?, self.entry(to)?);
        // The kernel reports another file system first, so nothing is removed before a copy exists.
        let mut moved = old.rename(&new);
        if moved.as_ref().is_err_and(is_in_the_way) {
            self.make_way(from, to)?;
            moved = old.rename(&new);
        }
        match moved {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                old.check_removal()?;
                self.replace_entry(to, |new| match from.is_symlink() {
                    // Another user's link must not become root's by moving.
                    true => {
                        copy_link(from, new)?;
                        let link = old.metadata().doing("read", from)?;
                        let owner = link.as_ref().map(Attributes::of);
                        owner.unwrap_or_default().apply_at(new)
                    }
                    false => self.copy(from, new.path(), &|original| original),
                })?;
                nix::unistd::sync();
                self.remove(from).map(drop)
            }
            moved => moved.doing("move", from),
        }
    }
}

/// A folder is entered only once the kernel has called it not empty. It calls a mount point busy,
/// so one that has appeared since the check is not entered either.
fn remove_all(top: Writable) -> Result<()> {
    let mut ahead = vec![(top, false)];
    while let Some((place, is_emptied)) = ahead.pop() {
        let removed = match place.metadata().doing("remove", place.path())? {
            Some(found) if found.is_dir() => place.remove_folder(),
            _ => place.remove_file(),
        };
        let is_full = |code| matches!(code, libc::ENOTEMPTY | libc::EEXIST);
        match optional(removed) {
            Err(error) if !is_emptied && error.raw_os_error().is_some_and(is_full) => {
                let children = place.children().doing("remove", place.path())?;
                ahead.push((place, true));
                ahead.extend(children.into_iter().map(|child| (Writable(child), false)));
            }
            removed => removed.map(drop).doing("remove", place.path())?,
        }
    }
    Ok(())
}

fn is_in_the_way(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
    matches!(
        error.kind(),
        AlreadyExists | DirectoryNotEmpty | IsADirectory | NotADirectory
    )
}

/// Whether `path` is `folder` or lies below it.
fn holds(folder: &Path, path: &Path) -> bool {
    let place = resolve(folder_of(path)).join(path.file_name().unwrap_or_default());
    place.starts_with(resolve(folder))
}

fn copy_link(from: &Path, to: &Writable) -> Result<()> {
    let target = Place::entry(from)?.read_link().doing("read", from)?;
    to.make_symlink(&target).doing("create", to.path())
}
