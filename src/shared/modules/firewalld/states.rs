//! The `firewalld` states.

use std::path::PathBuf;

use super::{Kind, PROGRAM, Settings, Subject, Zones, permanent};
use crate::modules::file::effects;
use crate::modules::{Context, Plan, State};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::text::{Line, Word};
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("firewalld.present", present: Present),
    state!("firewalld.service", service: Service),
];

arguments! {
    /// Makes a zone hold these settings, both stored and in force. A change reloads firewalld.
    ///
    /// ```yaml
    /// public:
    ///   firewalld.present:
    ///     - services: [ssh, https]
    ///     - prune_services: True
    ///     - ports: [8443/tcp]
    ///     - prune_ports: True
    /// ```
    struct Present {
        /// The zone, which is made if there is none.
        name: Word,
        /// The ICMP types to block.
        block_icmp: Vec<Line>,
        /// Unblocks all other types.
        prune_block_icmp: bool = false,
        /// Makes it the default zone.
        default: bool = false,
        /// Whether to masquerade. Left out, that stays as it is.
        masquerade: Option<bool>,
        /// The ports to open, such as `443/tcp` or `6000-6010/udp`.
        ports: Vec<Line>,
        /// Closes all other ports.
        prune_ports: bool = false,
        /// The ports to forward, each as `PORT:TO_PORT:PROTOCOL` with an optional `:ADDRESS`.
        port_fwd: Vec<Line>,
        /// Removes all other forwardings.
        prune_port_fwd: bool = false,
        /// The services to allow.
        services: Vec<Line>,
        /// Removes all other services.
        prune_services: bool = false,
        /// The interfaces that belong to the zone.
        interfaces: Vec<Line>,
        /// Removes all other interfaces.
        prune_interfaces: bool = false,
        /// The addresses and networks that belong to the zone.
        sources: Vec<Line>,
        /// Removes all other sources.
        prune_sources: bool = false,
        /// Rules in firewalld's rich language.
        rich_rules: Vec<Line>,
        /// Removes all other rich rules.
        prune_rich_rules: bool = false,
        /// Lets a list that is given and empty prune everything of its kind.
        allow_empty: bool = false,
    }
}

fn present(context: &Context, state: Present) -> Result<Plan> {
    let lists = [
        (
            Kind::IcmpBlock,
            "block_icmp",
            state.block_icmp,
            state.prune_block_icmp,
        ),
        (Kind::Port, "ports", state.ports, state.prune_ports),
        (
            Kind::Forward,
            "port_fwd",
            state.port_fwd,
            state.prune_port_fwd,
        ),
        (
            Kind::Service,
            "services",
            state.services,
            state.prune_services,
        ),
        (
            Kind::Interface,
            "interfaces",
            state.interfaces,
            state.prune_interfaces,
        ),
        (Kind::Source, "sources", state.sources, state.prune_sources),
        (
            Kind::RichRule,
            "rich_rules",
            state.rich_rules,
            state.prune_rich_rules,
        ),
    ];
    let mut wishes = Vec::new();
    for (kind, argument, items, prunes) in lists {
        let may_empty = state.allow_empty || context.arguments.get(argument).is_none();
        wishes.push(Wish::new(kind, argument, &items, prunes, may_empty)?);
    }
    wishes.extend(state.masquerade.map(|is_on| Wish {
        kind: Kind::Masquerade,
        argument: "masquerade",
        items: Vec::from_iter(is_on.then(|| "yes".into())),
        prunes: true,
        may_empty: true,
    }));
    configure(
        context,
        subject("zone", &state.name)?,
        wishes,
        state.default,
    )
}

arguments! {
    /// Defines a service that has just these ports and protocols, for zones to allow.
    ///
    /// ```yaml
    /// metrics:
    ///   firewalld.service:
    ///     - ports: [9100/tcp]
    /// ```
    struct Service {
        /// The service, which is made if there is none.
        name: Word,
        /// All its ports, such as `443/tcp` or `6000-6010/udp`.
        ports: Vec<Line>,
        /// All its protocols, such as `gre`.
        protocols: Vec<Line>,
        /// Lets a list that is given and empty remove everything of its kind.
        allow_empty: bool = false,
    }
}

fn service(context: &Context, state: Service) -> Result<Plan> {
    let has_any = !state.ports.is_empty() || !state.protocols.is_empty();
    let wish = |kind, argument, items| {
        let is_left_out = context.arguments.get(argument).is_none();
        Wish::new(
            kind,
            argument,
            items,
            true,
            state.allow_empty || is_left_out && has_any,
        )
    };
    let wishes = vec![
        wish(Kind::Port, "ports", &state.ports)?,
        wish(Kind::Protocol, "protocols", &state.protocols)?,
    ];
    configure(context, subject("service", &state.name)?, wishes, false)
}

