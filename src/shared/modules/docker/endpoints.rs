//! The networks that a container is in.

use std::collections::{BTreeMap, BTreeSet};

use super::container::Container;
use super::daemon::{Daemon, escaped};
use super::spelling::{Name, Parsed, address, entries};
use super::{Document, old_and_new, put};
use crate::declare::FromValue;
use crate::system::text::Commas;
use crate::system::{Act, Error, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

/// A container's place in one network.
#[derive(Clone, Default, PartialEq)]
pub struct Endpoint {
    aliases: BTreeSet<String>,
    /// The fixed ones, as `IPv4Address` and `IPv6Address`.
    pub addresses: Map,
}

impl Endpoint {
    pub fn connect(&self, machine: &Act, daemon: &Daemon, network: &str, id: &str) -> Result<()> {
        let mut body = map! {"Container" => id};
        let aliases = Value::from_iter(&self.aliases);
        put(&mut body, "EndpointConfig.Aliases", aliases);
        if !self.addresses.is_empty() {
            put(
                &mut body,
                "EndpointConfig.IPAMConfig",
                self.addresses.clone(),
            );
        }
        let path = format!("/networks/{}/connect", escaped(network));
        daemon.post(machine, &path, Some(body)).map(drop)
    }
}

pub fn disconnect(machine: &Act, daemon: &Daemon, network: &str, id: &str) -> Result<()> {
    let path = format!("/networks/{}/disconnect", escaped(network));
    let body = map! {"Container" => id};
    daemon.post(machine, &path, Some(body)).map(drop)
}

/// By its exact name: asked for `db`, a daemon also answers with a network whose ID starts so.
pub fn find_network(daemon: &Daemon, name: &str) -> Result<Option<Value>> {
    let (all, name) = (daemon.get("/networks")?, usual_name(daemon, name));
    let mut all = all.as_items().iter();
    Ok(all
        .find(|it| usual_name(daemon, it.text("Name")) == name)
        .cloned())
}

/// podman calls its default network now by one name, now by the other.
fn usual_name<'a>(daemon: &Daemon, name: &'a str) -> &'a str {
    match name {
        "podman" if daemon.is_podman => "bridge",
        name => name,
    }
}

#[derive(Clone)]
pub struct Networks(pub BTreeMap<String, Endpoint>);

impl FromValue for Networks {
    fn from_value(value: Value) -> Parsed<Self> {
        let mut networks = BTreeMap::new();
        for (name, options) in entries(value) {
            let mut endpoint = Endpoint::default();
            for (option, value) in entries(options) {
                match &*option.to_string() {
                    "aliases" => endpoint.aliases.extend(Commas::from_value(value)?.0),
                    "ipv4_address" => endpoint
                        .addresses
                        .extend([("IPv4Address", address(value)?)]),
                    "ipv6_address" => endpoint
                        .addresses
                        .extend([("IPv6Address", address(value)?)]),
                    other => return Err(format!("has `{other}`, which salina does not support")),
                }
            }
            networks.insert(Name::from_value(name)?.0, endpoint);
        }
        Ok(Self(networks))
    }
}

impl Networks {
    pub fn only(name: &str) -> Self {
        Self([(name.to_owned(), Endpoint::default())].into())
    }

    pub fn of(daemon: &Daemon, container: &Container) -> Self {
        let all = container.0.entries("NetworkSettings.Networks");
        Self(BTreeMap::from_iter(all.map(|(name, report)| {
            let aliases = report.at("Aliases").as_items().iter().map(Value::to_string);
            let fixed = report
                .entries("IPAMConfig")
                .filter(|(_, it)| it.is_truthy());
            let endpoint = Endpoint {
                aliases: aliases.filter(|it| !container.goes_by(it)).collect(),
                addresses: fixed.collect(),
            };
            (usual_name(daemon, &name.to_string()).to_owned(), endpoint)
        })))
    }

