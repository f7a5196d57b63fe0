//! Editing a file by line, for the function and the state alike.

use crate::system::files::{FilePath, Mode, TextFile};
use crate::system::text::given;
use crate::system::{Act, Result, clock};
use crate::value::Value;
use crate::value::pattern::{Flags, Regex};
use crate::{arguments, refuse};

arguments! {
    /// Replaces, deletes or adds a line. The function returns the diff, or `False`.
    ///
    /// ```yaml
    /// /etc/app.conf:
    ///   file.line:
    ///     - mode: ensure
    ///     - content: workers 8
    ///     - after: '^listen '
    /// ```
    pub struct Line {
        /// The file, also known as `path`.
        pub name | "path": FilePath,
        /// The line.
        content: Option<String>,
        /// Text or a regular expression that finds the line to replace or delete.
        r#match: Option<String>,
        /// `replace`, `delete`, `insert` or `ensure`.
        mode: Option<String>,
        /// `start` or `end`, for `insert`.
        location: Option<String>,
        /// Finds the one line that is to follow.
        before: Option<String>,
        /// Finds the one line that is to come first.
        after: Option<String>,
        /// Whether the result shows the diff.
        pub show_changes | "show_diff": bool = true,
        /// Keeps the old file, with the time added to its name.
        backup: bool = false,
        /// Makes the function return `False` if there is no such file.
        quiet: bool = false,
        /// Indents the line like its neighbour.
        indent: bool = true,
        /// Makes the state create a missing file.
        pub create: bool = false,
        /// The owner that the state gives the file.
        pub user: Option<Value>,
        /// Its group.
        pub group: Option<Value>,
        /// Its mode.
        pub file_mode: Option<Mode>,
    }
}

pub fn line(machine: &Act, wanted: Line) -> Result<Value> {
    if !wanted.name.is_file() && !wanted.quiet {
        refuse!("File \"{}\" does not exist or is not a file.", wanted.name);
    }
    let (file, new) = wanted.edit()?;
    if new == file.text || !wanted.name.is_file() {
        return Ok(false.into());
    }
    file.save(machine, &new, wanted.backup_suffix().as_deref())?;
    Ok(file.changes(&new, wanted.show_changes))
}

/// Finds lines by a regular expression, or by its text taken literally.
struct Finder<'a>(&'a str, Regex);

impl<'a> Finder<'a> {
    fn new(pattern: &'a str) -> Result<Self> {
        let flags = Flags {
            dot_all: true,
            ..Flags::default()
        };
        let literal = || Regex::new(&crate::value::pattern::escape(pattern), flags);
        let regex = Regex::new(pattern, flags).or_else(|_| literal())?;
        Ok(Self(pattern, regex))
    }

    fn finds(&self, line: &str) -> Result<bool> {
        Ok(!line.is_empty() && (line.contains(self.0) || self.1.search(line)?.is_some()))
    }

    fn all(&self, lines: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            found.extend(self.finds(line)?.then_some(index));
        }
        Ok(found)
    }
}

impl Line {
    pub fn valid_mode(&self) -> Result<String> {
        let Some(mode) = self.mode.as_deref().map(str::to_lowercase) else {
            refuse!("Mode was not defined. How to process the file?");
        };
        if mode != "delete" && self.content.is_none() {
            refuse!("Content can only be empty if mode is ['delete']");
        }
        if !["delete", "replace", "insert", "ensure"].contains(&&*mode) {
            refuse!("Unknown mode: \"{mode}\"");
        }
        Ok(mode)
    }

    pub fn backup_suffix(&self) -> Option<String> {
        let stamp = || clock::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string();
        self.backup.then(stamp)
    }

    /// The file as it is, and its text as it should be.
    pub fn edit(&self) -> Result<(TextFile, String)> {
        let mode = self.valid_mode()?;
        let file = TextFile::read(&self.name, None)?;
        let mut lines: Vec<String> = file.lines().map(String::from).collect();
        // What follows the last newline counts as a line, which decides how the file ends.
        if file.text.ends_with('\n') {
            lines.push(String::new());
        }
        match mode.as_str() {
            "delete" | "replace" => self.rewrite(&mut lines, mode == "replace")?,
            "insert" if self.location.is_some() => self.insert_at_location(&mut lines)?,
            _ => self.insert_by_neighbours(&mut lines, mode == "ensure")?,
        }

        let last = lines.pop().unwrap_or_default();
        let old_last = file.lines().next_back();
        let ended = lines.into_iter().map(|line| match line.ends_with('\n') {
            true => line,
            false if old_last == Some(&line) => line + file.newline(),
            false => [line.trim_end(), file.newline()].concat(),
        });
        let new = ended.chain([last]).collect();
        Ok((file, new))
    }

