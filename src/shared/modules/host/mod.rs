//! The names in `/etc/hosts`.

pub mod functions;
pub mod states;

use std::net::IpAddr;

use indexmap::IndexMap;

use crate::system::lines::Lines;
use crate::system::{Act, Result};
use crate::{arguments, refuse};

arguments! {
    /// Which file is meant.
    pub struct HostsFile {
        /// The file. The setting `hosts.file` changes the default.
        hosts_file: String as Setting("hosts.file") = "/etc/hosts",
    }
}

impl HostsFile {
    pub fn read(&self) -> Result<Hosts> {
        Lines::read(&self.hosts_file).map(Hosts)
    }
}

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
    pub fn save(&self, machine: &Act) -> Result<()> {
        self.0.save(machine)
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
