//! Grains about names and addresses.

use std::net::IpAddr;

use crate::map;
use crate::system::network::{self, Family, Interface, Resolver};
use crate::value::{Map, Value};

/// The grains that come from looking up the machine's own name.
pub const RESOLVED: [&str; 4] = ["fqdn", "domain", "fqdn_ip4", "fqdn_ip6"];

/// Holds those of [`RESOLVED`] that `/etc/hosts` can answer.
pub fn grains() -> Map {
    let hostname = network::hostname();
    let listed = network::listed_host(&hostname);
    let full_name = listed.as_ref().map_or(&hostname, |h| &h.canonical_name);
    let mut grains = map! {
        "localhost" => &hostname,
        "host" => full_name.split('.').next(),
        "fqdns" => Value::List(Vec::new()),
        "dns" => dns(),
    };
    if let Some(host) = &listed {
        grains.extend(resolved(&host.canonical_name, &host.addresses));
    }
    grains.extend(addresses(&network::interfaces().unwrap_or_default()));
    grains.extend(gateways());
    grains
}

/// All of [`RESOLVED`], by whatever means the machine has.
pub fn resolve() -> Map {
    let hostname = network::hostname();
    match network::look_up(&hostname) {
        Ok(host) => resolved(&host.canonical_name, &host.addresses),
        Err(_) => resolved(&hostname, &[]),
    }
}

fn resolved(full_name: &str, addresses: &[IpAddr]) -> Map {
    map! {
        "fqdn" => full_name,
        "domain" => full_name.split_once('.').map_or("", |(_, domain)| domain),
        "fqdn_ip4" => Family::V4.select(addresses),
        "fqdn_ip6" => Family::V6.select(addresses),
    }
}

fn addresses(interfaces: &[Interface]) -> Map {
    let by_interface = |families: &[Family]| -> Map {
        let list = |interface: &Interface| -> Value {
            let ips = interface.ips();
            families.iter().flat_map(|f| f.select(&ips)).collect()
        };
        interfaces.iter().map(|i| (&i.name, list(i))).collect()
    };
    let hardware = interfaces
        .iter()
        .filter_map(|i| Some((&i.name, i.hardware_address.as_ref()?)));
    let all = network::addresses(interfaces);
    map! {
        "ipv4" => Family::V4.select(&all),
        "ipv6" => Family::V6.select(&all),
        "ip_interfaces" => by_interface(&[Family::V4, Family::V6]),
        "ip4_interfaces" => by_interface(&[Family::V4]),
        "ip6_interfaces" => by_interface(&[Family::V6]),
        "hwaddr_interfaces" => hardware.collect::<Map>(),
    }
}

fn gateways() -> Map {
    let all = network::default_gateways();
    let gateway = |family: Family| match all.iter().find(|hop| family.holds(hop)) {
        Some(hop) if !hop.is_unspecified() => hop.to_string().into(),
        direct => Value::Bool(direct.is_some()),
    };
    map! {
        "ip_gw" => !all.is_empty(),
        "ip4_gw" => gateway(Family::V4),
        "ip6_gw" => gateway(Family::V6),
    }
}

fn dns() -> Map {
    let resolver = Resolver::read();
    let servers = &resolver.nameservers;
    map! {
        "nameservers" => servers.iter().map(IpAddr::to_string).collect::<Value>(),
        "ip4_nameservers" => Family::V4.select(servers),
        "ip6_nameservers" => Family::V6.select(servers),
        "sortlist" => resolver.sortlist,
        "domain" => resolver.domain,
        "search" => resolver.search,
        "options" => resolver.options,
    }
}
