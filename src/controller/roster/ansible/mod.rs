//! An Ansible inventory as a roster: INI, YAML or a script. Ansible itself is not needed.

mod ini;
mod names;
mod structured;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::entry::Entry;
use crate::config::{Config, shown, text};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value, json, yaml};

/// Roster fields and Ansible's names for them, of which a later one wins.
const FIELDS: &[(&str, &[&str])] = &[
    ("host", &["ansible_host", "ansible_ssh_host"]),
    ("port", &["ansible_port", "ansible_ssh_port"]),
    ("user", &["ansible_user", "ansible_ssh_user"]),
    (
        "passwd",
        &[
            "ansible_password",
            "ansible_ssh_pass",
            "ansible_ssh_password",
        ],
    ),
    (
        "priv",
        &["ansible_private_key_file", "ansible_ssh_private_key_file"],
    ),
    ("sudo", &["ansible_sudo", "ansible_become"]),
    ("sudo_user", &["ansible_sudo_user", "ansible_become_user"]),
    (
        "sudo_passwd",
        &[
            "ansible_sudo_pass",
            "ansible_become_pass",
            "ansible_become_password",
        ],
    ),
];

/// What is wrong with an inventory. None quotes a variable's value, since it may be a password.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("a section ends in `:vars` or `:children`, not `:{0}`")]
    Section(String),
    #[error("a quote is not closed")]
    OpenQuote,
    #[error("a variable must be written as name=value")]
    Assignment,
    #[error("`{0}` has a range that is not like [1:9], [01:20:2] or [a:f]")]
    Range(String),
    #[error("`{0}` names more than {most} hosts", most = names::MOST_HOSTS)]
    TooManyHosts(String),
    #[error("the group `{0}` has `{1}`, and takes only hosts, vars and children")]
    GroupKey(String, Value),
    #[error("`{0}` must be a mapping, not {1}")]
    NotMapping(String, &'static str),
    #[error("it does not run: {0}")]
    NotRun(#[from] std::io::Error),
    #[error("it failed with {}\n{}", .0.status, String::from_utf8_lossy(&.0.stderr))]
    Failed(std::process::Output),
    #[error("what it prints is not JSON: {0}")]
    NotJson(#[from] json::Error),
    #[error("salina cannot honour the ssh argument `{0}`; write it with -o")]
    SshArgument(String),
}

#[derive(Default)]
pub struct Inventory {
    /// Each host's own variables.
    hosts: IndexMap<String, Map>,
    groups: IndexMap<String, Group>,
}

#[derive(Default)]
struct Group {
    hosts: IndexSet<String>,
    children: IndexSet<String>,
    variables: Map,
}

pub fn load(path: &Path, config: &Config) -> Result<Inventory, Diagnostic> {
    let headline = format!("cannot read the inventory {}", shown(path));
    let fault = |cause: Error| Diagnostic::new(&headline, cause);
    let mut inventory = Inventory::default();
    if is_script(path) {
        inventory.add_script(path).map_err(fault)?;
    } else {
        let text = text::read(path, &shown(path))?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_yaml = path
            .extension()
            .is_some_and(|it| it == "yml" || it == "yaml" || it == "json")
            || looks_like_yaml(&text);
        match yaml::load(&text) {
            Ok(Value::Map(groups)) => inventory.add_yaml(&groups).map_err(fault)?,
            Err(error) if is_yaml => {
                return Err(Diagnostic::new(&headline, error.without_values()).at_line(error.line));
            }
            Ok(other) if is_yaml && !other.is_null() => {
                return Err(fault(Error::NotMapping(
                    "the document".into(),
                    other.kind(),
                )));
            }
            _ => inventory
                .add_ini(&text)
                .map_err(|(line, cause)| fault(cause).at_line(line))?,
        }
    }
    let skips_vaults = config.setting("roster_skip_vaults")?;
    inventory.add_variable_files(path.parent().unwrap_or(path), skips_vaults)?;
    Ok(inventory)
}

/// It has a `key:` or starts as JSON does, and has none of INI's `[group]` lines.
fn looks_like_yaml(text: &str) -> bool {
    let mut first_words = text
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let is_key =
        |word: &str| word.ends_with(':') && !word.ends_with("::") && !word.starts_with(['#', ';']);
    let has_key = text.trim_start().starts_with('{') || first_words.any(is_key);
    has_key && !text.lines().any(|line| line.starts_with('['))
}

/// A mode alone does not tell: on some file systems every file is executable.
fn is_script(path: &Path) -> bool {
    let is_executable = path
        .metadata()
        .is_ok_and(|status| status.permissions().mode() & 0o111 != 0);
    is_executable
        && std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"#!") || bytes.contains(&0))
}

