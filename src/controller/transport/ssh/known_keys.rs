//! The known_hosts files of a run: each read once, and changed by one host at a time.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::make_folder_for;
use crate::config::store::append_line;
use crate::config::text;
use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::roster::known_hosts::{Record, Role};
use crate::roster::read_optional;
use crate::value::text::{UTF_8, decode_loosely, has_mark, marked_as};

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
            let own = records.iter().filter(|known| known.record.is_for(name));
            found.extend(own.cloned());
        }
        Ok(found)
    }

    fn records(&self, path: &Path) -> Result<Arc<[Known]>, Diagnostic> {
        let mut files = lock(&self.files);
        if let Some(records) = files.get(path) {
            return Ok(records.clone());
        }
        let shown = path.display().to_string();
        let text = text::decode_loosely(&read_optional(path)?, &shown)?;
        let mut records = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let place = format!("{shown}, line {number}");
            match Record::parse(line) {
                Some(record) => records.push(Known { record, place }),
                None if line.trim_start().to_lowercase().starts_with("@revoke") => {
                    let cause = "a revocation must read `@revoked HOSTS TYPE KEY`";
                    return Err(Diagnostic::cannot("use", &place, cause));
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
        append_line(path, line, refuse_utf16)
            .map_err(|error| Diagnostic::cannot("write", path.display(), error))
    }

    /// Drops the lines that hold this host's own keys, and gives what they held. Lines with
    /// wildcards serve other hosts too, so they stay.
    pub fn remove(&self, path: &Path, name: &str) -> Result<Vec<Record>, Diagnostic> {
        let mut files = lock(&self.files);
        files.remove(path);
        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        let old = read_optional(path)?;
        refuse_utf16(&old).map_err(|error| Diagnostic::cannot("write", path.display(), error))?;
        for line in old.split_inclusive(|byte| *byte == b'\n') {
            let record = decode_loosely(line)
                .ok()
                .and_then(|line| Record::parse(&line));
            match record.filter(|it| {
                it.role == Role::HostKey && it.is_for(name) && !it.names.contains(['*', '?'])
            }) {
                Some(record) => removed.push(record),
                None => kept.extend_from_slice(line),
            }
        }
        if !removed.is_empty() {
            replace(path, &kept)
                .map_err(|error| Diagnostic::cannot("write", path.display(), error))?;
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
    if has_mark(&read_optional(path)?) {
        let headline = format!("cannot use {} with `transport: openssh`", path.display());
        let fault = Diagnostic::new(headline, "it has a byte order mark, which ssh cannot read");
        return Err(fault.hint("save it as UTF-8 without one".to_owned()));
    }
    Ok(())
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
