//! What a host remembers between runs: owed reactions, and results that reached no controller.
//!
//! The folder `journal-v1` holds:
//!
//! - an empty file for each reaction to a change that has yet to succeed: `due-KEY` if it has not
//!   started, `failed-KEY` if it was seen to fail, and `owed-KEY` if nobody can tell. Version 0.1.0
//!   wrote and reads only the last;
//! - `run-JID`, with a line `KEY RESULT CHANGED` for each state, and then `end`. A run that was
//!   undone has `undone whole` or `undone partly` too;
//! - `await-JID` while a run waits for a fresh login, and `undoing-JID` once it has given up.
//!
//! Keys are hashes, so no name, diff, command or output is stored.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use nix::unistd::{AccessFlags, access, geteuid};

use super::word::{self, Awaited};
use crate::protocol::{JournalEntry, JournalRun, Outcome, Undone, Verdict, Word};
use crate::system::passwd::User;
use crate::system::{IoContext, Result};

const VERDICTS: [(Verdict, &str); 3] = [
    (Verdict::Succeeded, "ok"),
    (Verdict::Failed, "failed"),
    (Verdict::Pending, "pending"),
];

/// How far a reaction has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Due,
    Failed,
    /// It may have started.
    Started,
}

impl Marker {
    fn prefix(self) -> &'static str {
        match self {
            Self::Due => "due-",
            Self::Failed => "failed-",
            Self::Started => "owed-",
        }
    }
}

pub struct Journal {
    folder: PathBuf,
    entries: PathBuf,
}

impl Journal {
    /// Uses the first folder that can be made private, preferring those that survive a reboot.
    pub fn open(chosen: Option<&str>) -> Option<Self> {
        let user = geteuid();
        let own = match user.is_root() {
            true => Some("/var/lib/salina".into()),
            false => User::current().map(|user| user.home.join(".local/state/salina")),
        };
        let shared = ["/var/tmp", "/tmp", "/dev/shm"];
        let shared = shared.map(|parent| format!("{parent}/salina-state-{user}").into());
        let mut folders = chosen
            .map(PathBuf::from)
            .into_iter()
            .chain(own)
            .chain(shared);
        folders.find_map(|folder| {
            let entries = folder.join("journal-v1");
            (is_ours(&folder) && is_ours(&entries)).then_some(Self { folder, entries })
        })
    }

    /// Where the lock goes: above the entries, so that it excludes runners of any other version.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// By key.
    pub fn markers(&self) -> HashMap<String, Marker> {
        let names = fs::read_dir(&self.entries).into_iter().flatten().flatten();
        let names = Vec::from_iter(names.flat_map(|entry| entry.file_name().into_string()));
        let mut markers = HashMap::new();
        // Where a key has two, the one that lets no command run wins.
        for marker in [Marker::Due, Marker::Failed, Marker::Started] {
            let keys = names.iter().filter_map(|n| n.strip_prefix(marker.prefix()));
            markers.extend(keys.map(|key| (key.to_owned(), marker)));
        }
        markers
    }

    /// Replaces a key's marker. A new one would survive a power cut by the time that this returns.
    pub fn mark(&self, key: &str, old: Option<Marker>, new: Option<Marker>) -> Result<()> {
        let path = |marker: Marker| self.entries.join(format!("{}{key}", marker.prefix()));
        let written = match (old.map(path), new.map(path)) {
            (None, None) => return Ok(()),
            (Some(old), None) => return fs::remove_file(&old).doing("remove", &old),
            (None, Some(new)) => File::create(new).map(drop),
            (Some(old), Some(new)) => fs::rename(old, new),
        };
        let synced = written.and_then(|()| File::open(&self.entries)?.sync_all());
        synced.doing("write to", &self.entries)
    }

    fn run_file(&self, jid: &str) -> PathBuf {
        self.entries.join(format!("run-{}", jid.replace('/', "_")))
    }

    /// A full disk must not keep the run that would free it from starting, so this may give `None`.
    pub fn begin(&self, jid: &str) -> Option<Record> {
        word::tidy(&self.entries);
        let path = self.run_file(jid);
        let file = File::create(&path).ok()?;
        file.try_lock().ok()?;
        Some(Record { path, file })
    }

