//! The policy's rules for files and ports, as semanage lists them.

use std::rc::Rc;

use super::semanage;
use crate::declare::{DefaultFor, FromValue};
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileType {
    pub letter: &'static str,
    pub words: &'static str,
}

const FILE_TYPES: [(&str, &str); 8] = [
    ("a", "all files"),
    ("f", "regular file"),
    ("d", "directory"),
    ("c", "character device"),
    ("b", "block device"),
    ("s", "socket"),
    ("l", "symbolic link"),
    ("p", "named pipe"),
];

impl FileType {
    fn named(name: &str) -> Option<Self> {
        let mut all = FILE_TYPES.into_iter();
        let (letter, words) = all.find(|(letter, words)| name == *letter || name == *words)?;
        Some(Self { letter, words })
    }
}

impl FromValue for FileType {
    fn from_value(value: Value) -> Result<Self, String> {
        Self::named(&value.to_string()).ok_or("must be a, f, d, c, b, s, l or p".into())
    }
}

impl DefaultFor<FileType> for &'static str {
    fn build(self) -> FileType {
        let (letter, words) = FILE_TYPES[0];
        FileType::named(self).unwrap_or(FileType { letter, words })
    }
}

/// A security context. A part that it lacks is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub user: String,
    pub role: String,
    pub kind: String,
    pub level: String,
}

impl Label {
    pub fn parse(text: &str) -> Self {
        let [user, role, kind, level] = match Vec::from_iter(text.splitn(4, ':'))[..] {
            [user, role, kind, level] => [user, role, kind, level],
            [user, role, kind] => [user, role, kind, ""],
            // How semanage lists the type that it takes as `<<none>>`.
            ["<<None>>"] => ["", "", "<<none>>", ""],
            _ => [""; 4],
        }
        .map(String::from);
        Self {
            user,
            role,
            kind,
            level,
        }
    }

    /// Under the names that Salt gives them.
    pub fn parts(&self) -> [(&'static str, &String); 4] {
        [
            ("sel_user", &self.user),
            ("sel_role", &self.role),
            ("sel_type", &self.kind),
            ("sel_level", &self.level),
        ]
    }
}

struct FileListing(String);

/// The rule for the files that a pattern matches.
pub struct FileRule {
    pub pattern: String,
    pub filetype: FileType,
}

impl FileRule {
    fn find(&self, listing: &str) -> Option<Label> {
        listing.lines().find_map(|line| {
            let rest = line.strip_prefix(&self.pattern)?.strip_prefix(' ')?;
            let label = rest.trim_start().strip_prefix(self.filetype.words)?;
            Some(Label::parse(label.trim()))
        })
    }

    /// The label in force, which is the local one if there is one.
    pub fn label(&self, machine: &Observe) -> Result<Option<Label>> {
        let list = || semanage(machine, &["fcontext", "--list", "--noheading"]).map(FileListing);
        Ok(self.find(&machine.observe(list)?.0))
    }

    pub fn local_label(&self, machine: &Observe) -> Result<Option<Label>> {
        let list = ["fcontext", "--list", "--noheading", "--locallist"];
        Ok(self.find(&semanage(machine, &list)?))
    }

    /// The call that adds, modifies or deletes it. An empty value leaves its option out.
    pub fn command(&self, verb: &str, [kind, user, level]: [&str; 3]) -> Vec<String> {
        let options = [
            ("ftype", self.filetype.letter),
            ("type", kind),
            ("seuser", user),
            ("range", level),
        ];
        command("fcontext", verb, &options, &self.pattern)
    }
}

fn command(subject: &str, verb: &str, options: &[(&str, &str)], operand: &str) -> Vec<String> {
    let given = options.iter().filter(|(_, value)| !value.is_empty());
    let mut words = vec!["semanage".into(), subject.into(), format!("--{verb}")];
    words.extend(given.map(|(name, value)| format!("--{name}={value}")));
    words.push(operand.into());
    words
}

struct PortListings {
    all: String,
    local: String,
}

/// The rule for one port, or for one range as a whole.
pub struct PortRule {
    protocol: String,
    ports: String,
}

#[derive(Clone, PartialEq)]
pub struct PortLabel {
    pub kind: String,
    pub range: String,
    pub is_local: bool,
    /// All the ports of this type and protocol.
    siblings: String,
}

impl PortRule {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = text.split_once('/').and_then(|(protocol, ports)| {
            let (low, high) = ports.split_once('-').unwrap_or((ports, ports));
            Some((
                protocol,
                low.parse::<u16>().ok()?,
                high.parse::<u16>().ok()?,
            ))
        });
        let (protocol, ports) = match parsed {
            Some((protocol @ ("tcp" | "udp" | "sctp" | "dccp"), low @ 1.., high))
                if low <= high =>
            {
                let last = (low < high).then(|| format!("-{high}"));
                (
                    protocol.into(),
                    format!("{low}{}", last.unwrap_or_default()),
                )
            }
            _ => refuse!(
                "{text:?} is no port: write the name as tcp/8080 or udp/6000-6010, or give \
                 `protocol` and `port`"
            ),
        };
        Ok(Self { protocol, ports })
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.protocol, self.ports)
    }

    fn listings(machine: &Observe) -> Result<Rc<PortListings>> {
        machine.observe(|| {
            Ok(PortListings {
                all: semanage(machine, &["port", "--list", "--noheading"])?,
                local: semanage(machine, &["port", "--extract"])?,
            })
        })
    }

    /// The label in force. The full listing also has a rule of the policy that a local one hides.
    pub fn label(&self, machine: &Observe) -> Result<Option<PortLabel>> {
        let listings = Self::listings(machine)?;
        // Such as `port -a -t http_port_t -r 's0' -p tcp 8081`.
        let ending = format!(" -p {} {}", self.protocol, self.ports);
        let local = listings.local.lines().find(|line| line.ends_with(&ending));
        let option = |name| {
            let mut words = local?.split(' ').skip_while(|word| *word != name);
            Some(words.nth(1)?.trim_matches('\''))
        };
        Ok(listings.all.lines().find_map(|line| {
            let (kind, rest) = line.split_once(' ')?;
            let siblings = rest.trim().strip_prefix(&self.protocol)?.trim();
            let is_listed = siblings.split(", ").any(|ports| ports == self.ports);
            (is_listed && option("-t").is_none_or(|local| local == kind)).then(|| PortLabel {
                kind: kind.into(),
                range: option("-r").unwrap_or("s0").into(),
                is_local: local.is_some(),
                siblings: siblings.into(),
            })
        }))
    }

    /// A label as a state's changes show it.
    pub fn shown(&self, label: Option<&PortLabel>) -> Option<Map> {
        label.map(|label| self.entry(&label.kind, &label.siblings))
    }

    /// The same for a rule that is yet to be made.
    pub fn planned(&self, kind: &str) -> Map {
        self.entry(kind, &self.ports)
    }

    fn entry(&self, kind: &str, ports: &str) -> Map {
        map! {"sel_type" => kind, "protocol" => &self.protocol, "port" => ports}
    }

    pub fn command(&self, verb: &str, kind: &str, range: &str) -> Vec<String> {
        let options = [("proto", &*self.protocol), ("type", kind), ("range", range)];
        command("port", verb, &options, &self.ports)
    }
}
