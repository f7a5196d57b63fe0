//! Entries in `/etc/hosts`.

use std::collections::HashSet;

use super::{Entry, Hosts, HostsFile};
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::text::{Line, Word, is_blank};
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("host.present", present: Present),
    state!("host.absent", absent: Absent),
    state!("host.only", only: Only),
];

/// The lines of a comment, as a preview and as a real run word them.
#[derive(Default)]
struct Report {
    preview: Vec<String>,
    done: Vec<String>,
    changes: Map,
}

impl Report {
    fn same(&mut self, comment: String) {
        self.step(comment.clone(), comment);
    }

    fn step(&mut self, preview: String, done: String) {
        self.preview.push(preview);
        self.done.push(done);
    }

    fn record(&mut self, kind: &str, address: &str, item: &str) {
        if let Value::Map(addresses) = self.changes.entry(kind).or_insert(Map::new().into()) {
            addresses.insert(address, vec![item]);
        }
    }

    fn plan(self, hosts: Hosts, previewed: Map, warnings: Vec<String>) -> Plan {
        let mut preview = Outcome::pending(self.preview.join("\n")).with_changes(previewed);
        let mut done = Outcome::succeeded(self.done.join("\n")).with_changes(self.changes);
        (preview.warnings, done.warnings) = (warnings.clone(), warnings);
        match done.changes.is_empty() {
            true => Plan::Settled(done),
            false => Plan::change(preview, move |machine| hosts.save(machine).map(|()| done)),
        }
    }
}

arguments! {
    /// Gives one or more addresses a name.
    ///
    /// ```yaml
    /// db.example.com:
    ///   host.present:
    ///     - ip: 192.0.2.10
    /// ```
    struct Present {
        /// The host name.
        name: Line,
        /// An address, or a list of them.
        ip: Vec<Word>,
        /// A comment for the end of the line.
        comment: Line = "",
        /// Takes the name from every other address.
        clean: bool = false,
        file: HostsFile as Included,
    }
}

fn present(_: &Observe, state: Present) -> Result<Plan> {
    let (name, ip, comment, clean) = (state.name, state.ip, state.comment, state.clean);
    if ip.is_empty() || name.is_empty() || name.contains('#') {
        refuse!("host.present needs an `ip`, and a `name` without `#`");
    }
    let mut hosts = state.file.read()?;
    let mut report = Report::default();
    let before = hosts.entries();
    let is_right = |entry: &Entry| {
        name.split_whitespace().all(|word| entry.has(word))
            && (comment.is_empty() || entry.comment.as_deref() == Some(&comment))
    };
    for address in &ip {
        let pair = format!("{name} ({address})");
        if before.get(&**address).is_some_and(is_right) {
            report.same(format!("Host {pair} already present"));
            continue;
        }
        // Trees give several names at once, with spaces between them.
        let mut is_new = false;
        for word in name.split_whitespace() {
            is_new |= hosts.add(address, word)?;
        }
        let needs_comment =
            !comment.is_empty() && hosts.entry(address).comment.as_deref() != Some(&comment);
        if is_new {
            report.step(
                format!("Host {pair} would be added"),
                format!("Added host {pair}"),
            );
            report.record("added", address, &name);
        } else if !needs_comment {
            report.same(format!("Host {pair} already present"));
        }
        if needs_comment {
            hosts.update(address, |entry| entry.comment = Some(comment.to_string()))?;
            report.step(
                format!("Comment for {address} ({comment}) would be added"),
                format!("Set comment for host {address} ({comment})"),
            );
            report.record("comment_added", address, &comment);
        }
    }

    let mut warnings = Vec::new();
    let wanted = HashSet::<&str>::from_iter(ip.iter().map(|address| &**address));
    for (address, entry) in before {
        if !name.split_whitespace().any(|word| entry.has(word)) || wanted.contains(&*address) {
            continue;
        }
        if clean {
            remove(&mut hosts, &address, &name)?;
            let pair = format!("{name} ({address})");
            report.step(
                format!("Host {pair} would be removed"),
                format!("Removed host {pair}"),
            );
            report.record("removed", &address, &name);
        } else {
            warnings.push(format!(
                "Host {name} is also present for {address}. Add that address to `ip`, or set \
                 `clean: True` to take the name from it."
            ));
        }
    }
    let previewed = report.changes.clone();
    Ok(report.plan(hosts, previewed, warnings))
}

arguments! {
    /// Takes a name from one or more addresses.
    ///
    /// ```yaml
    /// old.example.com:
    ///   host.absent:
    ///     - ip: 192.0.2.10
    /// ```
    struct Absent {
        /// The host name.
        name: Line,
        /// An address, or a list of them.
        ip: Vec<Word>,
        file: HostsFile as Included,
    }
}

/// Whether the address had any of these names.
fn remove(hosts: &mut Hosts, address: &str, names: &str) -> Result<bool> {
    let mut names = names.split_whitespace();
    names.try_fold(false, |had, name| Ok(had | hosts.remove(address, name)?))
}

fn absent(_: &Observe, state: Absent) -> Result<Plan> {
    if state.ip.is_empty() {
        refuse!("the argument `ip` is missing");
    }
    let mut hosts = state.file.read()?;
    let mut report = Report::default();
    let before = hosts.entries();
    let is_named = |entry: &Entry| state.name.split_whitespace().any(|word| entry.has(word));
    for address in &state.ip {
        let pair = format!("{} ({address})", state.name);
        let was_there = before.get(&**address).is_some_and(is_named);
        if was_there && remove(&mut hosts, address, &state.name)? {
            report.step(
                format!("Host {pair} needs to be removed"),
                format!("Removed host {pair}"),
            );
            report.changes.insert("host", &state.name);
        } else {
            report.same(format!("Host {pair} already absent"));
        }
    }
    Ok(report.plan(hosts, Map::new(), Vec::new()))
}

arguments! {
    /// Gives an address exactly these names.
    ///
    /// ```yaml
    /// 127.0.1.1:
    ///   host.only:
    ///     - hostnames: [web1.example.com, web1]
    /// ```
    struct Only {
        /// The address.
        name: Word,
        /// Its names.
        hostnames: Option<Vec<Line>>,
        /// Lets an empty list remove the address.
        allow_empty: bool = false,
        file: HostsFile as Included,
    }
}

fn only(_: &Observe, state: Only) -> Result<Plan> {
    let Only {
        name,
        hostnames: Some(hostnames),
        allow_empty,
        ..
    } = state
    else {
        refuse!("the argument `hostnames` is missing");
    };
    let mut hosts = state.file.read()?;
    let old = hosts.entry(&name).names.join(" ");
    let new: Vec<_> = hostnames
        .iter()
        .flat_map(|n| n.split_whitespace())
        .collect();
    let new = new.join(" ");
    let mut report = Report::default();
    if old == new {
        report.same(format!("IP address {name} already set to \"{new}\""));
    } else if hostnames.iter().all(|names| is_blank(names)) && !allow_empty {
        refuse!(
            "`hostnames` is empty or None, and would take every name from {name}. If that is \
             intended, set `allow_empty: True`"
        );
    } else {
        hosts.set(&name, &new)?;
        let change = format!("{name} from \"{old}\" to \"{new}\"");
        report.step(
            format!("Would change {change}"),
            format!("successfully changed {change}"),
        );
        report
            .changes
            .insert(&name, map! {"old" => old, "new" => new});
    }
    Ok(report.plan(hosts, Map::new(), Vec::new()))
}