    pub fn require(&self, daemon: &Daemon) -> Result<()> {
        let mut missing = Vec::new();
        for name in self.0.keys().filter(|name| *name != "bridge") {
            if find_network(daemon, name)?.is_none() {
                missing.push(name.as_str());
            }
        }
        if !missing.is_empty() {
            refuse!(
                "The following networks are not present: {}",
                missing.join(", ")
            );
        }
        Ok(())
    }

    /// What brings a container into just these networks. It joins before it leaves.
    pub fn moves(&self, daemon: &Daemon, container: &Container) -> Vec<Move> {
        let Self(mut found) = Self::of(daemon, container);
        let mut moves = Vec::new();
        for (name, wanted) in &self.0 {
            let network = usual_name(daemon, name).to_owned();
            let from = found.remove(&network);
            let is_right = |from: &Endpoint| {
                let aliases = wanted.aliases.iter().filter(|it| !container.goes_by(it));
                aliases.eq(&from.aliases)
                    && (from.addresses == wanted.addresses
                        || daemon.is_podman && has_addresses(container, name, wanted))
            };
            if !from.as_ref().is_some_and(is_right) {
                let to = Some(wanted.clone());
                moves.push(Move { network, from, to });
            }
        }
        moves.extend(found.into_iter().map(|(network, from)| Move {
            network,
            from: Some(from),
            to: None,
        }));
        moves
    }
}

/// podman reports only the addresses in use, and not whether they are fixed.
fn has_addresses(container: &Container, network: &str, wanted: &Endpoint) -> bool {
    let report = container.0.at("NetworkSettings.Networks").get(network);
    let report = report.unwrap_or(&Value::Null);
    let in_use = [report.at("IPAddress"), report.at("GlobalIPv6Address")];
    !in_use.iter().any(|address| address.is_truthy())
        || wanted.addresses.values().all(|it| in_use.contains(&it))
}

pub struct Move {
    network: String,
    from: Option<Endpoint>,
    to: Option<Endpoint>,
}

impl Move {
    /// Returns a comment. A container that cannot have its new place gets the old one back.
    pub fn make(&self, machine: &Act, daemon: &Daemon, id: &str) -> Result<String> {
        let network = &self.network;
        if self.from.is_some() {
            disconnect(machine, daemon, network, id)?;
        }
        let Some(to) = &self.to else {
            return Ok(format!("Disconnected from network '{network}'"));
        };
        if let Err(error) = to.connect(machine, daemon, network, id) {
            let mut comment = format!("Failed to connect to network '{network}': {error}");
            let back = self
                .from
                .as_ref()
                .map(|it| it.connect(machine, daemon, network, id));
            if let Some(Err(error)) = back {
                comment += &format!(". It is now outside that network: {error}");
            }
            return Err(Error::Refused(comment));
        }
        Ok(match self.from {
            Some(_) => format!("Reconnected to network '{network}' with updated configuration"),
            None => format!("Connected to network '{network}'"),
        })
    }

    /// The network's name, and what changes in it.
    pub fn change(&self) -> (&str, Map) {
        let describe = |endpoint: &Option<Endpoint>| {
            let kind = match endpoint {
                None => "not connected",
                Some(endpoint) if endpoint.addresses.is_empty() => "automatic",
                Some(_) => "static",
            };
            let Endpoint { aliases, addresses } = endpoint.clone().unwrap_or_default();
            [kind.into(), Value::from_iter(aliases), addresses.into()]
                .map(|part| Some(part).filter(Value::is_truthy))
        };
        let parts = describe(&self.from).into_iter().zip(describe(&self.to));
        let named = ["IPConfiguration", "Aliases", "IPAMConfig"]
            .into_iter()
            .zip(parts);
        let changed = named.filter(|(_, (old, new))| old != new);
        let changes = changed.map(|(name, (old, new))| (name, old_and_new(old, new)));
        (&self.network, changes.collect())
    }
}
