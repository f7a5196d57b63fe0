//! Making some lines of a file so, and leaving every other byte alone.

use std::path::{Path, PathBuf};

use super::files::{self, bytes_of, text_of};
use super::text::is_one_line;
use super::{Act, Result};
use crate::refuse;

/// What an edit did. Of several edits, the greatest describes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Unchanged,
    Added,
    Updated,
}

/// A file's lines, edited in memory while planning and saved by the action.
pub struct Lines {
    path: PathBuf,
    lines: Vec<Vec<u8>>,
}

impl Lines {
    /// A missing file has no lines.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let content = files::read_optional(&path)?.unwrap_or_default();
        Ok(Self::new(path, &content))
    }

    pub fn new(path: impl AsRef<Path>, content: &[u8]) -> Self {
        let lines = content.split_inclusive(|&byte| byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec());
        Self {
            path: path.as_ref().into(),
            lines: lines.collect(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|line| text_of(line))
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn push(&mut self, line: &str) -> Result<()> {
        self.lines.push(self.checked(line)?);
        Ok(())
    }

    /// `place` counts from 0, as [`Self::iter`] gives the lines.
    pub fn replace(&mut self, place: usize, line: &str) -> Result<()> {
        self.lines[place] = self.checked(line)?;
        Ok(())
    }

    /// Puts `line` in place of the first match, or at the end, and drops any further matches.
    pub fn set(&mut self, matches: impl Fn(&str) -> bool, line: &str) -> Result<Edit> {
        let line = self.checked(line)?;
        let Some(first) = self.iter().position(|old| matches(&old)) else {
            self.lines.push(line);
            return Ok(Edit::Added);
        };
        let before = self.lines.clone();
        self.remove(matches);
        self.lines.insert(first, line);
        Ok(match self.lines == before {
            true => Edit::Unchanged,
            false => Edit::Updated,
        })
    }

    /// Replaces each line for which `new` gives another.
    pub fn rewrite(&mut self, mut new: impl FnMut(&str) -> Option<String>) -> Result<()> {
        for index in 0..self.lines.len() {
            if let Some(line) = new(&text_of(&self.lines[index])) {
                self.replace(index, &line)?;
            }
        }
        Ok(())
    }

    /// Whether any line matched.
    pub fn remove(&mut self, mut matches: impl FnMut(&str) -> bool) -> bool {
        let before = self.lines.len();
        self.lines.retain(|line| !matches(&text_of(line)));
        self.lines.len() != before
    }

    pub fn content(&self) -> Vec<u8> {
        let ended = self.lines.iter().flat_map(|line| line.iter().chain(b"\n"));
        ended.copied().collect()
    }

    pub fn save(&self, machine: &Act) -> Result<()> {
        machine.write_public(&self.path, &self.content())
    }

    fn checked(&self, line: &str) -> Result<Vec<u8>> {
        if !is_one_line(line) {
            refuse!("an entry in {} must fit on one line", self.path.display());
        }
        Ok(bytes_of(line))
    }
}

/// The two sides of `key = value`, unless the line is a comment.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim().split_once('=')?;
    (!key.starts_with(['#', ';'])).then(|| (key.trim_end(), value.trim_start()))
}

/// Matches the lines that assign to `key`.
pub fn assigns(key: &str) -> impl Fn(&str) -> bool {
    move |line| assignment(line).is_some_and(|(found, _)| found == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_in_place_and_keeps_foreign_bytes() {
        let mut lines = Lines::new("f", b"# caf\xe9\na=1\n\nb=2\na = 3");
        assert_eq!(lines.set(assigns("a"), "a=4").unwrap(), Edit::Updated);
        assert_eq!(lines.set(assigns("a"), "a=4").unwrap(), Edit::Unchanged);
        assert_eq!(lines.set(assigns("c"), "c=5").unwrap(), Edit::Added);
        assert!(lines.set(assigns("d"), "d=6\ne=7").is_err());
        assert_eq!(lines.content(), b"# caf\xe9\na=4\n\nb=2\nc=5\n");
    }
}
