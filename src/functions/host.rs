//! The names in `/etc/hosts`.

use std::net::IpAddr;

use indexmap::IndexMap;

use super::Function;
use crate::system::lines::Lines;
use crate::system::text::Word;
use crate::system::{Machine, Result};
use crate::value::Map;
use crate::{arguments, function, map, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("hosts.list_hosts", list_hosts: ListHosts),
    function!("hosts.get_ip", get_ip: GetIp),
    function!("hosts.get_alias", get_alias: GetAlias),
    function!("hosts.has_pair", has_pair: HasPair),
    function!("hosts.add_host", add_host: AddHost),
    function!("hosts.rm_host", rm_host: RmHost),
    function!("hosts.set_host", set_host: SetHost),
];

/// What a line says about an address, or what all of its lines say together.
#[derive(Default)]
pub struct Entry {
    pub names: Vec<String>,
    pub comment: Option<String>,
}

impl Entry {
    fn parse(line: &str) -> Option<(&str, Self)> {
        let (fields, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut fields = fields.split_whitespace();
        let address = fields.next()?;
        let names = fields.map(Into::into).collect();
        let comment = Some(comment.trim().to_owned()).filter(|comment| !comment.is_empty());
        Some((address, Self { names, comment }))
    }

    fn line(&self, address: &str) -> String {
        let line = format!("{address}\t\t{}", self.names.join(" "));
        match &self.comment {
            Some(comment) => format!("{line}\t\t# {comment}"),
            None => line,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}

fn is_for(address: &str) -> impl Fn(&str) -> bool {
    move |line| Entry::parse(line).is_some_and(|(found, _)| found == address)
}

pub struct Hosts(Lines);

impl Hosts {
    pub fn read() -> Result<Self> {
        Lines::read("/etc/hosts").map(Self)
    }

    pub fn save(&self) -> Result<()> {
        self.0.save()
    }

    pub fn entries(&self) -> IndexMap<String, Entry> {
        let mut entries = IndexMap::<_, Entry>::new();
        for line in self.0.iter() {
            if let Some((address, entry)) = Entry::parse(&line) {
                let all = entries.entry(address.to_owned()).or_default();
                all.names.extend(entry.names);
                all.comment = all.comment.take().or(entry.comment);
            }
        }
        entries
    }

    pub fn entry(&self, address: &str) -> Entry {
        self.entries().swap_remove(address).unwrap_or_default()
    }

    /// Edits the address's first line, or a new one.
    pub fn update(&mut self, address: &str, edit: impl FnOnce(&mut Entry)) -> Result<()> {
        if !self.0.iter().any(|line| is_for(address)(&line)) {
            let without_zone = address.split('%').next().unwrap_or(address);
            if without_zone.parse::<IpAddr>().is_err() {
                refuse!("Invalid IP Address ({address})");
            }
            self.0.push(address)?;
        }
        let mut edit = Some(edit);
        self.0.rewrite(|line| {
            let (_, mut entry) = Entry::parse(line).filter(|(found, _)| *found == address)?;
            edit.take()?(&mut entry);
            Some(entry.line(address))
        })
    }

    /// Whether the pair is new.
    pub fn add(&mut self, address: &str, name: &str) -> Result<bool> {
        let is_new = !self.entry(address).has(name);
        if is_new {
            self.update(address, |entry| entry.names.push(name.into()))?;
        }
        Ok(is_new)
    }

    /// Whether the pair was there.
    pub fn remove(&mut self, address: &str, name: &str) -> Result<bool> {
        let was_there = self.entry(address).has(name);
        let holder = |line: &str| {
            let (found, entry) = Entry::parse(line)?;
            (found == address && entry.has(name)).then_some(entry)
        };
        let is_alone = |entry: Entry| entry.names.iter().all(|own| own == name);
        self.0.remove(|line| holder(line).is_some_and(is_alone));
        self.0.rewrite(|line| {
            let mut entry = holder(line)?;
            entry.names.retain(|own| own != name);
            Some(entry.line(address))
        })?;
        Ok(was_there)
    }

    /// Leaves the address with one line of these names, or with none if there are none.
    pub fn set(&mut self, address: &str, names: &str) -> Result<()> {
        if names.contains('#') {
            refuse!("a host name cannot hold `#`");
        }
        if names.trim().is_empty() {
            self.0.remove(is_for(address));
            return Ok(());
        }
        let mut is_later = false;
        self.0
            .remove(|line| is_for(address)(line) && std::mem::replace(&mut is_later, true));
        let names = names.split_whitespace().map(Into::into).collect();
        self.update(address, |entry| entry.names = names)
    }
}

arguments! {
    /// Returns each address in `/etc/hosts` with its names.
    ///
    /// ```sh
    /// salina '*' hosts.list_hosts
    /// ```
    struct ListHosts {}
}

fn list_hosts(_: &Machine, _: ListHosts) -> Result<Map> {
    let describe = |(address, entry): (String, Entry)| {
        let mut described = map! {"aliases" => entry.names};
        described.extend(entry.comment.map(|comment| ("comment", comment)));
        (address, described)
    };
    Ok(Hosts::read()?.entries().into_iter().map(describe).collect())
}

arguments! {
    /// Returns the first address that `/etc/hosts` has for a name, or empty text.
    ///
    /// ```sh
    /// salina '*' hosts.get_ip db
    /// ```
    struct GetIp {
        /// The name.
        host: String,
    }
}

fn get_ip(_: &Machine, call: GetIp) -> Result<String> {
    let mut entries = Hosts::read()?.entries().into_iter();
    let found = entries.find(|(_, entry)| entry.has(&call.host));
    Ok(found.map(|(address, _)| address).unwrap_or_default())
}

arguments! {
    /// Returns the names that `/etc/hosts` has for an address.
    ///
    /// ```sh
    /// salina '*' hosts.get_alias 192.0.2.10
    /// ```
    struct GetAlias {
        /// The address.
        ip: String,
    }
}

fn get_alias(_: &Machine, call: GetAlias) -> Result<Vec<String>> {
    Ok(Hosts::read()?.entry(&call.ip).names)
}

arguments! {
    /// Returns whether `/etc/hosts` gives an address all these names.
    ///
    /// ```sh
    /// salina '*' hosts.has_pair 192.0.2.10 db
    /// ```
    struct HasPair {
        /// The address.
        ip: String,
        /// A name, or a list of them.
        alias: Vec<String>,
    }
}

fn has_pair(_: &Machine, call: HasPair) -> Result<bool> {
    let entry = Hosts::read()?.entry(&call.ip);
    Ok(call.alias.iter().all(|name| entry.has(name)))
}

fn edit(edit: impl FnOnce(&mut Hosts) -> Result<bool>) -> Result<bool> {
    let mut hosts = Hosts::read()?;
    if edit(&mut hosts)? {
        hosts.save()?;
    }
    Ok(true)
}

arguments! {
    /// Gives an address one more name in `/etc/hosts`.
    ///
    /// ```sh
    /// salina '*' hosts.add_host 192.0.2.10 db
    /// ```
    struct AddHost {
        /// The address.
        ip: Word,
        /// The name.
        alias: Word,
    }
}

fn add_host(_: &Machine, call: AddHost) -> Result<bool> {
    edit(|hosts| hosts.add(&call.ip, &call.alias))
}

arguments! {
    /// Takes a name from an address in `/etc/hosts`.
    ///
    /// ```sh
    /// salina '*' hosts.rm_host 192.0.2.10 db
    /// ```
    struct RmHost {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }
}

fn rm_host(_: &Machine, call: RmHost) -> Result<bool> {
    edit(|hosts| hosts.remove(&call.ip, &call.alias))
}

arguments! {
    /// Replaces the names of an address in `/etc/hosts`.
    ///
    /// ```sh
    /// salina '*' hosts.set_host 192.0.2.10 'db db.example.com'
    /// ```
    struct SetHost {
        /// The address.
        ip: Word,
        /// The names, with spaces between them. None removes the address.
        alias: String,
        /// A comment for the end of the line.
        comment: Option<String>,
    }
}

fn set_host(_: &Machine, call: SetHost) -> Result<bool> {
    edit(|hosts| {
        hosts.set(&call.ip, &call.alias)?;
        if !call.alias.trim().is_empty() {
            hosts.update(&call.ip, |entry| entry.comment = call.comment)?;
        }
        Ok(true)
    })
}
