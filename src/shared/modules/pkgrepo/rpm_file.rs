//! One repository's section in a `.repo` file of dnf or zypper. Edits leave the other lines alone.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{read_lines, write_lines};
use crate::refuse;
use crate::system::files::names_in;
use crate::system::{Act, Result};
use crate::value::text::MARK;

#[derive(Clone, Debug, PartialEq)]
pub struct RpmFile {
    path: PathBuf,
    header: String,
    lines: Vec<String>,
}

fn unmarked(line: &str) -> &str {
    line.trim_start_matches(MARK)
}

impl RpmFile {
    /// The file that has the repository, or else the one that is to get it.
    pub fn of(folder: &str, id: &str) -> Result<Self> {
        if id.is_empty()
            || id.starts_with('-')
            || id.contains(|c: char| c.is_control() || "/[]".contains(c))
        {
            refuse!("{id:?} cannot be the name of a repository");
        }
        let read = |name: &str| -> Result<Self> {
            let path = Path::new(folder).join(name);
            let (header, lines) = (format!("[{id}]"), read_lines(&path)?);
            Ok(Self {
                path,
                header,
                lines,
            })
        };
        for name in names_in(folder)
            .iter()
            .filter(|name| name.ends_with(".repo"))
        {
            let file = read(name)?;
            if file.has_repository() {
                return Ok(file);
            }
        }
        read(&format!("{id}.repo"))
    }

    pub fn has_repository(&self) -> bool {
        self.section().is_some()
    }

    /// From the header to the last line with something on it.
    fn section(&self) -> Option<Range<usize>> {
        let start = self
            .lines
            .iter()
            .position(|line| unmarked(line).trim() == self.header)?;
        let body = self.lines[start + 1..]
            .split(|line| line.starts_with('['))
            .next()?;
        let length = body
            .iter()
            .rposition(|line| !line.trim().is_empty())
            .map_or(0, |last| last + 1);
        Some(start..start + 1 + length)
    }

    /// A setting's own line and those that continue it.
    fn setting(&self, key: &str) -> Option<Range<usize>> {
        let is_it = |&n: &usize| {
            self.lines[n]
                .split_once('=')
                .is_some_and(|(found, _)| found.trim_end() == key)
        };
        let start = self.section()?.find(is_it)?;
        let more = self.lines[start + 1..]
            .iter()
            .take_while(|line| line.starts_with([' ', '\t']));
        Some(start..start + 1 + more.count())
    }

    pub fn get(&self, key: &str) -> Option<String> {
        let lines: Vec<_> = self.lines[self.setting(key)?]
            .iter()
            .map(|line| line.trim())
            .collect();
        Some(lines.join("\n").split_once('=')?.1.trim().into())
    }

    /// `None` removes the setting. Each further line of a value is indented, so it stays a value.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        let text = value.map(|value| format!("{key}={}", value.replace('\n', "\n ")));
        let end = self.end_of_section();
        let place = self.setting(key).unwrap_or(end..end);
        self.lines.splice(
            place,
            text.iter().flat_map(|text| text.lines()).map(Into::into),
        );
    }

    pub fn ensure_comment(&mut self, comment: &str) {
        let end = self.end_of_section();
        let has_it = |line: &String| {
            line.strip_prefix('#')
                .is_some_and(|text| text.trim() == comment)
        };
        if !self.lines.iter().any(has_it) {
            self.lines.insert(end, format!("# {comment}"));
        }
    }

    /// Adds the section if there is none.
    fn end_of_section(&mut self) -> usize {
        self.section()
            .map(|section| section.end)
            .unwrap_or_else(|| {
                self.lines.push(self.header.clone());
                self.lines.len()
            })
    }

    pub fn save(&self, machine: &Act) -> Result<()> {
        write_lines(machine, &self.path, &self.lines)
    }

    /// The file goes with its last repository.
    pub fn remove_repository(mut self, machine: &Act) -> Result<()> {
        self.lines.drain(self.section().unwrap_or_default());
        match self
            .lines
            .iter()
            .any(|line| unmarked(line).starts_with('['))
        {
            true => self.save(machine),
            false => machine.remove(&self.path).map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_stay_inside_the_section() {
        let mut file = RpmFile {
            path: PathBuf::new(),
            header: "[a]".into(),
            lines: ["[a]", "gpgkey = one", "  two", "", "[b]", "enabled=1"]
                .map(Into::into)
                .into(),
        };
        assert_eq!(file.get("gpgkey").as_deref(), Some("one\ntwo"));
        assert_eq!(file.get("enabled"), None);
        file.set("gpgkey", None);
        file.set("name", Some("x\n[evil]"));
        assert_eq!(
            file.lines,
            ["[a]", "name=x", " [evil]", "", "[b]", "enabled=1"]
        );
    }
}
