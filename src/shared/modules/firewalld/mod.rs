//! firewalld's zones and services.

mod kind;
pub mod states;

use std::collections::BTreeMap;

use crate::system::process::{Command, which};
use crate::system::undo::Reversal;
use crate::system::{Act, Error, Observe, Result};
use kind::Kind;

const PROGRAM: &str = "firewall-cmd";
const NOT_RUNNING: i32 = 252;

fn permanent(machine: &Observe) -> Command<'_> {
    machine.command(PROGRAM).arg("--permanent")
}

/// What a zone or a service holds.
#[derive(Clone, Default)]
struct Settings {
    lists: BTreeMap<Kind, Vec<String>>,
}

impl Settings {
    fn list(&self, kind: Kind) -> &[String] {
        self.lists.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// What these hold and `other` does not.
    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Kind, &'a str)> {
        self.lists.iter().flat_map(move |(&kind, items)| {
            let own = items
                .iter()
                .filter(move |item| !other.list(kind).contains(item));
            own.map(move |item| (kind, item.as_str()))
        })
    }
}

/// Reads `--list-all-zones` or `--info-service`. Items that hold spaces stand on lines of their own.
fn parse(listing: &str) -> BTreeMap<String, Settings> {
    let mut all: Vec<(String, Settings)> = Vec::new();
    let mut kind = None;
    for line in listing.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with([' ', '\t']) {
            let name = line.split_once(' ').map_or(line, |(name, _)| name);
            all.push((name.into(), Settings::default()));
            continue;
        }
        let items = match line.strip_prefix('\t') {
            Some(item) => vec![item.trim()],
            None => {
                let (label, items) = line.trim().split_once(':').unwrap_or_default();
                kind = Kind::labelled(label);
                items.split_whitespace().collect()
            }
        };
        if let (Some(kind), Some((_, settings))) = (kind, all.last_mut()) {
            let items = items
                .into_iter()
                .filter(|item| kind != Kind::Masquerade || *item == "yes");
            settings
                .lists
                .entry(kind)
                .or_default()
                .extend(items.map(String::from));
        }
    }
    all.into_iter().collect()
}

/// The zones, as they are stored and as they are in force.
struct Zones {
    stored: BTreeMap<String, Settings>,
    running: BTreeMap<String, Settings>,
}

impl Zones {
    /// The inner error is what an earlier state may yet mend.
    fn read(machine: &Observe) -> Result<Result<Self, &'static str>> {
        if which(PROGRAM).is_none() {
            return Ok(Err("firewalld is not installed"));
        }
        let running = match machine.command(PROGRAM).arg("--list-all-zones").read() {
            Err(Error::Command {
                code: NOT_RUNNING, ..
            }) => {
                return Ok(Err("firewalld is not running"));
            }
            listing => parse(&listing?),
        };
        let stored = parse(&permanent(machine).arg("--list-all-zones").read()?);
        Ok(Ok(Self { stored, running }))
    }

    /// Each zone's name, and its settings as they are stored and in force.
    fn pairs(&self) -> impl Iterator<Item = (&String, &Settings, &Settings)> {
        let running = self.running.iter();
        running.filter_map(|(name, running)| Some((name, self.stored.get(name)?, running)))
    }

    /// What a reload takes from each zone. Interfaces are bound again by whatever bound them.
    fn unsaved(&self) -> impl Iterator<Item = (&str, Kind, &str)> {
        self.pairs().flat_map(|(name, stored, running)| {
            let own = running
                .beyond(stored)
                .filter(|(kind, _)| *kind != Kind::Interface);
            own.map(move |(kind, item)| (name.as_str(), kind, item))
        })
    }

    /// Once the files are back, a reload restores what was stored. The login may have depended on
    /// what was only in force, so that is made again too.
    fn remember(&self, machine: &Act) {
        let (mut removals, mut additions) = (Vec::new(), Vec::new());
        for (name, stored, running) in self.pairs() {
            let call = |verb, (kind, item): (Kind, &str)| {
                vec![format!("--zone={name}"), kind.option(verb, item)]
            };
            removals.extend(stored.beyond(running).map(|entry| call("remove", entry)));
            additions.extend(running.beyond(stored).map(|entry| call("add", entry)));
        }
        let calls = [vec![vec!["--reload".into()]], removals, additions].concat();
        let reversals = calls.into_iter().map(|arguments| Reversal {
            words: [vec![PROGRAM.into()], arguments].concat(),
            input: Vec::new(),
        });
        machine
            .keep_for_undo(|undo| undo.remember_reversal("firewalld's rules", reversals.collect()));
    }
}

/// A zone or a service.
#[derive(Clone)]
struct Subject {
    /// `zone` or `service`, as options spell it.
    noun: &'static str,
    name: String,
}

impl Subject {
    fn file(&self) -> String {
        format!("/etc/firewalld/{}s/{}.xml", self.noun, self.name)
    }

    /// `None` if there is no such zone or service.
    fn read(&self, command: Command) -> Result<Option<Settings>> {
        const UNKNOWN_SERVICE_OR_ZONE: [i32; 2] = [101, 112];
        match command
            .arg(format!("--info-{}={}", self.noun, self.name))
            .read()
        {
            Err(Error::Command { code, .. }) if UNKNOWN_SERVICE_OR_ZONE.contains(&code) => Ok(None),
            listing => Ok(parse(&listing?).into_values().next()),
        }
    }

    /// One call each: given several, firewall-cmd succeeds if any one does.
    fn edit(&self, machine: &Act, options: &[String]) -> Result<()> {
        options.iter().try_for_each(|option| {
            let command = permanent(machine).arg(format!("--{}={}", self.noun, self.name));
            command.arg(option).run(machine).map(drop)
        })
    }

    fn create(&self, machine: &Act) -> Result<()> {
        let option = format!("--new-{}={}", self.noun, self.name);
        permanent(machine).arg(option).run(machine).map(drop)
    }

    /// Takes back the stored half of a change, which the next reload or boot would put in force.
    fn revert(&self, machine: &Act, before: Option<&Settings>) -> Result<()> {
        let Some(now) = self.read(permanent(machine))? else {
            return Ok(());
        };
        let Some(before) = before else {
            let option = format!("--delete-{}={}", self.noun, self.name);
            return permanent(machine).arg(option).run(machine).map(drop);
        };
        let removals = now
            .beyond(before)
            .map(|(kind, item)| kind.option("remove", item));
        let additions = before
            .beyond(&now)
            .map(|(kind, item)| kind.option("add", item));
        self.edit(machine, &Vec::from_iter(removals.chain(additions)))
    }
}
