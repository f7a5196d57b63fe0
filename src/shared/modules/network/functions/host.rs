//! This machine's interfaces, and what it can reach.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use super::arithmetic::{holds, is_unroutable};
use crate::system::network::{self, Address, Family, Interface};
use crate::system::{Observe, Result};
use crate::value::{Map, Value, pattern};
use crate::{arguments, map, refuse};

fn describe_address(address: &Address) -> Map {
    let text = address.network.addr().to_string();
    let IpAddr::V6(six) = address.network.addr() else {
        return map! {
            "address" => text,
            "netmask" => address.network.netmask().to_string(),
            "broadcast" => address.broadcast.map(|broadcast| broadcast.to_string()),
            "label" => &address.label,
        };
    };
    let scope = match six {
        _ if six.is_loopback() => "host",
        _ if six.is_unicast_link_local() => "link",
        _ => "global",
    };
    map! {"address" => text, "prefixlen" => address.network.prefix_len().to_string(), "scope" => scope}
}

fn describe(interface: &Interface) -> Map {
    let mut about = map! {"up" => interface.is_up};
    about.extend(
        interface
            .hardware_address
            .as_ref()
            .map(|address| ("hwaddr", address)),
    );
    for address in &interface.addresses {
        let mut entry = describe_address(address);
        let key = match address.network.addr() {
            _ if address.is_secondary => {
                entry.insert("type", "inet");
                "secondary"
            }
            IpAddr::V4(_) => "inet",
            IpAddr::V6(_) => "inet6",
        };
        if let Value::List(entries) = about.entry(key).or_insert(Value::List(Vec::new())) {
            entries.push(entry.into());
        }
    }
    about
}

/// The interfaces that match any of the patterns, or all if there is none.
fn matching(patterns: &[String]) -> Result<Vec<Interface>> {
    let patterns: Vec<_> = patterns.iter().flat_map(|list| list.split(',')).collect();
    let mut interfaces = network::interfaces()?;
    interfaces.retain(|i| {
        patterns.is_empty() || patterns.iter().any(|p| pattern::glob(p.trim(), &i.name))
    });
    Ok(interfaces)
}

arguments! {
    /// Returns all interfaces with their addresses, the host's name or its full name, as the
    /// function's name says.
    ///
    /// ```sh
    /// salina '*' network.interfaces
    /// ```
    pub struct Everything {}
}

pub fn interfaces(_: &Observe, _: Everything) -> Result<Map> {
    Ok(network::interfaces()?
        .iter()
        .map(|i| (&i.name, describe(i)))
        .collect())
}

pub fn get_hostname(_: &Observe, _: Everything) -> Result<String> {
    Ok(network::hostname())
}

pub fn get_fqdn(_: &Observe, _: Everything) -> Result<String> {
    let name = network::hostname();
    Ok(network::look_up(&name).map_or(name, |host| host.canonical_name))
}

arguments! {
    /// Returns an interface's IPv4 addresses, the first of them or its hardware address, as the
    /// function's name says.
    ///
    /// ```sh
    /// salina '*' network.interface_ip eth0
    /// ```
    pub struct OneInterface {
        /// The interface.
        iface: String,
    }
}

impl OneInterface {
    /// As in Salt, a name that is unknown gives a message and not an error.
    fn answer(&self, pick: impl FnOnce(&Map) -> Option<&Value>) -> Result<Value> {
        let all = network::interfaces()?;
        let Some(interface) = all.iter().find(|interface| interface.name == self.iface) else {
            let names: Vec<_> = all
                .iter()
                .map(|interface| interface.name.as_str())
                .collect();
            let names = names.join("\", \"");
            return Ok(format!(
                "Interface \"{}\" not in available interfaces: \"{names}\"",
                self.iface
            )
            .into());
        };
        Ok(pick(&describe(interface)).cloned().unwrap_or("".into()))
    }
}

pub fn interface(_: &Observe, call: OneInterface) -> Result<Value> {
    call.answer(|about| about.get("inet"))
}

pub fn interface_ip(_: &Observe, call: OneInterface) -> Result<Value> {
    call.answer(|about| about.get("inet")?.as_items().first()?.get("address"))
}

pub fn hw_addr(_: &Observe, call: OneInterface) -> Result<Value> {
    call.answer(|about| about.get("hwaddr"))
}

arguments! {
    /// Returns the host's IPv4 addresses, or with `ip_addrs6` its IPv6 addresses.
    ///
    /// ```sh
    /// salina '*' network.ip_addrs cidr=10.0.0.0/8
    /// ```
    pub struct IpAddrs {
        /// Only those of these interfaces, which may be patterns.
        interface: Vec<String>,
        /// Counts loopback addresses.
        include_loopback: bool = false,
        /// Only those in this network.
        cidr: Option<String>,
        /// Only `public` or only `private` ones.
        r#type: Option<String>,
    }
}

