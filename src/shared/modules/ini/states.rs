//! The `ini` states.

use super::document::Document;
use crate::modules::file::effects;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::{Encoding, FilePath, TextFile};
use crate::system::text::is_blank;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("ini.options_absent", options_absent: OptionsAbsent),
    state!("ini.options_present", options_present: OptionsPresent),
    state!("ini.sections_absent", sections_absent: Sections),
    state!("ini.sections_present", sections_present: Sections),
];

/// The name of what stands before any heading.
const TOP: &str = "";

arguments! {
    /// The file, and how it is read.
    struct IniFile {
        /// The file.
        name: FilePath,
        /// What stands between a key and its value.
        separator: String = "=",
        /// The file's encoding.
        encoding: Option<Encoding>,
    }
}

/// An edit under way, with what a preview and a real run say about it.
struct Editor {
    file: TextFile,
    document: Document,
    notes: String,
    changes: Map,
}

impl Editor {
    fn open(ini: &IniFile) -> Result<Self> {
        ini.name.require_absolute()?;
        let file = TextFile::read(&ini.name, ini.encoding)?;
        Ok(Self {
            document: Document::parse(&file.text, &ini.separator, file.newline()),
            file,
            notes: String::new(),
            changes: Map::new(),
        })
    }

    /// A line such as "Changed key port in section web."
    fn note_key(&mut self, before: &str, section: &str, key: &Value, after: &str) {
        self.notes += &match section {
            TOP => format!("{before} {key}{after}.\n"),
            _ => format!("{before} {key} in section {section}{after}.\n"),
        };
    }

    fn record(&mut self, section: &str, key: &Value, change: impl Into<Value>) {
        if section == TOP {
            self.changes.insert(key, change);
        } else if let Value::Map(keys) = self.changes.entry(section).or_insert(Map::new().into()) {
            keys.insert(key, change);
        }
    }

    fn set_all(
        &mut self,
        section: &str,
        options: &Map,
        is_strict: bool,
        has_spaces: bool,
    ) -> Result<()> {
        let existing = self.document.options(section);
        let old = existing.clone().unwrap_or_default();
        let mut wanted = Map::new();
        for (key, value) in options {
            let (key, value) = (key.to_string(), value.to_string());
            let is_continued = |line: &str| line.starts_with([' ', '\t']);
            if key.contains('\n') || !value.lines().skip(1).all(is_continued) {
                refuse!("the option {key:?} has a further line that is not indented");
            }
            if !self.document.can_hold(&key) {
                refuse!("{key:?} would not be read back as the name of an option");
            }
            let lines = Vec::from_iter(value.trim().lines().map(str::trim_end));
            wanted.insert(key, lines.join("\n"));
        }
        let is_unwanted = |(key, _): &(&Value, _)| is_strict && !wanted.contains_key(*key);
        for (key, value) in old.iter().filter(is_unwanted) {
            let verb = match section {
                TOP => "Removed key",
                _ => "Deleted key",
            };
            self.note_key(verb, section, key, "");
            self.document.remove(section, &key.to_string());
            self.record(section, key, change(value, ()));
        }
        for (key, value) in &wanted {
            if old.get(key) == Some(value) {
                self.note_key("Unchanged key", section, key, "");
                continue;
            }
            self.note_key("Changed key", section, key, "");
            self.document
                .set(section, &key.to_string(), &value.to_string(), has_spaces);
            self.record(section, key, change(old.get(key), value));
        }
        if existing.is_none() {
            self.add_section(section, wanted)?;
        }
        Ok(())
    }

    fn add_section(&mut self, name: &str, options: Map) -> Result<()> {
        if name.contains('\n') {
            refuse!("{name:?} cannot be the name of a section");
        }
        self.document.add_section(name);
        self.changes.insert(name, change((), options));
        Ok(())
    }

    fn plan(self) -> Plan {
        if self.changes.is_empty() {
            return Plan::unchanged_with_preview("No anomaly detected", self.notes);
        }
        let text = self.document.text();
        let effect = effects::replacing(self.file.path(), &text);
        Plan::change(Outcome::pending(self.notes), move |machine| {
            self.file.save(machine, &text, None)?;
            Ok(Outcome::succeeded("Changes take effect").with_changes(self.changes))
        })
        .touching([effect])
    }
}

fn change(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! {"before" => before, "after" => after}
}

