//! `file.append` and `file.prepend`.

use super::presence::make_parent;
use crate::modules::Plan;
use crate::modules::file::arguments::Pieces;
use crate::modules::file::effects;
use crate::modules::file::install::HIDDEN_DIFF;
use crate::modules::file::pieces::{lacking_text, lacking_words};
use crate::protocol::Outcome;
use crate::system::files::{Encoding, FilePath, TextFile, split_lines};
use crate::system::{Observe, Result, diff};
use crate::value::Value;
use crate::{arguments, map, refuse};

arguments! {
    /// The text to add, and the file.
    pub struct Adding {
        /// The file, which is created if it is missing.
        name: FilePath,
        /// The text, or a list of pieces that are each looked for on their own.
        text: Value = Value::Null,
        /// Creates missing directories above the file.
        makedirs: bool = false,
        pieces: Pieces as Included,
        /// Whether the result shows the diff.
        show_changes | "show_diff": bool = true,
    }
}

impl Adding {
    pub fn validate(&self) -> Result<()> {
        if self.pieces.source.is_empty() && self.text.is_null() {
            refuse!("No text found to add: give `text` or `source`");
        }
        self.name.require_absolute()
    }

    /// The file, and the pieces.
    fn read(&self, machine: &Observe) -> Result<(TextFile, Vec<String>)> {
        let mut pieces = self.pieces.read(machine, &self.name)?;
        if pieces.is_empty() {
            pieces.extend(self.text.as_items().iter().map(Value::to_string));
        }
        let file = TextFile::read(&self.name, Some(Encoding::Utf8))?;
        Ok((file, pieces))
    }
}

arguments! {
    /// Adds text to the end of a file, unless it is somewhere in the file already.
    ///
    /// ```yaml
    /// /etc/profile:
    ///   file.append:
    ///     - text: export EDITOR=vim
    /// ```
    pub struct Append {
        pub adding: Adding as Included,
        /// Whether text that differs only in white space counts as being there.
        ignore_whitespace: bool = true,
    }
}

arguments! {
    /// Adds text to the start of a file, unless it is somewhere in the file already.
    ///
    /// ```yaml
    /// /etc/motd:
    ///   file.prepend:
    ///     - text: Authorised use only.
    /// ```
    pub struct Prepend {
        pub adding: Adding as Included,
        /// Counts the text as being there only if the file starts with it.
        header: bool = false,
    }
}

pub fn append(machine: &Observe, state: Append) -> Result<Plan> {
    let (file, pieces) = state.adding.read(machine)?;
    let old = file.terminated();
    let lines = lines_of(match state.ignore_whitespace {
        true => lacking_words(&file.text, &pieces),
        false => lacking_text(&old, &pieces),
    });
    if lines.is_empty() && state.adding.name.exists() {
        return Ok(state.adding.correct());
    }
    let new = [&*old, &joined(&lines, file.newline())].concat();
    let diff = double_spaced(&diff::unified(&old, &new));
    Ok(state.adding.plan(file, new, diff, "Appended", lines.len()))
}

pub fn prepend(machine: &Observe, state: Prepend) -> Result<Plan> {
    let (file, pieces) = state.adding.read(machine)?;
    let lines = lines_of(match state.header {
        true => pieces.iter().map(String::as_str).collect(),
        false => lacking_words(&file.text, &pieces),
    });
    let start = split_lines(&file.text).take(lines.len());
    if start.eq(lines.iter().copied()) && state.adding.name.exists() {
        return Ok(state.adding.correct());
    }
    let new = joined(&lines, file.newline()) + &file.text;
    let diff = file.diff(&new);
    Ok(state.adding.plan(file, new, diff, "Prepended", lines.len()))
}

fn lines_of(pieces: Vec<&str>) -> Vec<&str> {
    pieces.into_iter().flat_map(split_lines).collect()
}

fn joined(lines: &[&str], newline: &str) -> String {
    lines.iter().flat_map(|line| [*line, newline]).collect()
}

impl Adding {
    fn correct(&self) -> Plan {
        Plan::unchanged(format!("File {} is in correct state", self.name))
    }

    fn plan(self, file: TextFile, new: String, diff: String, verb: &str, count: usize) -> Plan {
        let name = self.name;
        let changes = map! {"diff" => if self.show_changes { &diff } else { HIDDEN_DIFF }};
        let preview = if !name.exists() {
            Outcome::pending(format!("File {name} is set to be created"))
                .with_changes(map! {"new" => &name})
        } else {
            Outcome::pending(format!("File {name} is set to be updated"))
                .with_changes(changes.clone())
        };
        let outcome = Outcome::succeeded(format!("{verb} {count} lines")).with_changes(changes);
        let effect = effects::replacing(file.path(), &new);
        Plan::change(preview, move |machine| {
            make_parent(machine, &name, self.makedirs)?;
            file.save(machine, &new, None)?;
            Ok(outcome)
        })
        .touching([effect])
    }
}

/// A diff as `file.append` shows it: an empty line after each heading, and no final newline.
fn double_spaced(diff: &str) -> String {
    let lines = diff.lines().enumerate().flat_map(|(index, line)| {
        let is_heading = index < 2 || line.starts_with("@@");
        std::iter::once(line).chain(is_heading.then_some(""))
    });
    lines.collect::<Vec<_>>().join("\n")
}
