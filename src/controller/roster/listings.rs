//! The rosters that OpenSSH's own files make: `sshconfig` and `sshknownhosts`.

use std::fs;
use std::path::Path;

use indexmap::IndexMap;

use super::entry::Entry;
use super::known_hosts::{Record, Role};
use super::ssh_config::{self, Line, split_port};
use super::unreadable;
use crate::config::{shown, text};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::system::passwd::expand_home;
use crate::value::Map;

/// Only the names come from here. The file itself is applied when a host is connected to.
pub fn ssh_config(path: &Path) -> Result<Vec<Entry>, Diagnostic> {
    let mut hosts = IndexMap::new();
    collect_hosts(&ssh_config::read(path, &expand_home("~/.ssh"))?, &mut hosts);
    Ok(entries(hosts, path))
}

fn collect_hosts(lines: &[Line], hosts: &mut IndexMap<String, Map>) {
    for line in lines {
        if line.is("Host") {
            let names = line
                .words()
                .into_iter()
                .filter(|name| !name.contains(['*', '?', '!']));
            hosts.extend(names.map(|name| (name, Map::new())));
        }
        for file in &line.included {
            collect_hosts(file, hosts);
        }
    }
}

pub fn known_hosts(path: &Path) -> Result<Vec<Entry>, Diagnostic> {
    let bytes = fs::read(path).map_err(|error| unreadable(path, error))?;
    let text = text::decode_loosely(&bytes, &shown(path))?;
    let mut hosts = IndexMap::new();
    for record in text
        .lines()
        .filter_map(Record::parse)
        .filter(|it| it.role == Role::HostKey)
    {
        for (host, port) in record.plain_names().map(split_port) {
            let id = port.map_or_else(|| host.into(), |port| format!("{host}:{port}"));
            let mut fields = map! { "host" => host };
            fields.extend(port.map(|port| ("port", port)));
            hosts.insert(id, fields);
        }
    }
    Ok(entries(hosts, path))
}

fn entries(hosts: IndexMap<String, Map>, path: &Path) -> Vec<Entry> {
    let entry = |(id, fields)| Entry::new(id, fields, shown(path));
    hosts.into_iter().map(entry).collect()
}
