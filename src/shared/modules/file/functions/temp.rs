//! `temp.file` and `temp.dir`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::arguments;
use crate::system::files::{self, FilePath};
use crate::system::{Act, IoContext, Result};
use crate::value::Value;

arguments! {
    /// Makes an empty file or directory that no other user can open, and returns its path. It
    /// stays until it is removed.
    ///
    /// ```sh
    /// salina '*' temp.file suffix=.sql
    /// ```
    pub struct Temporary {
        /// The end of its name.
        suffix: String = "",
        /// The start of its name.
        prefix: String = "tmp",
        /// The directory to make it in. By default, that for temporary files.
        parent: Option<FilePath>,
    }
}

impl Temporary {
    fn builder(&self) -> Result<(tempfile::Builder<'_, '_>, PathBuf)> {
        let parent = self
            .parent
            .clone()
            .map_or_else(std::env::temp_dir, |path| path.0);
        let mut builder = tempfile::Builder::new();
        builder.prefix(&self.prefix).suffix(&self.suffix);
        builder.rand_bytes(8).disable_cleanup(true);
        Ok((builder, files::follow(&parent)?))
    }
}

pub fn file(_: &Act, wanted: Temporary) -> Result<Value> {
    let (builder, parent) = wanted.builder()?;
    let made = builder.tempfile_in(&parent).doing("write in", &parent)?;
    Ok(made.path().into())
}

pub fn folder(_: &Act, wanted: Temporary) -> Result<Value> {
    let (mut builder, parent) = wanted.builder()?;
    builder.permissions(Permissions::from_mode(0o700));
    let made = builder.tempdir_in(&parent).doing("write in", &parent)?;
    Ok(made.path().into())
}
