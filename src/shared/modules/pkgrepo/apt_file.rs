//! A `.list` or a deb822 `.sources` file. Edits leave the other lines as they are.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{AptEntry, read_lines, write_lines};
use crate::system::files::names_in;
use crate::system::{Act, Result};

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

/// The one-line options that hold lists, with the fields that stand for them in a stanza.
const LIST_FIELDS: [(&str, &str); 9] = [
    ("arch", "Architectures"),
    ("arch+", "Architectures-Add"),
    ("arch-", "Architectures-Remove"),
    ("lang", "Languages"),
    ("lang+", "Languages-Add"),
    ("lang-", "Languages-Remove"),
    ("target", "Targets"),
    ("target+", "Targets-Add"),
    ("target-", "Targets-Remove"),
];

/// Each other field is its option's name with capitals. apt wants most of them to be the same for
/// the binaries and the sources of one suite.
const SUITE_FIELDS: &str = "Signed-By Trusted PDiffs By-Hash Allow-Insecure Allow-Weak \
    Allow-Downgrade-To-Insecure Check-Valid-Until Valid-Until-Min Valid-Until-Max Check-Date \
    Date-Max-Future InRelease-Path Snapshot";

pub fn fits_stanza(option: &str) -> bool {
    let mut others = SUITE_FIELDS.split(' ');
    LIST_FIELDS.iter().any(|(list, _)| *list == option)
        || others.any(|field| field.to_lowercase() == option)
}

#[derive(Clone, Debug, PartialEq)]
pub struct AptFile {
    pub path: PathBuf,
    lines: Vec<String>,
}

impl AptFile {
    pub fn read(path: &Path) -> Result<Self> {
        let lines = read_lines(path)?;
        Ok(Self {
            path: path.into(),
            lines,
        })
    }

    /// Every file that apt reads.
    pub fn all() -> Result<Vec<Self>> {
        let mut names = names_in(FOLDER);
        names.retain(|name| name.ends_with(".list") || name.ends_with(".sources"));
        let paths = names.iter().map(|name| Path::new(FOLDER).join(name));
        [MAIN_LIST.into()]
            .into_iter()
            .chain(paths)
            .map(|path| Self::read(&path))
            .collect()
    }

    pub fn has_stanzas(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|ending| ending == "sources")
    }

    /// Each entry with the lines that state it. A stanza can state several.
    pub fn entries(&self) -> Vec<(Range<usize>, AptEntry)> {
        let mut entries = Vec::new();
        if !self.has_stanzas() {
            let lines = self.lines.iter().enumerate();
            return lines
                .filter_map(|(n, line)| Some((n..n + 1, AptEntry::parse(line)?)))
                .collect();
        }
        let mut start = 0;
        for stanza in self.lines.split(|line| line.trim().is_empty()) {
            let place = start..start + stanza.len();
            start = place.end + 1;
            entries.extend(
                expand(stanza)
                    .into_iter()
                    .map(|entry| (place.clone(), entry)),
            );
        }
        entries
    }

    pub fn clear(&mut self) {
        self.lines.clear();
    }

    pub fn append(&mut self, entry: &AptEntry) {
        if !self.has_stanzas() {
            return self.lines.push(entry.to_string());
        }
        if self
            .lines
            .last()
            .is_some_and(|line| !line.trim().is_empty())
        {
            self.lines.push(String::new());
        }
        let start = self.lines.len();
        self.lines
            .extend(entry.comment.as_ref().map(|comment| format!("#{comment}")));
        let fields = [
            ("Types", &entry.kind),
            ("URIs", &entry.uri),
            ("Suites", &entry.suite),
        ];
        self.lines
            .extend(fields.map(|(name, value)| format!("{name}: {value}")));
        self.replace(start..self.lines.len(), entry);
    }

    /// Puts an entry in the place of one that it overlaps.
    pub fn replace(&mut self, place: Range<usize>, entry: &AptEntry) {
        if !self.has_stanzas() {
            self.lines.splice(place, [entry.to_string()]);
            return;
        }
        let mut own = self.lines[place.clone()].to_vec();
        let mut others = split_off_places(&mut own, entry);
        for field in SUITE_FIELDS.split(' ') {
            set_field(&mut own, field, entry.option(&field.to_lowercase()));
        }
        let mut both_types = own.clone();
        set_field(&mut own, "Components", &entry.components.join(" "));
        set_field(
            &mut own,
            "Enabled",
            if entry.is_disabled { "no" } else { "" },
        );
        for (option, field) in LIST_FIELDS {
            set_field(&mut own, field, &entry.option(option).replace(',', " "));
        }
        if own != both_types {
            others.extend(split_off(&mut both_types, "Types", &entry.kind));
            set_field(&mut own, "Types", &entry.kind);
        }
        others.push(own);
        self.lines.splice(place, others.join(&String::new()));
    }

    /// Takes an entry's components, or the whole of it, out of the first one that it overlaps.
    pub fn remove(&mut self, unwanted: &AptEntry) -> bool {
        let is_meant = |(_, entry): &(_, AptEntry)| {
            entry.overlaps(unwanted) && entry.has_same_architectures(unwanted)
        };
        let Some((place, mut entry)) = self.entries().into_iter().find(is_meant) else {
            return false;
        };
        let mut lines: Vec<_> = self.lines[place.clone()].to_vec();
        entry
            .components
            .retain(|c| !unwanted.components.is_empty() && !unwanted.components.contains(c));
        if !entry.components.is_empty() {
            self.replace(place, &entry);
            return true;
        }
        let mut others = split_off_places(&mut lines, unwanted);
        others.extend(split_off(&mut lines, "Types", &entry.kind));
        self.lines.splice(place, others.join(&String::new()));
        true
    }

    /// A file in the folder that has no entry left is deleted.
    pub fn save(&self, machine: &Act) -> Result<()> {
        if self.entries().is_empty() && self.path.starts_with(FOLDER) {
            return machine.remove(&self.path).map(drop);
        }
        write_lines(machine, &self.path, &self.lines)
    }
}

