//! What an earlier run learned about an archive, so that a converged run need not fetch it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Member;
use crate::system::Act;
use crate::system::files::{self, Attributes};

/// The first byte of the file. A record of another version is passed over and written anew.
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The archive's SHA-256, and any `source_hash` that it was found to have.
    pub checksums: Vec<String>,
    pub members: Vec<Member>,
}

impl Record {
    pub fn load(path: &Path) -> Option<Self> {
        match std::fs::read(path).ok()?.split_first()? {
            (&VERSION, record) => postcard::from_bytes(record).ok(),
            _ => None,
        }
    }

    /// A failure only costs the next run a download, so it gives no more than a warning.
    pub fn save(&self, machine: &Act, path: &Path) -> Option<String> {
        let bytes = postcard::to_extend(self, vec![VERSION]).unwrap_or_default();
        let made = machine.make_folders(files::folder_of(path), Attributes::PRIVATE_FOLDER);
        let saved = made.and_then(|()| machine.write(path, &bytes, Attributes::with_mode(0o600)));
        saved
            .err()
            .map(|error| format!("the archive will be fetched again: {error}"))
    }
}
