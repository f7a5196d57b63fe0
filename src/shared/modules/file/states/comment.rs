//! `file.comment` and `file.uncomment`.

use super::edit::{self, require_file};
use crate::modules::Plan;
use crate::modules::file::replace::BackupSuffix;
use crate::protocol::Outcome;
use crate::system::files::{FilePath, TextFile};
use crate::system::{Observe, Result};
use crate::value::pattern::{Flags, Regex, escape};
use crate::{arguments, map, refuse};

arguments! {
    /// The lines of a file, and their comment sign.
    pub struct Lines {
        /// The file.
        name: FilePath,
        /// A regular expression for the line as it is without the comment sign.
        regex: String,
        /// The comment sign.
        char: String = "#",
        /// What the name of the old file's copy ends with, or `False`.
        backup: BackupSuffix = ".bak",
    }
}

impl Lines {
    pub fn validate(&self) -> Result<()> {
        self.name.require_absolute()?;
        after("", &self.regex).map(drop)
    }
}

arguments! {
    /// Comments out the lines that start with a match.
    ///
    /// ```yaml
    /// /etc/fstab:
    ///   file.comment:
    ///     - regex: ^/swapfile
    /// ```
    pub struct Comment {
        pub lines: Lines as Included,
        /// Succeeds where no line matches, commented or not.
        ignore_missing: bool = false,
    }
}

pub fn comment(_: &Observe, wanted: Comment) -> Result<Plan> {
    let state = wanted.lines;
    require_file(&state.name)?;
    let file = TextFile::read(&state.name, None)?;
    let sign = &state.char;
    let active = after("", &state.regex)?;
    let mut new = String::new();
    for line in file.lines() {
        if !line.trim_start().starts_with(sign) && active.match_start(line)?.is_some() {
            new += sign;
        }
        new += line;
    }
    if new != file.text {
        return Ok(plan(state, file, new, "Commented"));
    }
    let commented = after(&format!(r"{}[ \t]*", escape(sign)), &state.regex)?;
    if commented.search(&file.text)?.is_some() {
        Ok(Plan::unchanged("Pattern already commented"))
    } else if wanted.ignore_missing {
        let comment = "Pattern not found and ignore_missing set to True";
        Ok(Plan::unchanged(comment))
    } else {
        let unanchored = state.regex.trim_start_matches('^').trim_end_matches('$');
        refuse!("{unanchored}: Pattern not found")
    }
}

arguments! {
    /// Takes the comment sign off the lines that start with it and then a match.
    ///
    /// ```yaml
    /// /etc/locale.gen:
    ///   file.uncomment:
    ///     - regex: en_GB.UTF-8
    /// ```
    pub struct Uncomment {
        pub lines: Lines as Included,
    }
}

pub fn uncomment(_: &Observe, Uncomment { lines: state }: Uncomment) -> Result<Plan> {
    require_file(&state.name)?;
    let file = TextFile::read(&state.name, None)?;
    let commented = after(&format!(r"{}\s*", escape(&state.char)), &state.regex)?;
    let mut new = String::new();
    for line in file.lines() {
        new += match commented.match_start(line)? {
            Some(_) => line.trim_start_matches(|c| state.char.contains(c)),
            None => line,
        };
    }
    if new != file.text {
        Ok(plan(state, file, new, "Uncommented"))
    } else if after(r"^[ \t]*", &state.regex)?.search(&new)?.is_some() {
        Ok(Plan::unchanged("Pattern already uncommented"))
    } else {
        refuse!("{}: Pattern not found", state.regex)
    }
}

/// The user's expression, less its `^`, after a prefix. Flags such as `(?i)` stay in front.
fn after(prefix: &str, regex: &str) -> Result<Regex> {
    if regex.trim_start_matches('^').is_empty() {
        refuse!("`regex` is empty, and would match every line. If that is intended, write `.*`");
    }
    let is_flags = |(group, _): &(&str, &str)| group.chars().all(|c| c.is_ascii_alphabetic());
    let opened = regex.strip_prefix("(?").unwrap_or_default();
    let (flags, rest) = match opened.split_once(')').filter(is_flags) {
        Some((group, rest)) => (format!("(?{group})"), rest),
        None => (String::new(), regex),
    };
    let pattern = format!("{flags}{prefix}(?:{})", rest.trim_start_matches('^'));
    let multiline = Flags {
        multiline: true,
        ..Flags::default()
    };
    Ok(Regex::new(&pattern, multiline)?)
}

fn plan(Lines { name, backup, .. }: Lines, file: TextFile, new: String, verb: &str) -> Plan {
    let preview = Outcome::pending(format!("File {name} is set to be updated"))
        .with_changes(map! {&name => "updated"});
    let outcome = Outcome::succeeded(format!("{verb} lines successfully"))
        .with_changes(map! {"diff" => file.diff(&new)});
    edit::plan(file, new, backup.0, [preview, outcome])
}
