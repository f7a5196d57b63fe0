//! Making, walking, copying, moving and removing whole trees.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Attributes, Staged, folder_of, resolve, set_times};
use crate::refuse;
use crate::system::{IoContext, Result};

/// Makes a folder and any missing ones above it, each with these attributes.
pub fn make_folders(path: &Path, attributes: Attributes) -> Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
    let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
    for folder in missing.into_iter().rev() {
        let initial = attributes.mode.map_or(0o777, |_| 0o700);
        match DirBuilder::new().mode(initial).create(folder) {
            Ok(()) => attributes.apply(folder)?,
            Err(_) if folder.is_dir() => {}
            Err(error) => return Err(error).doing("create the directory", folder),
        }
    }
    Ok(())
}

/// What is below a folder, down to `depth` levels, with each folder before its contents.
/// No symlink below the top is followed, and whatever vanishes meanwhile is left out.
pub fn walk(top: &Path, depth: Option<usize>) -> impl Iterator<Item = Result<(PathBuf, Metadata)>> {
    let walk = WalkDir::new(top)
        .min_depth(1)
        .max_depth(depth.unwrap_or(usize::MAX));
    let has_levels = top.is_dir() && depth != Some(0);
    let top = top.to_owned();
    let entries = walk.sort_by_file_name().into_iter();
    let entries = entries.take_while(move |_| has_levels);
    entries.filter_map(move |entry| {
        let path = entry
            .map(|entry| entry.into_path())
            .map_err(io::Error::from);
        match path.and_then(|path| Ok((path.symlink_metadata()?, path))) {
            Ok((found, path)) => Some(Ok((path, found))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => Some(Err(error).doing("read", &top)),
        }
    })
}

/// The names of what is in a folder, sorted. One that cannot be read counts as empty.
pub fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.flat_map(|e| e.file_name().into_string()).collect();
    names.sort();
    names
}

/// Removes a file, a link or a whole tree, and says whether there was one.
///
/// Every recursive delete goes through here, so that none can start at the root.
pub fn remove(path: &Path) -> Result<bool> {
    let path: PathBuf = path.components().collect();
    if !path.is_absolute() || path.file_name().is_none() {
        refuse!("Refusing to remove \"{}\"", path.display());
    }
    match fs::symlink_metadata(&path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(&path),
        Ok(_) => fs::remove_file(&path),
        Err(error) if is_absence(&error) => return Ok(false),
        Err(error) => Err(error),
    }
    .doing("remove", &path)?;
    Ok(true)
}

fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

fn is_in_the_way(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
    matches!(
        error.kind(),
        AlreadyExists | DirectoryNotEmpty | IsADirectory | NotADirectory
    )
}

/// Has `make` create something under a temporary name, which then takes the place of whatever is
/// at `path`. If `make` fails, the old entry stays.
pub fn replace_entry(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let name = format!(".salina-{:016x}", fastrand::u64(..));
    let temporary = folder_of(path).join(name);
    let replaced = make(&temporary).and_then(|()| {
        make_way(&temporary, path)?;
        fs::rename(&temporary, path).doing("replace", path)
    });
    // A rename between two names of one file succeeds, and leaves both.
    let _ = remove(&temporary);
    replaced
}

/// Removes what is at `path` unless a rename of `coming` can replace it in one step.
fn make_way(coming: &Path, path: &Path) -> Result<()> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if is_folder(path) && holds(path, coming) {
        refuse!("{} is inside {}", coming.display(), path.display());
    }
    if is_folder(path) || is_folder(coming) {
        remove(path)?;
    }
    Ok(())
}

/// Whether `path` is `folder` or lies below it.
fn holds(folder: &Path, path: &Path) -> bool {
    let place = resolve(folder_of(path)).join(path.file_name().unwrap_or_default());
    place.starts_with(resolve(folder))
}

/// Copies a file's bytes, wholly or not at all.
pub fn copy_file(from: &Path, to: &Path, attributes: Attributes) -> Result<()> {
    if !fs::metadata(from).doing("read", from)?.is_file() {
        refuse!("{} is not a regular file", from.display());
    }
    let mut source = File::open(from).doing("read", from)?;
    let mut staged = Staged::create(to, attributes)?;
    io::copy(&mut source, &mut staged).doing("write", to)?;
    match to.exists() {
        true => staged.commit(),
        false => staged.commit_unsynced(),
    }
}

/// Copies a file, or a folder's contents with their times and symlinks. `attributes` gives each
/// copy's from its original's.
pub fn copy(from: &Path, to: &Path, attributes: &dyn Fn(Attributes) -> Attributes) -> Result<()> {
    let top = fs::metadata(from).doing("read", from)?;
    if !top.is_dir() {
        return copy_file(from, to, attributes(Attributes::of(&top)));
    }
    if holds(from, to) {
        refuse!("cannot copy {} into itself", from.display());
    }
    make_folders(to, Attributes::PRIVATE_FOLDER)?;
    let mut copies = vec![(to.to_owned(), top)];
    for entry in walk(from, None) {
        let (path, found) = entry?;
        let copy = to.join(path.strip_prefix(from).unwrap_or(&path));
        if found.is_dir() {
            make_folders(&copy, Attributes::PRIVATE_FOLDER)?;
        } else if found.is_symlink() {
            replace_entry(&copy, |new| copy_link(&path, new))?;
        } else {
            copy_file(&path, &copy, Attributes::with_mode(0o600))?;
        }
        copies.push((copy, found));
    }
    // Deepest first, since a folder's own mode may forbid changes in it.
    copies.iter().rev().try_for_each(|(copy, original)| {
        attributes(Attributes::of(original)).apply(copy)?;
        set_times(copy, Some(original.atime()), Some(original.mtime()))
    })
}

fn copy_link(from: &Path, to: &Path) -> Result<()> {
    symlink(from.read_link().doing("read", from)?, to).doing("create", to)
}

/// Moves anything over whatever is at `to`, by copying if that is on another file system.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    let from = &std::path::absolute(from).doing("move", from)?;
    if !from.is_symlink() && holds(from, to) {
        refuse!("cannot move {} into itself", from.display());
    }
    // The kernel reports another file system first, so nothing is removed before a copy exists.
    let mut moved = fs::rename(from, to);
    if moved.as_ref().is_err_and(is_in_the_way) {
        make_way(from, to)?;
        moved = fs::rename(from, to);
    }
    match moved {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            replace_entry(to, |new| match from.is_symlink() {
                true => copy_link(from, new),
                false => copy(from, new, &|original| original),
            })?;
            nix::unistd::sync();
            remove(from).map(drop)
        }
        moved => moved.doing("move", from),
    }
}
