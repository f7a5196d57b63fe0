//! Networks.

use std::net::IpAddr;

use ipnet::IpNet;

use super::failed_to;
use crate::declare::{Arguments, Call, FromValue};
use crate::modules::Plan;
use crate::modules::docker::compare::Kind::{Filled, Merged, Plain};
use crate::modules::docker::compare::{self, Field};
use crate::modules::docker::container::Container;
use crate::modules::docker::daemon::{Connection, Daemon, escaped};
use crate::modules::docker::endpoints::{Endpoint, Networks, disconnect, find_network};
use crate::modules::docker::spelling::{Labels, Name, Options, address};
use crate::modules::docker::{Document, effect};
use crate::modules::waiting::observed;
use crate::protocol::{Effect, Fingerprint, Outcome};
use crate::system::{Act, Error, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

const LABELS: &str = "Labels";

arguments! {
    /// A range of a network's addresses.
    struct Pool {
        /// Its addresses, such as `172.21.3.0/24`. By default the daemon chooses.
        subnet: Option<String>,
        /// The part of the subnet that containers get their addresses from.
        iprange | "ip_range": Option<String>,
        /// The host's address in it.
        gateway: Option<String>,
        /// Addresses that no container gets, as `NAME=ADDRESS`.
        aux_addresses | "aux_address": Options,
    }
}

impl Pool {
    fn request(&self) -> Result<Option<Map>> {
        let mut pool = Map::new();
        for (key, range) in [("Subnet", &self.subnet), ("IPRange", &self.iprange)] {
            let Some(range) = range else { continue };
            let Ok(parsed) = range.parse::<IpNet>() else {
                refuse!("'{range}' is no subnet, as 172.21.3.0/24 is");
            };
            pool.insert(key, parsed.trunc().to_string());
        }
        if let Some(gateway) = &self.gateway {
            let unfit = |why| Error::Refused(format!("`gateway` {why}"));
            pool.insert("Gateway", address(gateway.into()).map_err(unfit)?);
        }
        if self.aux_addresses.0.is_truthy() {
            pool.insert("AuxiliaryAddresses", &self.aux_addresses.0);
        }
        if self.subnet.is_none() && !pool.is_empty() {
            refuse!("`gateway`, `iprange` and `aux_addresses` need a `subnet`");
        }
        Ok((!pool.is_empty()).then_some(pool))
    }
}

impl FromValue for Pool {
    fn from_value(value: Value) -> Result<Self, String> {
        let pool = Self::parse(Call::named(Map::from_value(value)?));
        pool.map_err(|error| format!("is no pool: {error}"))
    }
}

arguments! {
    /// Creates a network. One whose settings differ is made anew, and its containers are
    /// connected again. If that fails, the old one is put back.
    ///
    /// ```yaml
    /// shop:
    ///   docker_network.present:
    ///     - subnet: 172.21.3.0/24
    /// ```
    pub struct Present {
        /// The network.
        name: Name,
        /// By default `bridge`.
        driver: Option<String>,
        /// The driver's options, as mappings or as `KEY=VALUE`.
        options | "driver_opts" | "driver_opt": Options,
        /// Labels, written in the same ways.
        labels: Labels,
        /// Gives it no way out.
        internal: bool = false,
        /// Lets plain containers join a swarm's network.
        attachable: bool = false,
        /// Gives it IPv6 addresses.
        enable_ipv6 | "ipv6": bool = false,
        pool: Pool as Included,
        /// More pools, each a mapping with `subnet` and the three arguments after it.
        ipam_pools: Vec<Pool>,
        /// What hands out its addresses.
        ipam_driver: Option<String>,
        /// That driver's options.
        ipam_opts: Options,
        /// If false, containers stay outside a network that is made anew.
        reconnect: bool = true,
        connection: Connection as Included,
    }
    ignores ["check_duplicate", "validate_ip_addrs"]
    lacks ["containers", "ignore_collisions", "ingress", "ipam", "scope", "skip_translate"]
}

impl Present {
    pub fn fields(&self) -> Result<Vec<Field>> {
        let pools = [&self.pool].into_iter().chain(&self.ipam_pools);
        let pools = pools.filter_map(|pool| pool.request().transpose());
        // The defaults are left out, so that stating one or no longer stating it changes nothing.
        let driver = self.driver.as_ref().filter(|it| *it != "bridge");
        let ipam_driver = self.ipam_driver.as_ref().filter(|it| *it != "default");
        Ok(vec![
            Field::new("Driver", Plain, driver),
            Field::new("Options", Filled, &self.options.0),
            Field::new(LABELS, Merged, &self.labels.0),
            Field::new("Internal", Plain, self.internal),
            Field::new("Attachable", Plain, self.attachable),
            Field::new("EnableIPv6", Plain, self.enable_ipv6),
            Field::new("IPAM.Driver", Plain, ipam_driver),
            Field::new("IPAM.Options", Filled, &self.ipam_opts.0),
            Field::new("IPAM.Config", Filled, pools.collect::<Result<Value>>()?),
        ])
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (fields, name) = (state.fields()?, state.name.0);
    let daemon = observed!(state.connection.open(machine), "Network will be created");
    let mut request = compare::request(&fields, LABELS);
    request.insert("Name", &name);
    let after = Fingerprint::of(&request);
    let Some(old) = find_network(&daemon, &name)? else {
        let effect = effect("network", &name, Fingerprint::Absent, after);
        let action = move |machine: &Act| {
            create(machine, &daemon, &name, request)?;
            let outcome = Outcome::succeeded(format!("Network '{name}' created"));
            Ok(outcome.with_changes(map! {"created" => true}))
        };
        let preview = Outcome::pending("Network will be created");
        return Ok(Plan::change(preview, action).touching([effect]));
    };
    let usual = map! {"Driver" => "bridge", "IPAM" => map! {"Driver" => "default"}};
    let differences = compare::differences(&fields, LABELS, &old, &usual.into());
    if differences.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Network '{name}' already exists, and is configured as specified"
        )));
    }
    let old = Network::with_members(daemon, old)?;
    let (effects, changes) = (old.effects(after), map! {name => differences});
    let preview = Outcome::pending("Network would be recreated with new config");
    let preview = preview.with_changes(changes.clone());
    let action = move |machine: &Act| old.replace(machine, request, state.reconnect, changes);
    Ok(Plan::change(preview, action).touching(effects))
}

