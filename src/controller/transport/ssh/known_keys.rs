//! The known_hosts files of a run: each read once, and changed by one host at a time.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::make_folder_for;
use crate::config::text;
use crate::diagnostic::Diagnostic;
use crate::roster::known_hosts::{Record, Role};
use crate::transport::lock;
use crate::value::text::{MARK, UTF_8, marked_as};

/// A record, and the file and line that it is on.
#[derive(Clone)]
pub struct Known {
    pub record: Record,
    pub place: String,
}

#[derive(Default)]
pub struct KnownKeys {
    files: Mutex<HashMap<PathBuf, Arc<[Known]>>>,
}

impl KnownKeys {
    pub fn find(&self, files: &[PathBuf], name: &str) -> Result<Vec<Known>, Diagnostic> {
        let mut found = Vec::new();
        for file in files {
            let records = self.records(file)?;
            found.extend(
                records
                    .iter()
                    .filter(|known| known.record.is_for(name))
                    .cloned(),
            );
        }
        Ok(found)
    }

    fn records(&self, path: &Path) -> Result<Arc<[Known]>, Diagnostic> {
        let mut files = lock(&self.files);
        if let Some(records) = files.get(path) {
            return Ok(records.clone());
        }
        let shown = path.display().to_string();
        let text = text::decode_loosely(&read(path)?, &shown)?;
        let mut records = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let place = format!("{shown}, line {number}");
            match Record::parse(line) {
                Some(record) => records.push(Known { record, place }),
                None if line.trim_start().to_lowercase().starts_with("@revoke") => {
                    let cause = "a revocation must read `@revoked HOSTS TYPE KEY`";
                    return Err(Diagnostic::new(format!("cannot use {place}"), cause));
                }
                None => {}
            }
        }
        Ok(files.entry(path.into()).or_insert(records.into()).clone())
    }

    pub fn append(&self, path: &Path, line: &str) -> Result<(), Diagnostic> {
        let mut files = lock(&self.files);
        files.remove(path);
        make_folder_for(path)?;
        let append = || {
            let mut file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            let mut old = Vec::new();
            file.read_to_end(&mut old)?;
            refuse_utf16(&old)?;
            let gap = if old.last().is_none_or(|byte| *byte == b'\n') {
                ""
            } else {
                "\n"
            };
            file.write_all(format!("{gap}{line}").as_bytes())
        };
        append().map_err(|error| unwritable(path, error))
    }

    /// Drops the lines that hold this host's own keys, and gives what they held. Lines with
    /// wildcards serve other hosts too, so they stay.
    pub fn remove(&self, path: &Path, name: &str) -> Result<Vec<Record>, Diagnostic> {
        let mut files = lock(&self.files);
        files.remove(path);
        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        let old = read(path)?;
        refuse_utf16(&old).map_err(|error| unwritable(path, error))?;
        for line in old.split_inclusive(|byte| *byte == b'\n') {
            let record = Record::parse(String::from_utf8_lossy(line).trim_start_matches(MARK));
            match record.filter(|it| {
                it.role == Role::HostKey && it.is_for(name) && !it.names.contains(['*', '?'])
            }) {
                Some(record) => removed.push(record),
                None => kept.extend_from_slice(line),
            }
        }
        if !removed.is_empty() {
            replace(path, &kept).map_err(|error| unwritable(path, error))?;
        }
        Ok(removed)
    }
}

fn refuse_utf16(bytes: &[u8]) -> io::Result<()> {
    match marked_as(bytes).filter(|encoding| *encoding != UTF_8) {
        Some(_) => Err(io::Error::other("it is UTF-16; save it as UTF-8")),
        None => Ok(()),
    }
}

/// The `ssh` program skips a line with a byte order mark, which may be the one that refuses a host.
pub fn check_for_ssh(path: &Path) -> Result<(), Diagnostic> {
    let bytes = read(path)?;
    if marked_as(&bytes).is_some() || memchr::memmem::find(&bytes, MARK.as_bytes()).is_some() {
        let headline = format!("cannot use {} with `transport: openssh`", path.display());
        let fault = Diagnostic::new(headline, "it has a byte order mark, which ssh cannot read");
        return Err(fault.hint("save it as UTF-8 without one".to_owned()));
    }
    Ok(())
}

/// A file that exists and cannot be read is an error: it may hold the key that refuses a host.
fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        outcome => outcome.map_err(|error| crate::roster::unreadable(path, error)),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    staged
        .as_file()
        .set_permissions(path.metadata()?.permissions())?;
    staged.write_all(bytes)?;
    staged.as_file().sync_all()?;
    staged.persist(&path)?;
    Ok(())
}

fn unwritable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}", path.display()), error)
}
