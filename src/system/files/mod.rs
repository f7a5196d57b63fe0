//! Reading and replacing files.

mod checksum;
mod mode;
mod staged;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{IoContext, Result};

pub use checksum::{Algorithm, Checksum};
pub use mode::Mode;
pub use staged::{Attributes, Staged};

/// A file's bytes, or `None` if there is no such file.
pub fn read_optional(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).doing("read", path),
    }
}

/// Gives a file this content, wholly or not at all. A symlink is followed.
pub fn write(path: impl AsRef<Path>, content: &[u8], attributes: Attributes) -> Result<()> {
    let path = fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().into());
    let mut staged = Staged::create(&path, attributes)?;
    staged.write_all(content).doing("write", &path)?;
    staged.commit()
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    let private = fs::Permissions::from_mode(0o700);
    builder.prefix("salina-").permissions(private).tempdir()
}