fn create(machine: &Act, daemon: &Daemon, name: &str, mut request: Map) -> Result<()> {
    request.insert("CheckDuplicate", true);
    let created = daemon.create(machine, "/networks/create", request);
    created
        .map(drop)
        .map_err(failed_to(format!("create network '{name}'")))
}

arguments! {
    /// Removes a network, after taking its containers out of it.
    ///
    /// ```yaml
    /// old-backend: docker_network.absent
    /// ```
    pub struct Absent {
        /// The network.
        name: Name,
        connection: Connection as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let Name(name) = state.name;
    let preview = format!("Network '{name}' will be removed");
    let daemon = observed!(state.connection.open(machine), "{preview}");
    let Some(old) = find_network(&daemon, &name)? else {
        return Ok(Plan::unchanged(format!("Network '{name}' already absent")));
    };
    let old = Network::with_members(daemon, old)?;
    let effects = old.effects(Fingerprint::Absent);
    let mut changes = Map::from_iter(old.member_names().map(|names| ("disconnected", names)));
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    let action = move |machine: &Act| {
        old.remove(machine)?;
        changes.insert("removed", true);
        Ok(Outcome::succeeded(format!("Removed network '{name}'")).with_changes(changes))
    };
    Ok(Plan::change(preview, action).touching(effects))
}

/// A network that has to go.
struct Network {
    daemon: Daemon,
    report: Value,
    members: Vec<(Container, Endpoint)>,
}

impl Network {
    fn with_members(daemon: Daemon, report: Value) -> Result<Self> {
        let name = report.text("Name");
        if ["bridge", "host", "none"].contains(&name) || name == "podman" && daemon.is_podman {
            refuse!("Network '{name}' is the daemon's own, and cannot be changed or removed");
        }
        // The network's own report leaves stopped containers out, which could not start again.
        let mut members = Vec::new();
        for listed in daemon.get("/containers/json?all=1")?.as_items() {
            if listed.at("NetworkSettings.Networks").get(name).is_some() {
                let container = Container::get(&daemon, listed.text("Id"))?;
                let endpoint = Networks::of(&daemon, &container).0.remove(name);
                members.push((container, endpoint.unwrap_or_default()));
            }
        }
        members.sort_by(|(one, _), (other, _)| one.name().cmp(other.name()));
        Ok(Self {
            daemon,
            report,
            members,
        })
    }

    fn name(&self) -> &str {
        self.report.text("Name")
    }

    fn member_names(&self) -> Option<Value> {
        let names = self.members.iter().map(|(container, _)| container.name());
        Some(Value::from_iter(names)).filter(Value::is_truthy)
    }

    fn effects(&self, after: Fingerprint) -> Vec<Effect> {
        let own = effect(
            "network",
            self.name(),
            Fingerprint::of(self.report.at("Id")),
            after,
        );
        let members = self.members.iter();
        let members = members.map(|(it, _)| Container::effect(it.name(), Some(it), after));
        [own].into_iter().chain(members).collect()
    }

    /// If it cannot be removed, its containers are put back into it.
    fn remove(&self, machine: &Act) -> Result<()> {
        let (daemon, name) = (&self.daemon, self.name());
        let mut outside = 0;
        let mut remove = || {
            for (container, _) in &self.members {
                disconnect(machine, daemon, name, container.id())?;
                outside += 1;
            }
            daemon.delete(machine, &format!("/networks/{}", escaped(name)))
        };
        let Err(error) = remove() else {
            return Ok(());
        };
        let mut faults = vec![format!("Failed to remove network '{name}': {error}")];
        faults.extend(self.connect(machine, &self.members[..outside], &self.report));
        Err(Error::Refused(faults.join(". ")))
    }

    /// Returns what failed. A fixed address is kept if it lies in a subnet of `network`.
    fn connect(
        &self,
        machine: &Act,
        members: &[(Container, Endpoint)],
        network: &Value,
    ) -> Vec<String> {
        let pools = network.at("IPAM.Config").as_items().iter();
        let subnets: Vec<IpNet> = pools.flat_map(|pool| pool.text("Subnet").parse()).collect();
        let fits = |address: IpAddr| subnets.iter().any(|subnet| subnet.contains(&address));
        let faults = members.iter().filter_map(|(container, endpoint)| {
            let mut endpoint = endpoint.clone();
            endpoint
                .addresses
                .retain(|_, it| it.to_string().parse().is_ok_and(fits));
            let error = endpoint
                .connect(machine, &self.daemon, self.name(), container.id())
                .err()?;
            Some(format!(
                "Failed to reconnect container '{}': {error}",
                container.name()
            ))
        });
        faults.collect()
    }

    fn replace(
        &self,
        machine: &Act,
        request: Map,
        reconnect: bool,
        mut changes: Map,
    ) -> Result<Outcome> {
        let name = self.name();
        self.remove(machine)?;
        if let Err(error) = create(machine, &self.daemon, name, request.clone()) {
            refuse!("{error}. {}", self.put_back(machine));
        }
        changes.insert("recreated", true);
        let key = if reconnect {
            "reconnected"
        } else {
            "disconnected"
        };
        changes.extend(self.member_names().map(|names| (key, names)));
        let members = if reconnect { &self.members[..] } else { &[] };
        let faults = self.connect(machine, members, &request.into());
        let comment = format!("Network '{name}' was replaced with updated config");
        let outcome = match faults[..] {
            [] => Outcome::succeeded(comment),
            _ => Outcome::failed(format!("{comment}. {}", faults.join(". "))),
        };
        Ok(outcome.with_changes(changes))
    }

    /// Returns what came of it.
    fn put_back(&self, machine: &Act) -> String {
        let keys = [
            "Name",
            "Driver",
            "Options",
            LABELS,
            "Internal",
            "Attachable",
            "EnableIPv6",
            "IPAM",
        ];
        let request = Map::from_iter(keys.map(|key| (key, self.report.at(key))));
        if let Err(error) = create(machine, &self.daemon, self.name(), request) {
            return format!("The old one could not be put back: {error}");
        }
        let mut comments = vec!["The old one is back".to_owned()];
        comments.extend(self.connect(machine, &self.members, &self.report));
        comments.join(". ")
    }
}
