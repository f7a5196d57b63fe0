//! The fields of one roster entry, and typos in their names.

use super::entry::Entry;
use super::target::Secret;
use crate::declare::FromValue;
use crate::diagnostic::Diagnostic;
use crate::value::suggest::closest;
use crate::value::{Map, Value};

/// A typo in the name of one of these only warns: without the field a login may fail or be slower,
/// but cannot reach another host or gain more rights.
const HARMLESS: &str = "disable_wipe keepalive keepalive_count_max keepalive_interval passwd priv \
    priv_passwd python sudo_passwd thin_dir timeout tty";

/// What other tools call a field.
const OTHER_NAMES: [(&str, &str); 6] = [
    (
        "host",
        "address addr ansible_host host_name hostname ip ssh_host",
    ),
    ("host_key", "fingerprint ssh_host_key"),
    ("passwd", "password"),
    ("port", "ansible_port ssh_port"),
    ("sudo_user", "become_user runas"),
    ("user", "ansible_user ssh_user user_name username"),
];

/// Left empty, `host` would fall back on the ID, `host_key` on any key and `sudo_user` on root.
const NEVER_EMPTY: [&str; 3] = ["host", "host_key", "sudo_user"];

pub struct Fields<'a> {
    pub entry: &'a Entry,
    /// Those that are yet to be taken.
    values: Map,
    /// As the entry has them, without the defaults.
    own: Map,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn new(entry: &'a Entry, defaults: &Map) -> Result<Self, Diagnostic> {
        let own = match &entry.fields {
            Value::Map(map) => map.clone(),
            Value::Str(host) => crate::map! {"host" => host},
            other => {
                let cause = format!("it must be a mapping or a host name, not {}", other.kind());
                return Err(entry.fault(cause));
            }
        };
        let mut values = defaults.clone();
        values.extend(&own);
        let is_empty = |name: &&str| own.contains_key(*name) && !own.is_set(name);
        let matters = |name: &&str| *name != "sudo_user" || values.is_set("sudo");
        let mut empty = NEVER_EMPTY.into_iter().filter(is_empty).filter(matters);
        if let Some(name) = empty.find(|name| !defaults.is_set(name)) {
            let cause = format!("`{name}` is empty; give it a value, or leave it out");
            return Err(entry.fault(cause));
        }
        if own.is_set("sudo_user") && !values.contains_key("sudo") {
            let cause = "`sudo_user` needs `sudo: True`; `sudo: False` runs as the login user";
            return Err(entry.fault(cause));
        }
        Ok(Self {
            entry,
            values,
            own,
            known: Vec::new(),
        })
    }

    /// Null and empty text both mean "not set", which lets an entry cancel a default.
    pub fn take<T: FromValue>(&mut self, name: &'static str) -> Result<Option<T>, Diagnostic> {
        self.known.push(name);
        let value = self.values.remove(name);
        let value = value.filter(|value| !value.is_null() && value != "");
        let typed = value.map(T::from_value).transpose();
        typed.map_err(|problem| self.entry.fault(format!("`{name}` {problem}")))
    }

    pub fn secret(&mut self, name: &'static str) -> Result<Option<Secret>, Diagnostic> {
        Ok(self.take::<String>(name)?.map(Secret::from))
    }

    /// A list of words, or text that is split as a shell would split it.
    pub fn words(&mut self, name: &'static str) -> Result<Vec<String>, Diagnostic> {
        let words = match self.take(name)? {
            None => Ok(Vec::new()),
            Some(Value::Str(text)) => shlex::split(&text).ok_or("has an unclosed quote".into()),
            Some(other) => Vec::from_value(other),
        };
        words.map_err(|problem| self.entry.fault(format!("`{name}` {problem}")))
    }

    /// Rosters carry fields for other tools, so only a near miss counts, of a field that the entry
    /// lacks. To be called once all fields are taken.
    pub fn check_for_typos(&self) -> Result<(), Diagnostic> {
        for name in self.values.keys().filter_map(Value::as_str) {
            let Some(meant) = self.meant_by(name).filter(|it| !self.own.contains_key(*it)) else {
                continue;
            };
            let typo = format!("the roster field `{name}` means nothing; did you mean `{meant}`?");
            if !HARMLESS.split(' ').any(|harmless| harmless == meant) {
                let advice =
                    format!("if not, set `{meant}` too, or move `{name}` to `minion_opts`");
                return Err(self.entry.fault(format!("{typo}\n{advice}")));
            }
            log::warn!("{}: {typo}", self.entry.id);
        }
        Ok(())
    }

    fn meant_by(&self, name: &str) -> Option<&'static str> {
        let name = name.to_lowercase().replace('-', "_");
        let known = || self.known.iter().copied();
        let mut others = OTHER_NAMES.iter();
        let other = others.find(|(_, names)| names.split(' ').any(|other| other == name));
        other
            .map(|(field, _)| *field)
            .or_else(|| known().find(|field| *field == name))
            .or_else(|| closest(&name, known()))
    }
}
