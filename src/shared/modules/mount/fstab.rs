//! The file systems that are mounted at boot.

use crate::refuse;
use crate::system::lines::{Edit, Lines};
use crate::system::process::Command;
use crate::system::{Act, Result};

/// What `match_on` calls each field.
const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];

const ESCAPES: [(&str, &str); 4] = [
    (" ", "\\040"),
    ("\t", "\\011"),
    ("\n", "\\012"),
    ("#", "\\043"),
];

/// Undoes the escapes of fstab and `/proc`. Trees written for Salt hold them too, or `\ `.
pub fn unescape(field: &str) -> String {
    let field = field.replace("\\ ", " ");
    ESCAPES
        .iter()
        .fold(field, |text, (plain, code)| text.replace(code, plain))
}

/// Only a leading `#` needs its escape, and `sshfs#host:` must keep its own.
fn escape(field: &str) -> String {
    let needed = ESCAPES
        .iter()
        .filter(|(plain, _)| *plain != "#" || field.starts_with('#'));
    needed.fold(field.into(), |text: String, (plain, code)| {
        text.replace(plain, code)
    })
}

/// A mount point without its trailing slash.
pub fn place(path: &str) -> String {
    match unescape(path).trim_end_matches('/') {
        "" if path.starts_with('/') => "/".into(),
        trimmed => trimmed.into(),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub device: String,
    pub place: String,
    pub kind: String,
    pub options: Vec<String>,
    pub dump: u32,
    pub pass: u32,
}

impl Entry {
    pub fn new(device: &str, at: &str, kind: &str, options: &[String]) -> Self {
        let mut options: Vec<_> = options
            .iter()
            .flat_map(|o| o.split(','))
            .map(unescape)
            .collect();
        if options.is_empty() {
            options.push("defaults".into());
        }
        Self {
            device: unescape(device),
            place: place(at),
            kind: kind.into(),
            options,
            dump: 0,
            pass: 0,
        }
    }

    pub fn is_bind(&self) -> bool {
        self.options.iter().any(|o| o == "bind" || o == "rbind")
    }

    /// `more` follows the entry's own options.
    pub fn mount<'a>(&self, machine: &'a Act, more: &str) -> Command<'a> {
        let options = self.options.join(",") + more;
        let mount = machine.command("mount").args(["-o", &options]);
        mount.args(["-t", &self.kind, &self.device, &self.place])
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line
            .split_whitespace()
            .take_while(|field| !field.starts_with('#'));
        let (device, at, kind) = (fields.next()?, fields.next()?, fields.next()?);
        let entry = Self::new(device, at, kind, fields.next().map(String::from).as_slice());
        let mut number = || fields.next().and_then(|n| n.parse().ok()).unwrap_or(0);
        Some(Self {
            dump: number(),
            pass: number(),
            ..entry
        })
    }

    fn line(&self) -> String {
        let [device, place, kind] = [&self.device, &self.place, &self.kind].map(|f| escape(f));
        let (options, dump, pass) = (escape(&self.options.join(",")), self.dump, self.pass);
        format!("{device}\t\t{place}\t{kind}\t{options}\t{dump} {pass}")
    }

    /// The fields as they compare, where the order of options does not count.
    fn fields(&self) -> [String; 6] {
        let mut options = self.options.clone();
        options.sort();
        let [device, place, kind] = [&self.device, &self.place, &self.kind].map(String::clone);
        let [dump, pass] = [self.dump, self.pass].map(|number| number.to_string());
        [device, place, kind, options.join(","), dump, pass]
    }

    /// Tells the entries that are an earlier form of this one. One device may be mounted in many
    /// places, so by default the place decides. Swap has none.
    pub fn matcher(
        &self,
        fstab: &Fstab,
        match_on: &[String],
    ) -> Result<impl Fn(&Self) -> bool + use<>> {
        let is_twin = |old: Self| old.place == self.place && old.device == self.device;
        let names: Vec<&str> = match match_on {
            [first, ..] if first != "auto" => match_on.iter().map(String::as_str).collect(),
            _ if self.kind == "swap" || !self.place.starts_with('/') => vec!["device"],
            // Mounts can be stacked in one place.
            _ if fstab.entries().any(is_twin) => vec!["name", "device"],
            _ => vec!["name"],
        };
        if let Some(unknown) = names.iter().find(|name| !FIELDS.contains(name)) {
            refuse!(
                "`match_on` has {unknown}, and may have only {}",
                FIELDS.join(", ")
            );
        }
        let (own, counts) = (self.fields(), FIELDS.map(|field| names.contains(&field)));
        Ok(move |other: &Self| {
            let other = other.fields();
            (0..FIELDS.len()).all(|index| !counts[index] || own[index] == other[index])
        })
    }
}

pub struct Fstab(Lines);

impl Fstab {
    pub fn read(path: &str) -> Result<Self> {
        Lines::read(path).map(Self)
    }

    pub fn save(&self, machine: &Act) -> Result<()> {
        self.0.save(machine)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().filter_map(|line| Entry::parse(&line))
    }

    pub fn set(&mut self, entry: &Entry, matches: impl Fn(&Entry) -> bool) -> Result<Edit> {
        if self.entries().any(|old| old.fields() == entry.fields()) {
            return Ok(Edit::Unchanged);
        }
        self.0.set(
            |line| Entry::parse(line).is_some_and(|old| matches(&old)),
            &entry.line(),
        )
    }

    /// Whether there was such an entry.
    pub fn remove(&mut self, place: &str, device: Option<&str>) -> bool {
        let matches =
            |old: Entry| old.place == place && device.is_none_or(|d| old.device == unescape(d));
        self.0
            .remove(|line| Entry::parse(line).is_some_and(matches))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_stays_inside_its_field() {
        let entry = Entry::new("#//nas/my share", "/mnt/a\nb c/", "cifs", &[]);
        assert_eq!(entry.line().split_whitespace().count(), 6);
        assert_eq!(Entry::parse(&entry.line()), Some(entry));
    }
}
