//! Reading and replacing files. Whatever here opens or changes one goes through a [`Place`].

mod attributes;
mod checksum;
mod encoding;
mod entry;
mod labels;
mod mode;
mod mounts;
mod paths;
mod place;
mod staged;
mod text;
mod tree;
mod walk;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Act, IoContext, Result};
use crate::refuse;

pub use attributes::Attributes;
pub use checksum::{Algorithm, Checksum};
pub use encoding::{Encoding, Unencodable, bytes_of, has_stray_bytes, legible, path_of, text_of};
pub use entry::Writable;
pub use mode::Mode;
pub use mounts::{Mounts, check_removal, unescape};
pub use paths::{FilePath, check_distinct, folder_of, glob, normalize, resolve};
pub use place::{Place, follow, follow_as};
pub use text::{TextFile, is_binary, split_lines};
pub use tree::names_in;
pub use walk::walk;

/// Opens a regular file to read it.
pub fn open(path: &Path) -> Result<File> {
    let place = Place::find(path)?;
    // Opening a device may already do something.
    let found = place.metadata().doing("read", path)?;
    if found.is_some_and(|found| !found.is_file()) {
        refuse!("{} is not a regular file", path.display());
    }
    place.open_to_read().doing("read", path)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_at(&Place::find(path)?).doing("read", path)
}

/// A file's bytes, or `None` if there is no such file.
pub fn read_optional(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    place::optional(read_at(&Place::find(path.as_ref())?)).doing("read", path)
}

pub fn read_at(place: &Place) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    place.open_to_read()?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Act {
    /// What is at a path itself, to be changed.
    pub fn entry(&self, path: &Path) -> Result<Writable> {
        Place::entry(path).map(Writable)
    }

    /// What a path leads to, to be changed.
    pub fn find(&self, path: &Path) -> Result<Writable> {
        Place::find(path).map(Writable)
    }

    /// Gives a file this content, wholly or not at all. A symlink is followed.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        content: &[u8],
        attributes: Attributes,
    ) -> Result<()> {
        let path = follow(path.as_ref())?;
        let is_new = !path.exists();
        let mut staged = self.stage(&path, attributes)?;
        staged.write_all(content).doing("write", &path)?;
        staged.commit()?;
        self.label_new(is_new.then_some(path))
    }

    /// The same for a system setting: a new file is readable by all, whatever the umask.
    pub fn write_public(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.make_folders(folder_of(path), Attributes::default())?;
        let attributes = Attributes {
            mode: (!path.exists()).then_some(0o644),
            ..Attributes::default()
        };
        self.write(path, content, attributes)
    }
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> io::Result<tempfile::TempDir> {
    private_folder_in(&std::env::temp_dir())
}

pub fn private_folder_in(above: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    let private = fs::Permissions::from_mode(0o700);
    let builder = builder.prefix("salina-").permissions(private);
    builder.tempdir_in(above)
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
