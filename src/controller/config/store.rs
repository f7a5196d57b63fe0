//! Folders for salina's own data on the controller.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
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
