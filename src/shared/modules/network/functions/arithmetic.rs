//! Calculating with addresses, as Python's `ipaddress` does.

use std::net::IpAddr;

use ipnet::{IpAddrRange, IpNet, Ipv4AddrRange, Ipv6AddrRange};

use crate::system::{Error, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

/// A `/12` of IPv4: more than any list that a template could use.
const MOST_HOST_BITS: u8 = 20;

/// What IANA's registries mark as not globally reachable, bar the shared space `100.64.0.0/10`.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

fn address(text: &str) -> Result<IpAddr> {
    let invalid = |_| {
        Error::Refused(format!(
            "'{text}' does not appear to be an IPv4 or IPv6 address"
        ))
    };
    text.split('%')
        .next()
        .unwrap_or(text)
        .parse()
        .map_err(invalid)
}

/// An address with a prefix length or a netmask after a slash, or alone.
fn parse(text: &str) -> Option<IpNet> {
    let Some((start, size)) = text.split_once('/') else {
        return address(text).ok().map(IpNet::from);
    };
    let start = address(start).ok()?;
    match size.parse() {
        Ok(length) => IpNet::new(start, length).ok(),
        Err(_) => IpNet::with_netmask(start, size.parse().ok()?).ok(),
    }
}

fn network(text: &str) -> Result<IpNet> {
    match parse(text) {
        Some(network) => Ok(network.trunc()),
        None => refuse!("'{text}' does not appear to be an IPv4 or IPv6 network"),
    }
}

/// As in Salt, text that is no network, or that has host bits set, holds nothing.
pub fn holds(cidr: &str, address: &IpAddr) -> bool {
    parse(cidr).is_some_and(|network| network == network.trunc() && network.contains(address))
}

pub fn is_unroutable(address: &IpAddr) -> bool {
    PRIVATE
        .split(' ')
        .any(|cidr| holds(cidr, &address.to_canonical()))
}

arguments! {
    /// Returns the network that an address is in.
    ///
    /// ```sh
    /// salina '*' network.calc_net 172.17.0.5 255.255.255.240
    /// ```
    pub struct CalcNet {
        /// The address, perhaps with a prefix length.
        ip_addr: String,
        /// The netmask or the prefix length.
        netmask: Option<String>,
    }
}

pub fn calc_net(call: CalcNet) -> Result<String> {
    let size = call
        .netmask
        .map(|mask| format!("/{mask}"))
        .unwrap_or_default();
    Ok(network(&(call.ip_addr + &size))?.to_string())
}

arguments! {
    /// Returns a network's first address, netmask and broadcast address, one of them, or all of its
    /// addresses, as the function's name says.
    ///
    /// ```sh
    /// salina '*' network.convert_cidr 172.31.0.0/16
    /// ```
    pub struct Network {
        /// The network.
        cidr: String,
    }
}

pub fn convert_cidr(call: Network) -> Result<Map> {
    let network = network(&call.cidr)?;
    Ok(map! {
        "network" => network.network().to_string(),
        "netmask" => network.netmask().to_string(),
        "broadcast" => network.broadcast().to_string(),
    })
}

pub fn cidr_netmask(call: Network) -> Result<String> {
    Ok(network(&call.cidr)?.netmask().to_string())
}

pub fn cidr_broadcast(call: Network) -> Result<String> {
    Ok(network(&call.cidr)?.broadcast().to_string())
}

pub fn list_cidr_ips(call: Network) -> Result<Value> {
    let range: IpAddrRange = match network(&call.cidr)? {
        huge if huge.max_prefix_len() - huge.prefix_len() > MOST_HOST_BITS => {
            refuse!("{huge} has too many addresses to list")
        }
        IpNet::V4(four) => Ipv4AddrRange::new(four.network(), four.broadcast()).into(),
        IpNet::V6(six) => Ipv6AddrRange::new(six.network(), six.broadcast()).into(),
    };
    Ok(range.map(|address| address.to_string()).collect())
}

arguments! {
    /// Returns whether an address is in a network.
    ///
    /// ```sh
    /// salina '*' network.ip_in_subnet 172.17.0.4 172.16.0.0/12
    /// ```
    pub struct IpInSubnet {
        /// The address, or a list of which any one will do.
        ip_addr: Vec<String>,
        /// The network.
        cidr: String,
    }
}

pub fn ip_in_subnet(call: IpInSubnet) -> Result<bool> {
    let addresses = call.ip_addr.iter().map(|text| address(text));
    Ok(addresses
        .collect::<Result<Vec<_>>>()?
        .iter()
        .any(|address| holds(&call.cidr, address)))
}

arguments! {
    /// Returns whether an address is private or a loopback address, or its name for a reverse look-
    /// up, as the function's name says.
    ///
    /// ```sh
    /// salina '*' network.reverse_ip 172.17.0.4
    /// ```
    pub struct Address {
        /// The address.
        ip_addr: String,
    }
}

pub fn is_private(call: Address) -> Result<bool> {
    Ok(is_unroutable(&address(&call.ip_addr)?))
}

pub fn is_loopback(call: Address) -> Result<bool> {
    Ok(address(&call.ip_addr)?.is_loopback())
}

pub fn reverse_ip(call: Address) -> Result<String> {
    let (labels, zone): (Vec<_>, _) = match address(&call.ip_addr)? {
        IpAddr::V4(four) => (
            four.octets().iter().map(u8::to_string).collect(),
            "in-addr.arpa",
        ),
        IpAddr::V6(six) => (
            hex::encode(six.octets())
                .chars()
                .map(String::from)
                .collect(),
            "ip6.arpa",
        ),
    };
    Ok(labels
        .into_iter()
        .rev()
        .map(|label| label + ".")
        .collect::<String>()
        + zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_a_network_with_both_ends_unless_it_is_huge() {
        let list = |cidr: &str| list_cidr_ips(Network { cidr: cidr.into() });
        assert_eq!(
            list("10.0.0.3/31").unwrap().to_string(),
            "['10.0.0.2', '10.0.0.3']"
        );
        assert!(list("fd00::/64").is_err());
    }
}
