//! The `host` functions.

use super::{Entry, Hosts, HostsFile};
use crate::modules::Function;
use crate::system::text::Word;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("hosts.list_hosts", list_hosts: ListHosts),
    function!("hosts.get_ip", get_ip: GetIp),
    function!("hosts.get_alias", get_alias: GetAlias),
    function!("hosts.has_pair", has_pair: HasPair),
    function!("hosts.add_host", add_host: AddHost),
    function!("hosts.rm_host", rm_host: RmHost),
    function!("hosts.set_host", set_host: SetHost),
];

arguments! {
    /// Returns each address in `/etc/hosts` with its names.
    ///
    /// ```sh
    /// salina '*' hosts.list_hosts
    /// ```
    struct ListHosts {
        file: HostsFile as Included,
    }
}

fn list_hosts(_: &Observe, call: ListHosts) -> Result<Map> {
    let describe = |(address, entry): (String, Entry)| {
        let mut described = map! {"aliases" => entry.names};
        described.extend(entry.comment.map(|comment| ("comment", comment)));
        (address, described)
    };
    Ok(call
        .file
        .read()?
        .entries()
        .into_iter()
        .map(describe)
        .collect())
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
        file: HostsFile as Included,
    }
}

fn get_ip(_: &Observe, call: GetIp) -> Result<String> {
    let mut entries = call.file.read()?.entries().into_iter();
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
        file: HostsFile as Included,
    }
}

fn get_alias(_: &Observe, call: GetAlias) -> Result<Vec<String>> {
    Ok(call.file.read()?.entry(&call.ip).names)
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
        file: HostsFile as Included,
    }
}

fn has_pair(_: &Observe, call: HasPair) -> Result<bool> {
    let entry = call.file.read()?.entry(&call.ip);
    Ok(call.alias.iter().all(|name| entry.has(name)))
}

fn edit(
    machine: &Act,
    file: &HostsFile,
    edit: impl FnOnce(&mut Hosts) -> Result<bool>,
) -> Result<bool> {
    let mut hosts = file.read()?;
    if edit(&mut hosts)? {
        hosts.save(machine)?;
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
        file: HostsFile as Included,
    }
}

fn add_host(machine: &Act, call: AddHost) -> Result<bool> {
    edit(machine, &call.file, |hosts| {
        hosts.add(&call.ip, &call.alias)
    })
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
        file: HostsFile as Included,
    }
}

fn rm_host(machine: &Act, call: RmHost) -> Result<bool> {
    edit(machine, &call.file, |hosts| {
        hosts.remove(&call.ip, &call.alias)
    })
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
        file: HostsFile as Included,
    }
}

fn set_host(machine: &Act, call: SetHost) -> Result<bool> {
    edit(machine, &call.file, |hosts| {
        hosts.set(&call.ip, &call.alias)?;
        if !call.alias.trim().is_empty() {
            hosts.update(&call.ip, |entry| entry.comment = call.comment)?;
        }
        Ok(true)
    })
}
