//! `file.keyvalue`.

use std::collections::{BTreeSet, HashMap};

use super::edit;
use crate::modules::Plan;
use crate::modules::file::install::HIDDEN_DIFF;
use crate::protocol::Outcome;
use crate::system::files::{FilePath, TextFile};
use crate::system::prefixes::Prefixes;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Sets keys in a file of `key=value` lines.
    ///
    /// ```yaml
    /// /etc/ssh/sshd_config:
    ///   file.keyvalue:
    ///     - key_values: {PermitRootLogin: 'no'}
    ///     - separator: ' '
    ///     - uncomment: '# '
    ///     - append_if_not_found: True
    /// ```
    pub struct Keyvalue {
        /// The file.
        name: FilePath,
        /// One key.
        key: Option<String>,
        /// Its value.
        value: Option<Value>,
        /// Several keys and their values.
        key_values: Map,
        /// What stands between a key and its value, with any spaces.
        separator: String = "=",
        /// Adds missing keys at the end.
        append_if_not_found: bool = false,
        /// Adds missing keys at the start.
        prepend_if_not_found: bool = false,
        /// Whether the result shows the diff.
        show_changes | "show_diff": bool = true,
        /// Does nothing if there is no such file.
        ignore_if_missing: bool = false,
        /// Creates the file if there is none.
        create_if_missing: bool = false,
        /// How many lines a key may have, or -1 for any number. Further ones are removed.
        count: i64 = 1,
        /// Characters to take off the start of a line that then has the key.
        uncomment: Option<String>,
        /// Matches keys in either case.
        key_ignore_case: bool = false,
        /// Takes a value in another case as right.
        value_ignore_case: bool = false,
        /// Removes every line that starts with none of the keys.
        prune: bool = false,
    }
    ignores ["search_only"]
}

struct Setting {
    key: String,
    value: Value,
    /// How many lines have had this key so far.
    seen: i64,
}

impl Setting {
    fn line(&self, start: &str, newline: &str) -> String {
        [
            start,
            self.value.to_string().trim_end_matches('\n'),
            newline,
        ]
        .concat()
    }
}

/// Finds a line's setting without trying each.
struct Keys<'a> {
    lengths: BTreeSet<usize>,
    /// The first setting for each length and folded key.
    places: HashMap<(usize, String), usize>,
    starts: Prefixes<'a>,
}

impl<'a> Keys<'a> {
    fn new(settings: &[Setting], folded_keys: &'a [String]) -> Self {
        let mut places = HashMap::new();
        for (place, (setting, key)) in settings.iter().zip(folded_keys).enumerate() {
            let name = (setting.key.trim_end().len(), key.trim_end().to_owned());
            places.entry(name).or_insert(place);
        }
        Self {
            lengths: places.keys().map(|(length, _)| *length).collect(),
            places,
            starts: Prefixes::new(folded_keys.iter().map(String::as_str)),
        }
    }
}

/// The new text, and Salt's own kind of diff for it.
#[derive(Default)]
struct Rewrite {
    text: String,
    diff: Vec<String>,
    changed: usize,
    pruned: usize,
}

pub fn validate(state: &Keyvalue) -> Result<()> {
    state.settings().map(drop)
}

pub fn keyvalue(_: &Observe, state: Keyvalue) -> Result<Plan> {
    let name = &state.name;
    let mut settings = state.settings()?;
    if !name.exists() && !state.create_if_missing {
        return match state.ignore_if_missing {
            true => Ok(Plan::unchanged(format!("unable to open {name}"))),
            false => refuse!("unable to open {name}"),
        };
    }
    let file = TextFile::read(name, None)?;
    let mut rewrite = Rewrite::default();
    let fold = |setting: &Setting| folded(&setting.key, state.key_ignore_case);
    let folded_keys = Vec::from_iter(settings.iter().map(fold));
    let (keys, newline) = (Keys::new(&settings, &folded_keys), file.newline());
    for line in file.lines() {
        state.take_line(line, newline, &keys, &mut settings, &mut rewrite);
    }
    state.add_missing(&settings, newline, &mut rewrite);
    if rewrite.text == file.text {
        return Ok(Plan::unchanged(""));
    }

    let (changed, pruned) = (rewrite.changed, rewrite.pruned);
    let mut foreseen =
        format!("File {name} is set to be changed ({changed} lines modified, {pruned} deleted)");
    let mut changes = map! {"diff" => HIDDEN_DIFF};
    if state.show_changes {
        foreseen += &format!("\nPredicted diff:\n\r\t\t{}", rewrite.diff.join("\r\t\t"));
        changes.insert("diff", rewrite.diff.concat());
    }
    let preview = Outcome::pending(foreseen).with_changes(changes.clone());
    let outcome = Outcome::succeeded(format!("Changed {changed}, deleted {pruned} lines"));
    let outcomes = [preview, outcome.with_changes(changes)];
    Ok(edit::plan(file, rewrite.text, None, outcomes))
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case {
        text.to_lowercase()
    } else {
        text.into()
    }
}

