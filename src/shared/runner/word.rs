//! How the runner of a fresh login tells the one that waits for it, under `--verify-login`.
//!
//! The first removes a file and the second renames it, so only one of them can win.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::protocol::Word;

const AWAITED: &str = "await-";
const UNDOING: &str = "undoing-";

pub struct Awaited {
    path: PathBuf,
    given_up: PathBuf,
    /// Locked until the run is settled, one way or the other.
    _file: File,
}

impl Awaited {
    pub fn begin(folder: &Path, name: &str) -> Option<Self> {
        let [path, given_up] = paths(folder, name);
        let _file = File::create(&path)
            .ok()
            .filter(|file| file.try_lock().is_ok())?;
        Some(Self {
            path,
            given_up,
            _file,
        })
    }

    pub fn has_come(&self) -> bool {
        !self.path.exists()
    }

    /// False if the word has come after all.
    pub fn give_up(&self) -> bool {
        fs::rename(&self.path, &self.given_up).is_ok() || !self.has_come()
    }
}

fn paths(folder: &Path, name: &str) -> [PathBuf; 2] {
    [AWAITED, UNDOING].map(|prefix| folder.join(format!("{prefix}{name}")))
}

/// If it is too late, this returns once the undo is over.
pub fn bring(folder: &Path, name: &str) -> Word {
    let [awaited, given_up] = paths(folder, name);
    if fs::remove_file(awaited).is_ok() {
        return Word::InTime;
    }
    let undone = File::open(&given_up).and_then(|file| file.lock());
    let _ = fs::remove_file(given_up);
    undone.map_or(Word::NotAwaited, |()| Word::TooLate)
}

/// Removes what earlier runs have left.
pub fn tidy(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_ours = [AWAITED, UNDOING]
            .iter()
            .any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix));
        if is_ours && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