impl IpAddrs {
    fn select(&self, family: Family) -> Result<Vec<String>> {
        let mut addresses = network::addresses(&matching(&self.interface)?);
        addresses.retain(|address| self.include_loopback || !address.is_loopback());
        addresses.retain(|address| match (&self.cidr, self.r#type.as_deref()) {
            (Some(cidr), _) => holds(cidr, address),
            (None, Some("public")) => !is_unroutable(address),
            (None, Some("private")) => is_unroutable(address),
            (None, _) => true,
        });
        Ok(family.select(&addresses))
    }
}

pub fn ip_addrs(_: &Observe, call: IpAddrs) -> Result<Vec<String>> {
    call.select(Family::V4)
}

pub fn ip_addrs6(_: &Observe, call: IpAddrs) -> Result<Vec<String>> {
    call.select(Family::V6)
}

arguments! {
    /// Returns the IPv4 networks that the host is in, or with `subnets6` the IPv6 networks.
    ///
    /// ```sh
    /// salina '*' network.subnets
    /// ```
    pub struct Subnets {
        /// Only those of these interfaces.
        interfaces: Vec<String>,
    }
}

impl Subnets {
    fn select(&self, family: Family) -> Result<Value> {
        let addresses = matching(&self.interfaces)?
            .into_iter()
            .flat_map(|i| i.addresses);
        let networks = addresses.map(|address| address.network);
        let networks = networks.filter(|n| family.holds(&n.addr()) && !n.addr().is_loopback());
        let networks: BTreeSet<_> = networks.map(|network| network.trunc()).collect();
        Ok(networks.iter().map(ToString::to_string).collect())
    }
}

pub fn subnets(_: &Observe, call: Subnets) -> Result<Value> {
    call.select(Family::V4)
}

pub fn subnets6(_: &Observe, call: Subnets) -> Result<Value> {
    call.select(Family::V6)
}

arguments! {
    /// Returns whether the host has an address in a network.
    ///
    /// ```sh
    /// salina '*' network.in_subnet 10.0.0.0/16
    /// ```
    pub struct InSubnet {
        /// The network.
        cidr: String,
    }
}

pub fn in_subnet(_: &Observe, call: InSubnet) -> Result<bool> {
    let addresses = network::addresses(&network::interfaces()?);
    Ok(addresses
        .iter()
        .any(|address| !address.is_loopback() && holds(&call.cidr, address)))
}

arguments! {
    /// Sends four echo requests from the host, and returns what `ping` prints.
    ///
    /// ```sh
    /// salina '*' network.ping db1 return_boolean=True
    /// ```
    pub struct Ping {
        /// Where to.
        host: String,
        /// Seconds to wait for each answer.
        timeout: Option<u32>,
        /// Returns only whether an answer came.
        return_boolean: bool = false,
    }
}

pub fn ping(machine: &Observe, call: Ping) -> Result<Value> {
    let patience = call
        .timeout
        .filter(|&seconds| seconds > 0)
        .map(|seconds| format!("-W{seconds}"));
    let ping = machine
        .command("ping")
        .args(patience)
        .args(["-c", "4", "--", &call.host]);
    let output = ping.merge_stderr(true).output()?;
    Ok(if call.return_boolean {
        output.succeeded().into()
    } else {
        output.text().into()
    })
}

arguments! {
    /// Tries a TCP connection from the host, and returns the `result` and a `comment`.
    ///
    /// ```sh
    /// salina '*' network.connect db1 5432
    /// ```
    pub struct Connect {
        /// Where to.
        host: String,
        /// The port.
        port: u16,
        /// Seconds to wait.
        timeout: Duration = Duration::from_secs(5),
        /// Only `tcp`.
        proto: String = "tcp",
        /// `ipv4` or `ipv6`.
        family: Option<String>,
    }
}

pub fn connect(
    _: &Observe,
    Connect {
        host,
        port,
        timeout,
        proto,
        family,
    }: Connect,
) -> Result<Map> {
    if proto != "tcp" {
        refuse!("salina can only try TCP connections");
    }
    let suits = |address: &IpAddr| match family.as_deref() {
        Some("ipv4") => address.is_ipv4(),
        Some("ipv6") => address.is_ipv6(),
        _ => true,
    };
    let found = network::look_up(&host)
        .ok()
        .and_then(|found| found.addresses.into_iter().find(suits));
    let (result, comment) = match found {
        None => (false, format!("Unable to resolve host {host}")),
        Some(address) => match TcpStream::connect_timeout(&SocketAddr::new(address, port), timeout)
        {
            Ok(_) => (
                true,
                format!("Successfully connected to {host} ({address})"),
            ),
            Err(_) => (false, format!("Unable to connect to {host} ({address})")),
        },
    };
    Ok(map! {"result" => result, "comment" => format!("{comment} on tcp port {port}")})
}