arguments! {
    /// Sets options in an INI file, which is created if it is missing.
    ///
    /// ```yaml
    /// /etc/php/php.ini:
    ///   ini.options_present:
    ///     - sections:
    ///         PHP: {memory_limit: 256M}
    /// ```
    struct OptionsPresent {
        file: IniFile as Included,
        /// Each section's options, beside those that stand before any section.
        sections: Map,
        /// Removes every other option and section.
        strict: bool = false,
        /// Writes no spaces around the separator.
        no_spaces: bool = false,
    }
}

fn options_present(_: &Observe, state: OptionsPresent) -> Result<Plan> {
    let mut editor = Editor::open(&state.file)?;
    let is_strict = state.strict && !state.sections.is_empty();
    let is_missing = |value: &Value| value.is_null() || value.as_str().is_some_and(is_blank);
    let mut names = editor.document.section_names().into_iter();
    let emptied = names.find(|name| state.sections.get(name).is_some_and(is_missing));
    if let Some(name) = emptied.filter(|_| is_strict) {
        refuse!(
            "the section {name} is empty or None, so `strict` would remove it. Write `{{}}` to \
             empty it, or leave it out to remove it"
        );
    }
    let mut top = state.sections.clone();
    top.retain(|_, value| value.as_map().is_none());
    editor.set_all(TOP, &top, is_strict, !state.no_spaces)?;

    let sections = state.sections.iter();
    let sections = sections.filter_map(|(name, body)| Some((name.to_string(), body.as_map()?)));
    let sections: indexmap::IndexMap<_, _> = sections.collect();
    for name in editor.document.section_names() {
        if is_strict && !sections.contains_key(&name) {
            editor.notes += &format!("Removed section {name}.\n");
            let options = editor.document.options(&name);
            editor.changes.insert(&name, change(options, ()));
            editor.document.remove_section(&name);
        }
    }
    for (name, options) in sections {
        editor.set_all(&name, options, is_strict, !state.no_spaces)?;
    }
    Ok(editor.plan())
}

arguments! {
    /// Removes options from an INI file.
    ///
    /// ```yaml
    /// /etc/app.ini:
    ///   ini.options_absent:
    ///     - sections:
    ///         web: [debug]
    /// ```
    struct OptionsAbsent {
        file: IniFile as Included,
        /// A list of keys for each section. A name with no list is a key before any section.
        sections: Map,
    }
}

fn options_absent(_: &Observe, state: OptionsAbsent) -> Result<Plan> {
    let mut editor = Editor::open(&state.file)?;
    for (name, keys) in state.sections {
        let (section, keys) = match keys {
            Value::List(keys) => (name.to_string(), keys),
            Value::Map(keys) => (name.to_string(), keys.keys().cloned().collect()),
            _ => (TOP.into(), vec![name]),
        };
        let mut old = editor.document.options(&section).unwrap_or_default();
        for key in keys {
            let Some(value) = old.remove(&key.to_string()) else {
                editor.note_key("Key", &section, &key, " does not exist");
                continue;
            };
            editor.note_key("Deleted key", &section, &key, "");
            editor.document.remove(&section, &key.to_string());
            editor.record(&section, &key, value);
        }
    }
    Ok(editor.plan())
}

arguments! {
    /// Adds empty sections to an INI file, or removes sections with all their options.
    ///
    /// ```yaml
    /// /etc/app.ini:
    ///   ini.sections_absent:
    ///     - sections: [legacy]
    /// ```
    struct Sections {
        file: IniFile as Included,
        /// The names of the sections.
        sections: Value = Value::Null,
    }
}

impl Sections {
    fn names(&self) -> Vec<String> {
        match &self.sections {
            Value::Map(sections) => sections.keys().map(Value::to_string).collect(),
            names => names.as_items().iter().map(Value::to_string).collect(),
        }
    }
}

fn sections_present(_: &Observe, state: Sections) -> Result<Plan> {
    let mut editor = Editor::open(&state.file)?;
    for name in state.names() {
        if editor.document.options(&name).is_some() {
            editor.notes += &format!("Section unchanged {name}.\n");
        } else {
            editor.notes += &format!("Created new section {name}.\n");
            editor.add_section(&name, Map::new())?;
        }
    }
    Ok(editor.plan())
}

fn sections_absent(_: &Observe, state: Sections) -> Result<Plan> {
    let mut editor = Editor::open(&state.file)?;
    for name in state.names() {
        let Some(options) = editor.document.options(&name).filter(|_| name != TOP) else {
            editor.notes += &format!("Section {name} does not exist.\n");
            continue;
        };
        editor.notes += &format!("Deleted section {name}.\n");
        editor.document.remove_section(&name);
        editor.changes.insert(name, options);
    }
    Ok(editor.plan())
}