fn subject(noun: &'static str, name: &str) -> Result<Subject> {
    if name.contains('/') {
        refuse!("the name of a {noun} cannot hold a `/`");
    }
    let name = name.into();
    Ok(Subject { noun, name })
}

/// What a state asks of one kind of item.
struct Wish {
    kind: Kind,
    argument: &'static str,
    items: Vec<String>,
    prunes: bool,
    /// Whether having no items is surely meant, and no missing pillar key.
    may_empty: bool,
}

impl Wish {
    fn new(
        kind: Kind,
        argument: &'static str,
        items: &[Line],
        prunes: bool,
        may_empty: bool,
    ) -> Result<Self> {
        if items.iter().any(|item| item.is_empty()) {
            refuse!("`{argument}` has an empty member");
        }
        let items = items
            .iter()
            .map(|item| kind.spell(item))
            .collect::<Result<_>>()?;
        Ok(Self {
            kind,
            argument,
            items,
            prunes,
            may_empty,
        })
    }

    /// The items to remove from `held`, and then those to add.
    fn difference(&self, held: &[String]) -> (Vec<String>, Vec<String>) {
        let stays = |item: &String| !self.prunes || self.kind.is_covered(item, &self.items);
        let (kept, surplus): (Vec<_>, _) = held.iter().cloned().partition(stays);
        let missing = self
            .items
            .iter()
            .filter(|item| !self.kind.is_covered(item, &kept));
        (surplus, missing.cloned().collect())
    }

    fn is_stored(&self, stored: &Settings) -> bool {
        let (surplus, missing) = self.difference(stored.list(self.kind));
        surplus.is_empty() && missing.is_empty()
    }

    fn is_in_force(&self, running: &Settings) -> bool {
        let (surplus, missing) = self.difference(running.list(self.kind));
        // NetworkManager and Docker bind their interfaces again after each reload.
        (surplus.is_empty() || self.kind == Kind::Interface) && missing.is_empty()
    }

    /// Its key in the state's changes, and the entry there.
    fn change(&self, old: &[String]) -> (&'static str, Map) {
        let new = match self.prunes {
            true => self.items.clone(),
            false => [old, &self.difference(old).1].concat(),
        };
        let lists = map! {"old" => self.kind.shown(old), "new" => self.kind.shown(&new)};
        match self.kind {
            Kind::IcmpBlock => ("icmp_types", lists),
            Kind::Masquerade => {
                let done = if new.is_empty() { "disabled" } else { "set" };
                let done = format!("Masquerading successfully {done}.");
                (
                    self.argument,
                    map! {"old" => !old.is_empty(), "new" => done},
                )
            }
            _ => (self.argument, lists),
        }
    }
}