    /// The records that no living runner holds, oldest first.
    pub fn abandoned(&self) -> Vec<Record> {
        let entries = fs::read_dir(&self.entries).into_iter().flatten().flatten();
        let runs =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"run-"));
        let mut records: Vec<_> = runs.filter_map(|run| Record::open(run.path())).collect();
        records.retain(|record| record.file.try_lock().is_ok());
        records.sort_by(|a, b| a.path.cmp(&b.path));
        records
    }

    /// A job's record, once its runner has come to the end or died.
    pub fn wait_for(&self, jid: &str) -> Option<Record> {
        let record = Record::open(self.run_file(jid))?;
        while !record.read().is_complete && record.file.try_lock().is_err() {
            thread::sleep(Duration::from_millis(100));
        }
        Some(record)
    }

    /// Tells the runner of this record that a fresh login has worked.
    pub fn bring_word(&self, name: &str) -> Word {
        word::bring(&self.entries, &name.replace('/', "_"))
    }

    /// Made at its first use. It never leaves the host but for the controller's memory.
    pub fn plan_key(&self) -> Result<String> {
        let path = self.folder.join("plan-key-v1");
        if !path.exists() {
            let make = || {
                let (mut key, mut file) = ([0; 32], tempfile::NamedTempFile::new_in(&self.folder)?);
                File::open("/dev/urandom")?.read_exact(&mut key)?;
                file.write_all(hex::encode(key).as_bytes())?;
                file.as_file().sync_all()?;
                file.persist_noclobber(&path).map_err(|failed| failed.error)
            };
            // Another runner may have been first.
            make()
                .map(drop)
                .or_else(|error| path.exists().then_some(()).ok_or(error))
                .doing("write", &path)?;
        }
        fs::read_to_string(&path).doing("read", &path)
    }

    /// Removes our own files only, since the folder may be one that the user chose. Markers stay,
    /// or the reactions that they stand for would be lost.
    pub fn wipe(self) {
        self.abandoned().into_iter().for_each(Record::discard);
        let _ = fs::remove_dir(&self.entries);
        let lock = self.folder.join("lock");
        if File::open(&lock).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(lock);
        }
        // With the folders that were made to hold it, if nothing else is in them.
        let depth = if self.folder.ends_with(".local/state/salina") {
            3
        } else {
            1
        };
        let _ = self
            .folder
            .ancestors()
            .take(depth)
            .try_for_each(fs::remove_dir);
    }
}

fn is_ours(folder: &Path) -> bool {
    if let Some(parent) = folder.parent() {
        let _ = fs::create_dir_all(parent);
    }
    let _ = DirBuilder::new().mode(0o700).create(folder);
    let is_private = |found: fs::Metadata| {
        found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0
    };
    fs::symlink_metadata(folder).is_ok_and(is_private) && access(folder, AccessFlags::W_OK).is_ok()
}

fn undone_line(is_whole: bool) -> &'static str {
    if is_whole {
        "undone whole"
    } else {
        "undone partly"
    }
}

/// One run's results. Its runner holds a lock on the file for as long as it lives.
pub struct Record {
    path: PathBuf,
    file: File,
}

impl Record {
    fn open(path: PathBuf) -> Option<Self> {
        let file = File::open(&path).ok()?;
        Some(Self { path, file })
    }

    pub fn add(&self, key: &str, outcome: &Outcome) {
        let verdict = VERDICTS.iter().find(|(known, _)| *known == outcome.verdict);
        let verdict = verdict.map_or("", |(_, word)| word);
        let changed = u8::from(!outcome.changes.is_empty());
        let _ = (&self.file).write_all(format!("{key} {verdict} {changed}\n").as_bytes());
    }

    pub fn end(&self) {
        let _ = (&self.file).write_all(b"end\n");
    }

    pub fn note_undone(&self, undone: &Undone) {
        let _ = writeln!(&self.file, "{}", undone_line(undone.is_whole()));
    }

    fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches("run-").into()
    }

    pub fn await_word(&self) -> Option<Awaited> {
        Awaited::begin(self.path.parent()?, &self.name())
    }

    pub fn sync(&self) {
        let _ = self.file.sync_all();
    }

    pub fn discard(self) {
        let _ = fs::remove_file(self.path);
    }

    /// A line that a crash cut short is left out.
    pub fn read(&self) -> JournalRun {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let entry = |line: &str| {
            let [key, word, changed @ ("0" | "1")] = line.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(JournalEntry {
                key: key.into(),
                verdict: VERDICTS.iter().find(|(_, known)| *known == word)?.0,
                changed: changed == "1",
            })
        };
        let has_line = |wanted| text.lines().any(|line| line == wanted);
        JournalRun {
            jid: self.name(),
            entries: text.lines().filter_map(entry).collect(),
            is_complete: has_line("end"),
            undone: [true, false]
                .into_iter()
                .find(|is_whole| has_line(undone_line(*is_whole))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_version_1_as_released() {
        let folder = tempfile::tempdir().unwrap();
        let entries = folder.path().join("journal-v1");
        fs::create_dir(&entries).unwrap();
        fs::write(entries.join("owed-ab12"), "").unwrap();
        fs::write(entries.join("run-77"), "ab12 ok 1\ncd34 failed 0\nef").unwrap();

        let journal = Journal::open(folder.path().to_str()).unwrap();
        assert_eq!(journal.markers()["ab12"], Marker::Started);
        let run = journal.abandoned()[0].read();
        let entries = run.entries.iter();
        let entries: Vec<_> = entries.map(|e| (&*e.key, e.verdict, e.changed)).collect();
        assert_eq!((&*run.jid, run.is_complete), ("77", false));
        assert_eq!(
            entries,
            [
                ("ab12", Verdict::Succeeded, true),
                ("cd34", Verdict::Failed, false)
            ]
        );
    }
}
