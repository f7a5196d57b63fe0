//! Searching and replacing with a regular expression, for the function and the state alike.

use std::cell::OnceCell;

use crate::declare::FromValue;
use crate::system::files::{Encoding, FilePath, TextFile};
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::value::pattern::{Flags, Regex, escape};
use crate::value::text::MARK;
use crate::{arguments, refuse};

/// What the name of an edited file's old copy ends with. `False` keeps none.
pub struct BackupSuffix(pub Option<String>);

impl FromValue for BackupSuffix {
    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(true) => Ok(Self(Some(".bak".into()))),
            value if value.is_truthy() => String::from_value(value).map(Some).map(Self),
            _ => Ok(Self(None)),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self(None))
    }
}

impl crate::declare::DefaultFor<BackupSuffix> for &str {
    fn build(self) -> BackupSuffix {
        BackupSuffix(Some(self.into()))
    }
}

arguments! {
    /// What is kept and shown of an edit.
    pub struct Saving {
        /// What the name of the old file's copy ends with, or `False`.
        pub backup: BackupSuffix = ".bak",
        /// Whether the result shows the diff.
        pub show_changes | "show_diff": bool = true,
    }
}

/// Keeps what checking it has compiled, since that costs more than matching.
struct Pattern {
    text: String,
    compiled: OnceCell<Regex>,
}

impl FromValue for Pattern {
    fn from_value(value: Value) -> Result<Self, String> {
        Ok(Self {
            text: String::from_value(value)?,
            compiled: OnceCell::new(),
        })
    }
}

/// Python's flags, by number or name.
fn flags(given: &Value) -> Result<Flags> {
    let mut bits = 0;
    for flag in given.as_items() {
        let named = || Flags::bit_named(&flag.to_string());
        match flag.as_int().or_else(named) {
            Some(bit) => bits |= bit,
            None => refuse!("Invalid re flag given: {flag}"),
        }
    }
    Ok(Flags::from_bits(bits))
}

arguments! {
    /// Replaces what a regular expression finds in a file. The function returns the diff.
    ///
    /// ```yaml
    /// /etc/ssh/sshd_config:
    ///   file.replace:
    ///     - pattern: '^#?PermitRootLogin .*'
    ///     - repl: PermitRootLogin no
    ///     - append_if_not_found: True
    /// ```
    pub struct Replace {
        /// The file, also known as `path`.
        pub name | "path": FilePath,
        /// A regular expression in Python's syntax.
        pattern: Pattern,
        /// What takes the place of each match. `\1` and `\g<name>` are its groups.
        repl: String,
        /// The most matches to replace, or 0 for all.
        count: usize = 0,
        /// Python's flags, as a number or a list of names.
        flags: Value = "MULTILINE",
        /// Has no effect: the file is read whole.
        _bufsize: Option<Value>,
        /// Adds a last line if nothing matches.
        append_if_not_found: bool = false,
        /// Adds a first line if nothing matches.
        prepend_if_not_found: bool = false,
        /// That line. By default, `repl`.
        not_found_content: Option<String>,
        pub saving: Saving as Included,
        /// Does nothing if there is no such file.
        pub ignore_if_missing: bool = false,
        /// Takes backslashes in `repl` as they are.
        backslash_literal: bool = false,
        /// The file's encoding.
        encoding: Option<Encoding>,
        /// Makes the function return the diff and change nothing.
        pub dry_run: bool = false,
        /// Makes the function return whether anything matches, and change nothing.
        pub search_only: bool = false,
    }
    ignores ["preserve_inode"]
}

impl Replace {
    pub fn validate(&self) -> Result<()> {
        if self.append_if_not_found && self.prepend_if_not_found {
            refuse!("Only one of append and prepend_if_not_found is permitted");
        }
        if self.pattern.text.is_empty() {
            refuse!("`pattern` is empty, and would match between any two characters");
        }
        self.regex().map(drop)
    }

    fn regex(&self) -> Result<&Regex> {
        let Pattern { text, compiled } = &self.pattern;
        if let Some(regex) = compiled.get() {
            return Ok(regex);
        }
        let regex = Regex::new(text, self.flags()?)?;
        Ok(compiled.get_or_init(|| regex))
    }

