//! `--keep-undo`: a file `undo-v1/JID` beside the journal for each job, which only its user can read.
//!
//! It holds an [`Undo`] in postcard, so any change to that type needs a new version.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Undo;
use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::{Act, IoContext, Result};

const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);
const MOST_BYTES: u64 = 512 << 20;

#[derive(Clone)]
pub struct Shelf(PathBuf);

impl Shelf {
    pub fn beside(journal_folder: &Path) -> Self {
        Self(journal_folder.join("undo-v1"))
    }

    fn path(&self, jid: &str) -> PathBuf {
        self.0
            .join(utf8_percent_encode(jid, NON_ALPHANUMERIC).to_string())
    }

    pub fn load(&self, jid: &str) -> Result<Option<Undo>> {
        let path = self.path(jid);
        match files::read_optional(&path)?
            .map(|bytes| postcard::from_bytes(&bytes))
            .transpose()
        {
            Ok(undo) => Ok(undo),
            Err(error) => refuse!("{} is damaged: {error}", path.display()),
        }
    }

    pub fn store(&self, machine: &Act, jid: &str, undo: &Undo) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .doing("create", &self.0)?;
        let bytes = postcard::to_stdvec(undo)
            .map_err(std::io::Error::other)
            .doing("write", &self.0)?;
        machine.write(self.path(jid), &bytes, Attributes::with_mode(0o600))?;
        self.tidy();
        Ok(())
    }

    /// Removes what is too old, and then the oldest of what is too much.
    pub fn tidy(&self) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let described = entries.filter_map(|entry| {
            let status = entry.metadata().ok()?;
            Some((
                status.modified().ok()?.elapsed().unwrap_or_default(),
                status.len(),
                entry.path(),
            ))
        });
        let mut newest_first = Vec::from_iter(described);
        newest_first.sort();
        let mut total = 0;
        for (age, size, path) in newest_first {
            total += size;
            if age > KEPT_FOR || total > MOST_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}
