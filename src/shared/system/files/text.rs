//! Editing a text file.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Attributes, Encoding, Place, Unencodable};
use crate::refuse;
use crate::system::{Act, Error, IoContext, Result, diff};
use crate::value::text::MARK;
use crate::value::{Value, pattern};

impl From<pattern::Error> for Error {
    fn from(error: pattern::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

/// A file as it was read, to be saved with new text.
pub struct TextFile {
    path: PathBuf,
    /// The other user whose link points to the file.
    link_owner: Option<u32>,
    encoding: Encoding,
    /// The byte order mark, if there is one. It stays in front whatever becomes of the text.
    mark: &'static str,
    pub text: String,
}

impl TextFile {
    /// A file that does not exist reads as empty. With no encoding given, a binary one is refused.
    pub fn read(path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        let Place {
            path, link_owner, ..
        } = Place::find(path)?;
        if path.exists() && !path.is_file() {
            refuse!("{} is not a regular file", path.display());
        }
        let bytes = super::read_optional(&path)?.unwrap_or_default();
        if encoding.is_none() && bytes.contains(&0) && is_binary(&bytes) {
            let path = path.display();
            refuse!("Cannot perform string replacements on a binary file: {path}");
        }
        let encoding = encoding.unwrap_or_default().as_marked_in(&bytes);
        let text = encoding.decode(&bytes)?;
        let mark = if text.starts_with(MARK) { MARK } else { "" };
        Ok(Self {
            text: text[mark.len()..].into(),
            path,
            link_owner,
            encoding,
            mark,
        })
    }

    /// Makes the byte order mark a part of the text, for an edit that is about the mark.
    pub fn expose_mark(&mut self) {
        self.text.insert_str(0, std::mem::take(&mut self.mark));
    }

    /// With symlinks followed.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.text.split_inclusive('\n')
    }

    /// The line ending that the file's first line has.
    pub fn newline(&self) -> &'static str {
        match self.lines().next() {
            Some(line) if line.ends_with("\r\n") => "\r\n",
            _ => "\n",
        }
    }

    /// The text with its last line ended, so that more can follow.
    pub fn terminated(&self) -> String {
        match self.text.is_empty() || self.text.ends_with('\n') {
            true => self.text.clone(),
            false => [&self.text, self.newline()].concat(),
        }
    }

    pub fn diff(&self, new: &str) -> String {
        diff::unified(&self.text, new)
    }

    /// The diff, or where that is not to be shown, whether there is one.
    pub fn changes(&self, new: &str, show: bool) -> Value {
        match show {
            true => self.diff(new).into(),
            false => (self.text != new).into(),
        }
    }

    /// Replaces the text, wholly or not at all, after copying the file to its name plus `backup`.
    pub fn save(&self, machine: &Act, new: &str, backup: Option<&str>) -> Result<()> {
        self.save_with(machine, new, backup, Attributes::default())
    }

    pub fn save_with(
        &self,
        machine: &Act,
        new: &str,
        backup: Option<&str>,
        attributes: Attributes,
    ) -> Result<()> {
        let path = &self.path;
        let marked = [self.mark, new].concat();
        let bytes = self.encoding.encode(&marked, Unencodable::Strict)?;
        let mut staged = machine.stage(path, attributes)?;
        staged.write_all(&bytes).doing("write", path)?;
        let Some(old) = Place::entry(path)?.metadata().doing("read", path)? else {
            staged.commit()?;
            return machine.label_new([path]);
        };
        if let Some(suffix) = backup {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            self.check_backup(name.as_ref())?;
            machine.back_up(path, name.as_ref())?;
        }
        match old.nlink() {
            1 => staged.commit(),
            _ => staged.commit_in_place(),
        }
    }

    /// A link to a user's one file in a folder gives no right to replace the file beside it.
    fn check_backup(&self, backup: &Path) -> Result<()> {
        let is_foreign = |path: &Path| {
            let owner = path.symlink_metadata().map(|found| found.uid()).ok();
            self.link_owner.zip(owner).is_some_and(|(a, b)| a != b)
        };
        if is_foreign(backup) && is_foreign(super::folder_of(backup)) {
            refuse!(
                "Refusing to replace {} with a backup: another user's symlink leads there, and \
                 that user does not own it. Name the real path, or set `backup: False`",
                backup.display()
            );
        }
        Ok(())
    }
}

/// Salt's guess, from the first 512 bytes: any NUL, or over 30% that text does not have.
pub fn is_binary(content: &[u8]) -> bool {
    let head = content.get(..512).unwrap_or(content);
    let is_utf8 = str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    let is_odd = |byte: &&u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => false,
        byte => byte.is_ascii() || !is_utf8,
    };
    head.contains(&0) || head.iter().filter(is_odd).count() * 10 > head.len() * 3
}

/// Lines without their endings, which may be LF, CRLF or CR. Empty text has none.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines();
    lines.flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}