    fn read(&self) -> Result<TextFile> {
        let mut file = TextFile::read(&self.name, self.encoding)?;
        let pattern = &self.pattern.text;
        if pattern.contains(MARK) || pattern.to_lowercase().contains(r"\ufeff") {
            file.expose_mark();
        }
        Ok(file)
    }

    fn flags(&self) -> Result<Flags> {
        let mut flags = flags(&self.flags)?;
        // With no encoding Salt matches bytes, among which only ASCII has letters and digits.
        flags.ascii |= self.encoding.is_none();
        Ok(flags)
    }

    /// The file as it is, and its text as it should be.
    pub fn edit(&self) -> Result<(TextFile, String)> {
        self.validate()?;
        let (file, mut flags) = (self.read()?, self.flags()?);
        let template = match self.backslash_literal {
            true => &self.repl.replace('\\', r"\\"),
            false => &self.repl,
        };
        let pattern = self.regex()?;
        let (new, count) = pattern.sub(template, &file.text, self.count)?;
        if count > 0 || !(self.append_if_not_found || self.prepend_if_not_found) {
            return Ok((file, new));
        }

        let line = self.not_found_content.as_ref().unwrap_or(&self.repl);
        // An escape such as `\t` is read now, or the next run would change the line again.
        let line = &match pattern.sub(template, line, self.count)? {
            (read, 1)
                if line.contains('\\') && pattern.sub(template, &read, self.count)?.0 == read =>
            {
                read
            }
            _ => line.clone(),
        };
        flags.multiline = true;
        let whole_line = Regex::new(&format!(r"^{}\r?$", escape(line)), flags)?;
        let new = match whole_line.search(&file.text)? {
            Some(_) => new,
            None if self.prepend_if_not_found => [line, file.newline(), &file.text].concat(),
            None => [&file.terminated(), line, file.newline()].concat(),
        };
        Ok((file, new))
    }
}

pub fn replace(machine: &Act, wanted: Replace) -> Result<Value> {
    if !is_present(&wanted.name, wanted.ignore_if_missing)? {
        return Ok(false.into());
    }
    if wanted.search_only {
        if wanted.append_if_not_found || wanted.prepend_if_not_found {
            refuse!("search_only cannot be used with append/prepend_if_not_found");
        }
        let regex = wanted.regex()?;
        return Ok(regex.search(&wanted.read()?.text)?.is_some().into());
    }
    let (file, new) = wanted.edit()?;
    if new != file.text && !wanted.dry_run {
        file.save(machine, &new, wanted.saving.backup.0.as_deref())?;
    }
    Ok(file.changes(&new, wanted.saving.show_changes))
}

fn is_present(path: &FilePath, may_be_missing: bool) -> Result<bool> {
    if !path.exists() && !may_be_missing {
        refuse!("File not found: {path}");
    }
    Ok(path.exists())
}

arguments! {
    /// Whether a regular expression finds anything in a file.
    ///
    /// ```sh
    /// salina '*' file.search /etc/ssh/sshd_config '^PermitRootLogin no$'
    /// ```
    pub struct Search {
        /// The file.
        path: FilePath,
        /// A regular expression in Python's syntax.
        pattern: String,
        /// Python's flags, as a number or a list of names.
        flags: Value = "MULTILINE",
        /// Has no effect: the file is read whole.
        _bufsize: Option<Value>,
        /// Gives `False` if there is no such file.
        ignore_if_missing: bool = false,
        /// Adds `MULTILINE` to the flags.
        multiline: bool = false,
        /// The file's encoding.
        encoding: Option<Encoding>,
    }
}

pub fn search(_: &Observe, wanted: Search) -> Result<bool> {
    if !is_present(&wanted.path, wanted.ignore_if_missing)? {
        return Ok(false);
    }
    let mut flags = flags(&wanted.flags)?;
    flags.multiline |= wanted.multiline;
    let file = TextFile::read(&wanted.path, wanted.encoding)?;
    let regex = Regex::new(&wanted.pattern, flags)?;
    Ok(regex.search(&file.text)?.is_some())
}
