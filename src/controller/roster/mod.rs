//! Roster back ends, giving typed targets.

mod ansible;
mod entry;
mod fields;
pub mod known_hosts;
mod listings;
mod rendered;
pub mod ssh_config;
mod target;

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::config::{Config, ownership, shown, store};
use crate::diagnostic::Diagnostic;

use crate::render::{Outside, Renderer};
use crate::value::pattern::is_glob;
use crate::value::{Map, Value, json};
use entry::Entry;

pub use entry::Defaults;
pub use target::{Access, Escalation, Escalator, Python, Route, Secret, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Backend {
    #[default]
    Flat,
    Dir,
    Sshconfig,
    Sshknownhosts,
    Ansible,
}

#[derive(Default)]
pub struct Options {
    pub backend: Backend,
    /// The file or folder to read, in place of the back end's usual one.
    pub file: Option<PathBuf>,
    /// What the flags set. `roster_defaults` beats it, as an entry beats both.
    pub defaults: Defaults,
    /// Add a host that is targeted without an entry to the flat roster.
    pub update: bool,
}

pub struct Roster {
    targets: Vec<Target>,
    /// The groups of an Ansible inventory, each a list of IDs.
    pub nodegroups: Map,
    defaults: Defaults,
    exists: bool,
    file_to_update: Option<PathBuf>,
}

impl Roster {
    pub fn load(
        config: &Config,
        renderer: &Arc<Renderer>,
        options: &Options,
        outside: Rc<dyn Outside>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let path = location(config, options)?;
        let is_flat = options.backend == Backend::Flat;
        let exists = path.exists() || !is_flat || options.file.is_some();
        if exists {
            path.metadata().map_err(|error| unreadable(&path, error))?;
        }
        let reader = || rendered::Reader::new(config, renderer, outside);
        let mut nodegroups = Map::new();
        let entries = match options.backend {
            _ if !exists => Ok(Vec::new()),

            Backend::Flat => reader().and_then(|reader| reader.flat(&path)),
            Backend::Dir => reader().and_then(|reader| reader.folder(&path, config)),
            Backend::Sshconfig => listings::ssh_config(&path),
            Backend::Sshknownhosts => listings::known_hosts(&path),
            Backend::Ansible => ansible::load(&path, config).and_then(|inventory| {
                nodegroups = inventory.nodegroups();
                inventory.entries(&path)
            }),
        };

        let mut defaults = options.defaults.clone();
        defaults.fields.extend(config.roster_defaults.clone());
        let entries = entries?.into_iter();
        Ok(Self {
            targets: entries.map(|entry| entry.into_target(&defaults)).collect(),
            nodegroups,
            defaults,
            exists,
            file_to_update: (options.update && is_flat).then_some(path),
        })
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// The host that `expression` names by itself. Where a roster exists, that takes an explicit
    /// `user@host`, so that a mistyped ID cannot reach a stranger.
    pub fn unlisted(&self, expression: &str) -> Option<Target> {
        let (user, host) = match expression.rsplit_once('@') {
            Some((user, host)) => (Some(user), host),
            None if self.exists => return None,
            None => (None, expression),
        };
        let host = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or(host);
        if host.is_empty() || is_glob(host) {
            return None;
        }
        if let Some(mut listed) = self
            .targets
            .iter()
            .find(|target| target.id == host)
            .cloned()
        {
            if let Ok(access) = &mut listed.access {
                access.user = user.map(String::from);
            }
            return Some(listed);
        }
        let mut fields = crate::map! { "host" => host };
        fields.extend(user.map(|user| ("user", user)));
        let entry = Entry::new(host, fields, "the target".into());
        let line = format!("{}: {}\n", as_json(&host.into()), as_json(&entry.fields));
        let target = entry.into_target(&self.defaults);
        if let Some(path) = self
            .file_to_update
            .as_ref()
            .filter(|_| target.access.is_ok())
            && let Err(error) = store::append_line(path, &line, can_be_appended_to)
        {
            log::warn!("cannot add {host} to {}: {error}", shown(path));
        }
        Some(target)
    }
}

fn location(config: &Config, options: &Options) -> Result<PathBuf, Diagnostic> {
    if let Some(file) = &options.file {
        return Ok(file.clone());
    }
    let in_project = config.found_project.as_ref().map(|it| it.join("roster.d"));
    let (setting, usual) = match options.backend {
        Backend::Flat | Backend::Ansible => ("roster_file", config.roster_file.clone()),
        Backend::Dir => (
            "roster_dir",
            in_project.unwrap_or(config.config_dir.join("roster.d")),
        ),
        Backend::Sshconfig => ("ssh_config_file", config.resolve("~/.ssh/config")),
        Backend::Sshknownhosts => ("ssh_known_hosts_file", config.resolve("~/.ssh/known_hosts")),
    };
    if let Some(named) = config.setting::<Option<String>>(setting)? {
        return Ok(config.resolve(&named));
    }
    if usual.parent() == config.found_project.as_deref() {
        ownership::check(&usual, &format!("--roster-file {}", shown(&usual)))?;
    }
    Ok(usual)
}

fn as_json(value: &Value) -> String {
    json::dump(value, &json::Style::default())
}

fn can_be_appended_to(roster: &[u8]) -> io::Result<()> {
    match json::load(&io::read_to_string(roster)?) {
        Ok(_) => Err(io::Error::other("it is JSON, which cannot be appended to")),
        Err(_) => Ok(()),
    }
}

/// One of OpenSSH's files, which is empty if it does not exist. One that cannot be read is an error:
/// it may hold the line that refuses a host.
pub fn read_optional(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        outcome => outcome.map_err(|error| unreadable(path, error)),
    }
}

pub fn unreadable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::cannot("read", shown(path), error)
}
