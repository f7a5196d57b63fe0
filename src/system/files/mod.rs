//! Reading and replacing files.

mod attributes;
mod checksum;
mod encoding;
mod mode;
mod paths;
mod staged;
mod text;
mod tree;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{IoContext, Result};

pub use attributes::{Attributes, set_times};
pub use checksum::{Algorithm, Checksum};
pub use encoding::{Encoding, Unencodable};
pub use mode::Mode;
pub use paths::{FilePath, folder_of, glob, normalize, resolve};
pub use staged::Staged;
pub use text::{TextFile, is_binary, split_lines};
pub use tree::{copy, copy_file, make_folders, names_in, relocate, remove, replace_entry, walk};

/// A file's bytes, or `None` if there is no such file.
pub fn read_optional(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).doing("read", path),
    }
}

/// Gives a file this content, wholly or not at all. A symlink is followed.
pub fn write(path: impl AsRef<Path>, content: &[u8], attributes: Attributes) -> Result<()> {
    let path = resolve(path.as_ref());
    let mut staged = Staged::create(&path, attributes)?;
    staged.write_all(content).doing("write", &path)?;
    staged.commit()
}

/// The same for a system setting: a new file is readable by all, whatever the umask.
pub fn write_public(path: &Path, content: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).doing("create", folder)?;
    }
    let attributes = Attributes {
        mode: (!path.exists()).then_some(0o644),
        ..Attributes::default()
    };
    write(path, content, attributes)
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    let private = fs::Permissions::from_mode(0o700);
    builder.prefix("salina-").permissions(private).tempdir()
}

/// The private folder, not yet made, where this user's backups or records of one kind are kept.
pub fn kept_folder(kind: &str) -> PathBuf {
    // Under sudo, HOME may still be that of the user who logged in.
    let uid = nix::unistd::geteuid().as_raw();
    let is_own = |home: &PathBuf| home.metadata().is_ok_and(|found| found.uid() == uid);
    let home = std::env::home_dir().filter(is_own);
    let cache = home.map_or("/var/cache".into(), |home| home.join(".cache"));
    cache.join("salina").join(kind)
}