/// Narrows a stanza to one word of a field, and returns a stanza for the other words, if any.
fn split_off(stanza: &mut Vec<String>, field: &str, own: &str) -> Option<Vec<String>> {
    let mut others = words(stanza, field);
    others.retain(|word| word != own);
    others.first()?;
    let mut rest = stanza.clone();
    set_field(&mut rest, field, &others.join(" "));
    set_field(stanza, field, own);
    Some(rest)
}

/// The same for an entry's address and suite. A stanza stands for every pairing of them.
fn split_off_places(stanza: &mut Vec<String>, entry: &AptEntry) -> Vec<Vec<String>> {
    let mut stated = expand(stanza).into_iter();
    let Some(stated) = stated.find(|stated| stated.overlaps(entry)) else {
        return Vec::new();
    };
    let places = [("URIs", stated.uri), ("Suites", stated.suite)].into_iter();
    places
        .filter_map(|(field, own)| split_off(stanza, field, &own))
        .collect()
}

/// The lines of a field: its own and those that continue it.
fn field_place(stanza: &[String], name: &str) -> Option<Range<usize>> {
    let is_it = |line: &String| {
        line.split_once(':')
            .is_some_and(|(found, _)| found.eq_ignore_ascii_case(name))
    };
    let start = stanza.iter().position(is_it)?;
    let more = stanza[start + 1..]
        .iter()
        .take_while(|line| line.starts_with([' ', '\t']));
    Some(start..start + 1 + more.count())
}

fn words(stanza: &[String], name: &str) -> Vec<String> {
    let text = field_place(stanza, name)
        .map(|place| stanza[place].join(" "))
        .unwrap_or_default();
    let value = text.split_once(':').map_or("", |(_, value)| value);
    value.split_whitespace().map(Into::into).collect()
}

/// The empty value removes the field.
fn set_field(stanza: &mut Vec<String>, name: &str, value: &str) {
    if words(stanza, name).join(" ") != value {
        let place = field_place(stanza, name).unwrap_or(stanza.len()..stanza.len());
        stanza.splice(
            place,
            (!value.is_empty()).then(|| format!("{name}: {value}")),
        );
    }
}

fn expand(stanza: &[String]) -> Vec<AptEntry> {
    let lists = LIST_FIELDS.map(|(option, field)| (option.into(), words(stanza, field).join(",")));
    let others = SUITE_FIELDS.split(' ');
    let others = others.map(|field| (field.to_lowercase(), words(stanza, field).join(" ")));
    let options = lists.into_iter().chain(others);
    let common = AptEntry {
        is_disabled: matches!(words(stanza, "Enabled").concat().as_str(), "no" | "false"),
        options: options.filter(|(_, value)| !value.is_empty()).collect(),
        components: words(stanza, "Components"),
        ..AptEntry::default()
    };
    let mut entries = Vec::new();
    for kind in words(stanza, "Types") {
        for uri in words(stanza, "URIs") {
            entries.extend(words(stanza, "Suites").into_iter().map(|suite| AptEntry {
                kind: kind.clone(),
                uri: uri.clone(),
                suite,
                ..common.clone()
            }));
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_one_suite_of_a_stanza_and_keeps_the_rest() {
        let text = "# note\nTypes: deb\nURIs: http://x\nSuites: a b\nComponents: main\nSigned-By:\n KEY\n\nTypes: deb";
        let mut file = AptFile {
            path: "x.sources".into(),
            lines: text.lines().map(Into::into).collect(),
        };
        let unwanted = AptEntry::parse("deb http://x/ b main").unwrap();
        assert!(file.remove(&unwanted) && !file.remove(&unwanted));
        assert_eq!(file.lines.join("\n"), text.replace("a b", "a"));
    }

    #[test]
    fn an_edit_spares_the_other_entries_of_its_stanza() {
        let text = "Types: deb deb-src
URIs: http://x
Suites: a b
Components: main";
        let mut file = AptFile {
            path: "x.sources".into(),
            lines: text.lines().map(Into::into).collect(),
        };
        assert!(file.remove(&AptEntry::parse("deb-src http://x a main").unwrap()));
        let (place, mut entry) = file.entries().remove(0);
        entry.is_disabled = true;
        file.replace(place, &entry);
        let stated = file.entries().into_iter();
        let stated = stated.map(|(_, e)| format!("{} {} {}", e.kind, e.suite, e.is_disabled));
        assert_eq!(
            Vec::from_iter(stated),
            ["deb-src b false", "deb b true", "deb a false"]
        );
    }
}