fn configure(
    machine: &Observe,
    subject: Subject,
    wishes: Vec<Wish>,
    as_default: bool,
) -> Result<Plan> {
    let Subject { noun, name } = subject.clone();
    let will_change = format!("Configuration for '{name}' will change.");
    let zones = match Zones::read(machine)? {
        Ok(zones) => zones,
        Err(why) => {
            let preview = Outcome::pending(format!("{will_change} As yet, {why}."));
            return Ok(Plan::waiting_for(preview, why));
        }
    };
    let (before, running) = match noun {
        "zone" => (
            zones.stored.get(&name).cloned(),
            zones.running.get(&name).cloned(),
        ),
        _ => (
            subject.read(permanent(machine))?,
            subject.read(machine.command(PROGRAM))?,
        ),
    };
    let is_loaded = before.is_some() && running.is_some();
    let (stored, running) = (
        before.clone().unwrap_or_default(),
        running.unwrap_or_default(),
    );

    let (mut changes, mut options) = (Map::new(), Vec::new());
    if before.is_none() && noun == "zone" {
        let old = Vec::from_iter(zones.stored.keys());
        changes.insert(&name, map! {"old" => old, "new" => &name});
    }
    for wish in &wishes {
        let old = match (wish.is_stored(&stored), wish.is_in_force(&running)) {
            (true, true) => continue,
            (true, false) => running.list(wish.kind),
            (false, _) => stored.list(wish.kind),
        };
        if wish.items.is_empty() && !wish.may_empty {
            refuse!(
                "`{}` is empty, and would remove {}. If that is intended, set `allow_empty: True`",
                wish.argument,
                old.join(", ")
            );
        }
        let (key, change) = wish.change(old);
        changes.insert(key, change);
        let (surplus, missing) = wish.difference(stored.list(wish.kind));
        missing
            .iter()
            .try_for_each(|item| check(machine, wish.kind, item))?;
        options.extend(surplus.iter().map(|item| wish.kind.option("remove", item)));
        options.extend(missing.iter().map(|item| wish.kind.option("add", item)));
    }
    let old_default = match as_default {
        true => Some(machine.command(PROGRAM).arg("--get-default-zone").read()?),
        false => None,
    };
    let old_default = old_default.filter(|old| *old != name);
    let must_reload = !changes.is_empty() || !is_loaded;
    if let Some(old) = &old_default {
        changes.insert("default", map! {"old" => old, "new" => &name});
    }
    if changes.is_empty() {
        if is_loaded {
            return Ok(Plan::unchanged(format!(
                "'{name}' is already in the desired state."
            )));
        }
        changes.insert(&name, map! {"old" => (), "new" => &name});
    }

    let outline = Fingerprint::of(&(&options, &changes));
    let held = Vec::from_iter(stored.lists.values().chain(running.lists.values()));
    let firewall = Resource::Firewall(format!("{noun} {name}"));
    let mut touched = vec![Effect::new(firewall, Fingerprint::of(&held), outline)];
    let edited = (before.is_none() || !options.is_empty()).then(|| subject.file());
    let configured = old_default
        .as_ref()
        .map(|_| "/etc/firewalld/firewalld.conf".into());
    // firewalld keeps a file's previous version beside it.
    let written = edited.into_iter().chain(configured);
    let written = written.flat_map(|file| [format!("{file}.old"), file]);
    let written = Vec::from_iter(written.map(PathBuf::from));
    touched.extend(
        written
            .iter()
            .map(|file| effects::replacing(file, &outline)),
    );

    let is_wished = |zone: &str, kind: Kind, item: &str| {
        let covers = |wish: &Wish| wish.kind == kind && kind.is_covered(item, &wish.items);
        noun == "zone" && zone == name && wishes.iter().any(covers)
    };
    let unsaved = zones
        .unsaved()
        .filter(|&(zone, kind, item)| must_reload && !is_wished(zone, kind, item));
    let unsaved =
        Vec::from_iter(unsaved.map(|(zone, kind, item)| format!("{zone}: {} {item}", kind.word())));
    let lost = match unsaved.is_empty() {
        true => String::new(),
        false => format!(
            "\nThe reload drops what is not stored:\n  {}",
            unsaved.join("\n  ")
        ),
    };
    let preview = Outcome::pending(will_change + &lost).with_changes(changes.clone());
    let done = Outcome::succeeded(format!("'{name}' was configured.{lost}")).with_changes(changes);
    let action = move |machine: &Act| {
        machine.keep_for_undo(|undo| written.iter().for_each(|file| undo.remember(file)));
        zones.remember(machine);
        if must_reload {
            store_and_reload(machine, &subject, before.as_ref(), &options, &wishes)?;
        }
        if old_default.is_some() {
            let option = format!("--set-default-zone={name}");
            machine.command(PROGRAM).arg(option).run(machine)?;
        }
        let running = subject.read(machine.command(PROGRAM))?.unwrap_or_default();
        Ok(
            match wishes.iter().find(|wish| !wish.is_in_force(&running)) {
                Some(wish) => {
                    let why = format!(
                        "After the reload, `{}` is not in force as given",
                        wish.argument
                    );
                    Outcome::failed(why).with_changes(done.changes)
                }
                None => done,
            },
        )
    };
    Ok(Plan::change(preview, action).touching(touched))
}

/// Finds the mistakes that no earlier state can mend, so that a preview shows them.
fn check(machine: &Observe, kind: Kind, item: &str) -> Result<()> {
    if kind == Kind::RichRule {
        let answer = permanent(machine)
            .arg(kind.option("query", item))
            .output()?;
        // 0 and 1 are yes and no.
        if answer.code > 1 {
            refuse!("firewalld does not take `{item}`: {}", answer.complaint());
        }
    }
    if kind == Kind::IcmpBlock {
        let known = permanent(machine).arg("--get-icmptypes").read()?;
        if !known.split_whitespace().any(|name| name == item) {
            refuse!("firewalld knows no ICMP type `{item}`");
        }
    }
    Ok(())
}

/// Stores all of a change and puts it in force, or leaves the stored settings as they were.
fn store_and_reload(
    machine: &Act,
    subject: &Subject,
    before: Option<&Settings>,
    options: &[String],
    wishes: &[Wish],
) -> Result<()> {
    let change = || {
        if before.is_none() {
            subject.create(machine)?;
        }
        subject.edit(machine, options)?;
        let stored = subject.read(permanent(machine))?.unwrap_or_default();
        if let Some(wish) = wishes.iter().find(|wish| !wish.is_stored(&stored)) {
            let held = stored.list(wish.kind).join(", ");
            refuse!(
                "firewalld stores `{}` otherwise, so write it as: {held}",
                wish.argument
            );
        }
        machine
            .command(PROGRAM)
            .arg("--reload")
            .run(machine)
            .map(drop)
    };
    let Err(error) = change() else {
        return Ok(());
    };
    match subject.revert(machine, before) {
        Ok(()) => Err(error),
        Err(second) => refuse!("{error}\nA part of the change is still stored: {second}"),
    }
}