impl Keyvalue {
    fn settings(&self) -> Result<Vec<Setting>> {
        let pairs = match (&self.key, &self.value) {
            (Some(_), Some(_)) if !self.key_values.is_empty() => {
                refuse!("file.keyvalue can not combine key_values with key and value")
            }
            (Some(key), Some(value)) => map! {key => value},
            _ if self.key_values.is_empty() => {
                refuse!("file.keyvalue key and value not supplied and key_values is empty")
            }
            _ => self.key_values.clone(),
        };
        if self.separator.is_empty() {
            refuse!("`separator` cannot be empty");
        }
        let setting = |(key, value): (Value, Value)| {
            if key.is_null() || key.as_str() == Some("") {
                refuse!("a key cannot be empty");
            }
            let key = key.to_string();
            if format!("{key}{value}").trim_end().contains('\n') {
                refuse!("the key {key:?} and its value must fit on one line");
            }
            let seen = 0;
            Ok(Setting { key, value, seen })
        };
        pairs.into_iter().map(setting).collect()
    }

    /// The key as a line spells it and the value, if the line sets a key of this length. Any white
    /// space may stand around the separator.
    fn split<'a>(&self, line: &'a str, length: usize) -> Option<(&'a str, &'a str)> {
        let (found, rest) = line.split_at_checked(length)?;
        let value = match self.separator.trim() {
            "" => rest.strip_prefix([' ', '\t'])?,
            sign => rest.trim_start().strip_prefix(sign)?,
        };
        Some((found, value.trim_start_matches([' ', '\t'])))
    }

    fn take_line(
        &self,
        line: &str,
        newline: &str,
        keys: &Keys,
        settings: &mut [Setting],
        into: &mut Rewrite,
    ) {
        let signs = self.uncomment.as_deref().unwrap_or_default();
        let uncommented = line.trim_start_matches(|c| signs.contains(c));
        let is_commented = !line[..line.len() - uncommented.len()].trim().is_empty();
        let bare = if is_commented {
            uncommented
        } else {
            line.trim_start()
        };
        let fold = |key: &str| folded(key, self.key_ignore_case);
        if self.prune && keys.starts.of(fold(bare).as_bytes()).next().is_none() {
            into.diff.push(format!("- {line}"));
            into.pruned += 1;
            return;
        }
        let found = keys.lengths.iter().filter_map(|&length| {
            let (key, value) = self.split(bare, length)?;
            Some((*keys.places.get(&(length, fold(key)))?, key, value))
        });
        let Some((place, key, value)) = found.min() else {
            into.text += line;
            return;
        };
        let setting = &mut settings[place];

        let fold = |value: &str| folded(value.trim(), self.value_ignore_case);
        let is_needed = setting.seen < self.count;
        let is_surplus = !is_needed && self.count >= 0;
        // A further line that is indented belongs to a section, such as a `Match` of sshd's.
        let is_right = match bare.len() < line.len() {
            true if !is_needed => true,
            _ => !is_commented && !is_surplus && fold(value) == fold(&setting.value.to_string()),
        };
        setting.seen += i64::from(is_needed || bare.len() == line.len());
        if is_right {
            into.text += line;
            return;
        }
        into.diff.push(format!("- {line}"));
        into.changed += 1;
        if !is_surplus {
            let indent = if is_commented {
                ""
            } else {
                &line[..line.len() - bare.len()]
            };
            // A line that is spaced in its own way stays so.
            let separator = match bare[key.len()..].starts_with(&self.separator) {
                true => &self.separator,
                false => &bare[key.len()..bare.len() - value.len()],
            };
            let line = setting.line(&[indent, key, separator].concat(), newline);
            into.diff.push(match python_type(&setting.value) {
                Some(kind) => format!("+ {} (from {kind} type)\n", line.trim_end()),
                None => format!("+ {line}"),
            });
            into.text += &line;
        }
    }

    fn add_missing(&self, settings: &[Setting], newline: &str, into: &mut Rewrite) {
        let missing = settings.iter().filter(|s| s.seen == 0 && self.count != 0);
        let mut lines =
            Vec::from_iter(missing.map(|s| s.line(&[&*s.key, &self.separator].concat(), newline)));
        let appends = self.append_if_not_found || !self.name.exists();
        if lines.is_empty() || !(appends || self.prepend_if_not_found) {
            return;
        }
        into.changed += lines.len();
        let added = |line: &String| format!("+ {line}");
        if appends {
            if !into.text.is_empty() && !into.text.ends_with('\n') {
                into.text += newline;
            }
            into.text += &lines.concat();
            into.diff.push("- <EOF>\n".into());
            into.diff.extend(lines.iter().map(added));
            into.diff.push("+ <EOF>\n".into());
        } else {
            lines.reverse();
            into.text.insert_str(0, &lines.concat());
            into.diff.splice(..0, lines.iter().map(added));
            into.diff.insert(0, "  <SOF>\n".into());
        }
    }
}

/// The diff points out a value that YAML did not read as text, such as an unquoted `yes`.
fn python_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Bool(_) => Some("bool"),
        Value::Int(_) => Some("int"),
        Value::Float(_) => Some("float"),
        Value::Null => Some("NoneType"),
        _ => None,
    }
}