    fn content(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    fn indented_like(&self, neighbour: Option<&String>) -> String {
        match neighbour.filter(|_| self.indent) {
            Some(line) => {
                let indent = line.chars().take_while(|c| matches!(c, ' ' | '\t'));
                indent.chain(self.content().trim_start().chars()).collect()
            }
            None => self.content().into(),
        }
    }

    /// Whether the content, which may have several lines, stands first or last in `lines`.
    fn is_at_edge(&self, lines: &[String], at_start: bool) -> bool {
        let wanted = self.content().trim_end().split('\n').map(str::trim);
        let lines = lines.iter().filter(|line| !line.is_empty());
        let lines = lines.map(|line| line.trim());
        let count = wanted.clone().count();
        match at_start {
            true => lines.take(count).eq(wanted),
            false => lines.rev().take(count).eq(wanted.rev()),
        }
    }

    fn rewrite(&self, lines: &mut Vec<String>, replaces: bool) -> Result<()> {
        let has_neighbours = self.before.is_some() || self.after.is_some();
        let fallback = given(&self.content).filter(|_| !has_neighbours);
        let Some(pattern) = given(&self.r#match).or(fallback) else {
            return Ok(());
        };
        let finder = Finder::new(pattern)?;
        let found = finder.all(lines)?;
        if !replaces {
            let mut indices = 0..;
            let is_kept = |index| found.binary_search(&index).is_err();
            lines.retain(|_| indices.next().is_some_and(is_kept));
            return Ok(());
        }
        // Salt replaces the first match on each run. This goes straight to where its runs end.
        for index in found {
            if self.content().trim_end().contains('\n') && self.is_at_edge(&lines[index..], true) {
                break;
            }
            lines[index] = self.indented_like(lines.get(index));
            if finder.finds(&format!("{}\n", lines[index].trim_end()))? {
                break;
            }
        }
        Ok(())
    }

    fn insert_at_location(&self, lines: &mut Vec<String>) -> Result<()> {
        match self.location.as_deref() {
            Some("start") if self.is_at_edge(lines, true) => {}
            Some("start") => {
                if lines.is_empty() {
                    lines.push(String::new());
                }
                lines.insert(0, self.content().trim_end().into());
            }
            Some("end") if self.is_at_edge(lines, false) => {}
            Some("end") => lines.push(self.indented_like(lines.last())),
            _ => refuse!("`location` must be start or end"),
        }
        Ok(())
    }

    fn insert_by_neighbours(&self, lines: &mut Vec<String>, ensures: bool) -> Result<()> {
        let after = only_match(lines, given(&self.after), "after")?;
        let before = only_match(lines, given(&self.before), "before")?;
        // Where the line goes, and which line it is indented like.
        let (place, model) = match (after, before) {
            (Some(after), Some(before)) if ensures => match before.checked_sub(after + 1) {
                Some(0) => (before, Some(after)),
                _ if self.is_at_edge(&lines[after + 1..], true) => return Ok(()),
                Some(1) => {
                    lines[after + 1] = self.indented_like(lines.get(after));
                    return Ok(());
                }
                _ => {
                    refuse!("Found more than one line between boundaries \"before\" and \"after\".")
                }
            },
            (_, Some(before)) if self.is_at_edge(&lines[..before], false) => return Ok(()),
            (_, Some(before)) if ensures => (before, before.checked_sub(1)),
            (_, Some(before)) => (before, Some(before)),
            (Some(after), None) if self.is_at_edge(&lines[after + 1..], true) => return Ok(()),
            (Some(after), None) => (after + 1, Some(after)),
            (None, None) => refuse!("Neither before or after was found in file"),
        };
        let line = self.indented_like(model.and_then(|model| lines.get(model)));
        lines.insert(place, line);
        Ok(())
    }
}

fn only_match(lines: &[String], pattern: Option<&str>, argument: &str) -> Result<Option<usize>> {
    let Some(pattern) = pattern else {
        return Ok(None);
    };
    let found = Finder::new(pattern)?.all(lines)?;
    if found.len() > 1 {
        refuse!("Found more than expected occurrences in \"{argument}\" expression");
    }
    Ok(found.first().copied())
}
