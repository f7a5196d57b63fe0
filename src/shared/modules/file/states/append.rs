//! `file.append` and `file.prepend`.

use super::edit::source_texts;
use super::presence::make_parent;
use crate::modules::Plan;
use crate::modules::file::effects;
use crate::modules::file::install::HIDDEN_DIFF;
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
        /// A file that holds the text, or as `sources` a list of them.
        source | "sources": Vec<String> as SourceUrls,
        /// Its checksum, or as `source_hashes` a list of them.
        source_hash | "source_hashes": Vec<String> as FileUrl,
        /// How the sources are rendered.
        template: Option<String> as Language = "jinja",
        /// Variables for the template.
        _context: Option<Value> as Context,
        /// Variables that `context` may override.
        _defaults: Option<Value> as Defaults,
        /// Whether the result shows the diff.
        show_changes | "show_diff": bool = true,
    }
    ignores ["saltenv"]
}

impl Adding {
    pub fn validate(&self) -> Result<()> {
        if self.source.is_empty() && self.text.is_null() {
            refuse!("No text found to add: give `text` or `source`");
        }
        self.name.require_absolute()
    }

    fn read(self, machine: &Observe) -> Result<Addition> {
        let template = self.template.as_deref();
        let (urls, hashes) = (&self.source, &self.source_hash);
        let mut pieces = source_texts(machine, &self.name, urls, hashes, template)?;
        if pieces.is_empty() {
            pieces.extend(self.text.as_items().iter().map(Value::to_string));
        }
        Ok(Addition {
            file: TextFile::read(&self.name, Some(Encoding::Utf8))?,
            name: self.name,
            pieces,
            makedirs: self.makedirs,
            show_changes: self.show_changes,
        })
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

struct Addition {
    name: FilePath,
    file: TextFile,
    pieces: Vec<String>,
    makedirs: bool,
    show_changes: bool,
}

pub fn append(machine: &Observe, state: Append) -> Result<Plan> {
    let ignores_whitespace = state.ignore_whitespace;
    let addition = state.adding.read(machine)?;
    let file = &addition.file;
    let lines = addition.lines(|piece| match ignores_whitespace {
        true => has_words(&file.text, piece),
        false => file
            .terminated()
            .replace("\r\n", "\n")
            .contains(&piece.replace("\r\n", "\n")),
    });
    let new = file.terminated() + &addition.joined(&lines);
    let diff = double_spaced(&diff::unified(&file.terminated(), &new));
    let count = lines.len();
    Ok(addition.plan(new, diff, "Appended", count))
}

pub fn prepend(machine: &Observe, state: Prepend) -> Result<Plan> {
    let is_header = state.header;
    let addition = state.adding.read(machine)?;
    let file = &addition.file;
    let mut lines = addition.lines(|piece| !is_header && has_words(&file.text, piece));
    if split_lines(&file.text)
        .take(lines.len())
        .eq(lines.iter().copied())
    {
        lines.clear();
    }
    let new = addition.joined(&lines) + &file.text;
    let (diff, count) = (file.diff(&new), lines.len());
    Ok(addition.plan(new, diff, "Prepended", count))
}

impl Addition {
    /// The lines of the pieces that the file lacks.
    fn lines(&self, is_there: impl Fn(&str) -> bool) -> Vec<&str> {
        let missing = self.pieces.iter().filter(|piece| !is_there(piece));
        missing.flat_map(|piece| split_lines(piece)).collect()
    }

    fn joined(&self, lines: &[&str]) -> String {
        let newline = self.file.newline();
        lines.iter().flat_map(|line| [line, newline]).collect()
    }

    fn plan(self, new: String, diff: String, verb: &str, count: usize) -> Plan {
        let name = self.name;
        let changes = map! {"diff" => if self.show_changes { &diff } else { HIDDEN_DIFF }};
        let preview = if !name.exists() {
            Outcome::pending(format!("File {name} is set to be created"))
                .with_changes(map! {"new" => &name})
        } else if count > 0 {
            Outcome::pending(format!("File {name} is set to be updated"))
                .with_changes(changes.clone())
        } else {
            return Plan::unchanged(format!("File {name} is in correct state"));
        };
        let outcome = Outcome::succeeded(format!("{verb} {count} lines")).with_changes(changes);
        let effect = effects::replacing(self.file.path(), &new);
        Plan::change(preview, move |machine| {
            make_parent(machine, &name, self.makedirs)?;
            self.file.save(machine, &new, None)?;
            Ok(outcome)
        })
        .touching([effect])
    }
}

/// Whether whole lines of `text` hold the words of `piece`, whatever white space is between them.
fn has_words(text: &str, piece: &str) -> bool {
    let starts = text.match_indices('\n').map(|(index, _)| index + 1);
    let mut starts = std::iter::once(0).chain(starts);
    starts.any(|start| {
        let mut words = piece.split_whitespace();
        let rest = words.try_fold(&text[start..], |rest, word| {
            rest.trim_start().strip_prefix(word)
        });
        rest.is_some_and(|rest| rest.lines().next().is_none_or(|end| end.trim().is_empty()))
    })
}

/// A diff as `file.append` shows it: an empty line after each heading, and no final newline.
fn double_spaced(diff: &str) -> String {
    let lines = diff.lines().enumerate().flat_map(|(index, line)| {
        let is_heading = index < 2 || line.starts_with("@@");
        std::iter::once(line).chain(is_heading.then_some(""))
    });
    lines.collect::<Vec<_>>().join("\n")
}