impl Inventory {
    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.into()).or_default()
    }

    /// `pattern` may hold ranges and end in a port.
    fn add_hosts(&mut self, group: &str, pattern: &str, mut variables: Map) -> Result<(), Error> {
        let (pattern, port) = names::split_port(pattern);
        if let Some(port) = port {
            variables.entry("ansible_port").or_insert(port.into());
        }
        for name in names::expand(pattern)? {
            self.hosts
                .entry(name.clone())
                .or_default()
                .extend(variables.clone());
            self.group(group).hosts.insert(name);
        }
        Ok(())
    }

    /// The hosts of a group and of all groups below it. Groups may contain each other.
    fn members(&self, name: &str) -> IndexSet<&str> {
        if name == "all" {
            return self.hosts.keys().map(String::as_str).collect();
        }
        let groups = self
            .descendants(name)
            .into_iter()
            .filter_map(|name| self.groups.get(name));
        groups
            .flat_map(|group| &group.hosts)
            .map(String::as_str)
            .collect()
    }

    fn descendants<'a>(&'a self, name: &'a str) -> IndexSet<&'a str> {
        let mut found = IndexSet::from([name]);
        let mut next = 0;
        while let Some(name) = found.get_index(next) {
            let children = self
                .groups
                .get(*name)
                .into_iter()
                .flat_map(|group| &group.children);
            found.extend(children.map(String::as_str));
            next += 1;
        }
        found
    }

    pub fn nodegroups(&self) -> Map {
        let names = self.groups.keys().map(String::as_str).chain(["all"]);
        names
            .map(|name| (name, self.members(name).into_iter().collect::<Value>()))
            .collect()
    }

    /// A host's variables beat its groups', and a group's beat those of the groups above it.
    pub fn entries(&self, path: &Path) -> Result<Vec<Entry>, Diagnostic> {
        let families: Vec<_> = self
            .groups
            .keys()
            .map(|name| self.descendants(name))
            .collect();
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_cached_key(|(name, _)| {
            let ancestors = families
                .iter()
                .filter(|family| family.contains(name.as_str()) && !family.contains("all"));
            (ancestors.count(), *name)
        });
        let groups: Vec<_> = groups
            .into_iter()
            .map(|(name, group)| (self.members(name), &group.variables))
            .collect();
        let entry = |(id, own): (&String, &Map)| {
            let inherited = groups
                .iter()
                .filter(|(members, _)| members.contains(id.as_str()));
            let layers = inherited.map(|(_, variables)| *variables).chain([own]);
            let fields = roster_fields(layers.flatten().collect()).map_err(|cause| {
                Diagnostic::new(
                    format!("cannot use the host `{id}` in {}", shown(path)),
                    cause,
                )
            })?;
            Ok(Entry::new(id, fields, shown(path)))
        };
        self.hosts.iter().map(entry).collect()
    }
}

/// The variables that do not say how to get in become `minion_opts`, as in Salt.
fn roster_fields(mut variables: Map) -> Result<Map, Error> {
    let mut fields = Map::new();
    if variables.is_set("ansible_sudo_pass") {
        fields.insert("sudo", true);
    }
    for (field, names) in FIELDS {
        fields.extend(
            names
                .iter()
                .filter_map(|name| Some((*field, variables.remove(*name)?))),
        );
    }
    let becomes = fields
        .get("sudo")
        .is_some_and(|it| ["true", "yes", "1"].contains(&&*it.to_string().to_lowercase()));
    fields.extend(
        variables
            .remove("ansible_become_method")
            .filter(|_| becomes)
            .map(|method| ("sudo", method)),
    );
    match variables.get_str("ansible_connection") {
        None | Some("ssh" | "smart" | "paramiko" | "paramiko_ssh") => {}
        // `local` is a transport here too, and any other is refused by its name.
        Some(connection) => fields.extend([("transport", connection)]),
    }
    let arguments =
        ["ansible_ssh_common_args", "ansible_ssh_extra_args"].map(|name| variables.remove(name));
    let mut options = Vec::new();
    for text in arguments.iter().flatten() {
        options.extend(ssh_options(&text.to_string())?);
    }
    if !options.is_empty() {
        fields.insert("ssh_options", options);
    }
    fields.insert("minion_opts", variables);
    Ok(fields)
}

fn ssh_options(arguments: &str) -> Result<Vec<String>, Error> {
    let mut words = shlex::split(arguments)
        .unwrap_or_else(|| vec![arguments.into()])
        .into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (keyword, attached) = match word.split_at_checked(2) {
            Some(("-o", attached)) => ("", attached),
            Some(("-J", attached)) => ("ProxyJump ", attached),
            // Compression, agent forwarding, terminals and chatter change nothing about where it goes.
            Some(("-C" | "-A" | "-q" | "-t" | "-T" | "-v" | "-x", "" | "t" | "v" | "vv")) => {
                log::warn!("the ssh argument `{word}` in the inventory is not honoured");
                continue;
            }
            _ => return Err(Error::SshArgument(word)),
        };
        let value = if attached.is_empty() {
            words.next()
        } else {
            Some(attached.into())
        };
        options.extend(value.map(|value| format!("{keyword}{value}")));
    }
    Ok(options)
}
