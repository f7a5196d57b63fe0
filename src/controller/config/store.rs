//! Folders and files that salina writes on the controller.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::system::{IoContext, Result};

/// Makes a folder, and any above it, that only this user can enter.
pub fn make_private_folder(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.doing("create", path)
}

/// A file name that stands for `key`, whatever characters or secrets that holds.
pub fn name_for(key: &str) -> String {
    hex::encode(&Sha256::digest(key)[..16])
}

/// How long ago a file was written, if it is there. One dated in the future counts as very old.
pub fn age(path: &Path) -> Option<Duration> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or(Duration::MAX))
}

/// Adds `line` to a file, on a line of its own, unless `check` objects to what the file holds.
pub fn append_line(path: &Path, line: &str, check: fn(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut options = File::options();
    let mut file = options.read(true).append(true).create(true).open(path)?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    check(&old)?;
    let is_unfinished = old.last().is_some_and(|byte| *byte != b'\n');
    let gap = if is_unfinished { "\n" } else { "" };
    file.write_all(format!("{gap}{line}").as_bytes())
}

/// What is in a folder, in no order. One that cannot be read counts as empty.
pub fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
