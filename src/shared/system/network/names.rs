//! Turning a host name into addresses.
//!
//! A static program cannot safely load NSS modules, so this reads `/etc/hosts` and asks `getent`
//! about whatever is not there.

use std::fs;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use crate::refuse;
use crate::system::process::which;
use crate::system::{Observe, Result};

/// Longer than the resolver takes to give up on one dead name server and ask the next.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub canonical_name: String,
    /// Never empty.
    pub addresses: Vec<IpAddr>,
}

impl Host {
    /// Joins the records about one name. The first gives the canonical name.
    fn gather<'a>(records: impl IntoIterator<Item = (IpAddr, &'a str)>) -> Option<Self> {
        let mut found = None;
        for (address, name) in records {
            let host = found.get_or_insert_with(|| Self {
                canonical_name: name.into(),
                addresses: Vec::new(),
            });
            if !host.addresses.contains(&address) {
                host.addresses.push(address);
            }
        }
        found
    }
}

/// The kernel's name for this machine.
pub fn hostname() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Resolves a name, or an address written out, with or without brackets. May wait for DNS.
pub fn look_up(name: &str) -> Result<Host> {
    let written_out = name.trim_matches(['[', ']']).parse().ok();
    let found = Host::gather(written_out.map(|address| (address, name)))
        .or_else(|| listed_host(name))
        .or_else(|| ask_the_system(name));
    match found {
        Some(host) => Ok(host),
        None => refuse!("cannot resolve the host name {name}"),
    }
}

/// What `/etc/hosts` says about a name.
pub fn listed_host(name: &str) -> Option<Host> {
    let table = fs::read("/etc/hosts").ok()?;
    find_in_hosts(&String::from_utf8_lossy(&table), name)
}

fn find_in_hosts(table: &str, name: &str) -> Option<Host> {
    Host::gather(table.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        let canonical_name = words.clone().next()?;
        let is_listed = words.any(|listed| listed.eq_ignore_ascii_case(name));
        is_listed.then_some((address, canonical_name))
    }))
}

fn ask_the_system(name: &str) -> Option<Host> {
    if name.is_empty() || name.starts_with('-') {
        return None;
    }
    // A system without getent has no NSS modules either, so our own C library is safe to ask.
    let Some(getent) = which("getent") else {
        let sockets = (name, 0).to_socket_addrs().ok()?;
        return Host::gather(sockets.map(|socket| (socket.ip(), name)));
    };
    let machine = Observe::default();
    let query = machine.command(getent).args(["ahosts", name]);
    let answer = query.timeout(Some(PATIENCE)).read().ok()?;
    Host::gather(answer.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, words.nth(1).unwrap_or(name)))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_gives_the_first_name_and_every_address() {
        let table = "# 10.0.0.1 web\n10.0.0.2 web.example.org WEB # db\nfd00::2 web\nnonsense web";
        let host = find_in_hosts(table, "web").unwrap();
        assert_eq!(host.canonical_name, "web.example.org");
        assert_eq!(format!("{:?}", host.addresses), "[10.0.0.2, fd00::2]");
        assert_eq!(find_in_hosts(table, "db"), None);
    }

    #[test]
    fn an_address_needs_no_look_up_and_an_option_gets_none() {
        assert!(look_up("[::1]").unwrap().addresses[0].is_loopback());
        let error = look_up("--help").unwrap_err().to_string();
        assert_eq!(error, "cannot resolve the host name --help");
    }
}
