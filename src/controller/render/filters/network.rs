//! Filters for IP addresses and networks.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Table;
use crate::render::error::{Error, Result, fail};
use crate::render::limits::{self, costs};
use crate::render::object::{Arg, Args, Object};

pub const FILTERS: Table = &[
    ("filter_by_networks", within_networks),
    ("ip_host", |value, args| {
        describe(value, args, |address| {
            Ok(address.network.to_string().into())
        })
    }),
    ("ipaddr", |value, args| keep(value, args, &[4, 6])),
    ("ipv4", |value, args| keep(value, args, &[4])),
    ("ipv6", |value, args| keep(value, args, &[6])),
    ("ipwrap", |value, _| bracket(value)),
    ("is_ip", |value, args| is(value, args, &[4, 6])),
    ("is_ipv4", |value, args| is(value, args, &[4])),
    ("is_ipv6", |value, args| is(value, args, &[6])),
    ("mac_str_to_bytes", hardware_bytes),
    ("network_hosts", |value, args| describe(value, args, hosts)),
    ("network_size", |value, args| describe(value, args, size)),
];

/// What Python counts as private.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
    192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
    240.0.0.0/4 ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An address, which may have been written with a prefix length or a netmask.
struct Address {
    network: IpNet,
    has_prefix: bool,
}

impl Address {
    fn parse(value: &Object) -> Option<Self> {
        let text = value.as_str()?;
        let Some((address, prefix)) = text.split_once('/') else {
            let network = text.parse::<IpAddr>().ok()?.into();
            return Some(Self {
                network,
                has_prefix: false,
            });
        };
        let length = prefix
            .parse()
            .ok()
            .or_else(|| ipnet::ipv4_mask_to_prefix(prefix.parse().ok()?).ok());
        let network = IpNet::new(address.parse().ok()?, length?).ok()?;
        Some(Self {
            network,
            has_prefix: true,
        })
    }

    fn version(&self) -> i128 {
        if self.network.addr().is_ipv4() { 4 } else { 6 }
    }

    fn is_in(&self, networks: &str) -> bool {
        let mut networks = networks
            .split(' ')
            .filter_map(|network| network.parse::<IpNet>().ok());
        networks.any(|network| network.contains(&self.network.addr()))
    }

    /// As in Salt, a property that has no meaning is no obstacle.
    fn has(&self, property: &str) -> bool {
        let address = self.network.addr();
        match property.trim() {
            "global" | "public" => !self.is_in(PRIVATE),
            "private" => self.is_in(PRIVATE),
            "link-local" | "link_local" | "linklocal" | "ll" => {
                self.is_in("169.254.0.0/16 fe80::/10")
            }
            "site-local" | "site_local" | "sl" => self.is_in("fec0::/10"),
            "loopback" | "lo" => address.is_loopback(),
            "multicast" => address.is_multicast(),
            "reserved" => self.is_in(RESERVED),
            "unspecified" => address.is_unspecified(),
            _ => true,
        }
    }

    fn text(&self) -> Result<Object> {
        Ok(if self.has_prefix {
            self.network.to_string()
        } else {
            self.network.addr().to_string()
        }
        .into())
    }
}

/// The addresses in `value`, one or a list, of these versions and with the properties in `options`.
fn matching(value: &Object, versions: &[i128], options: &Arg) -> Result<Vec<Address>> {
    let options = options.string_or("")?;
    let candidates = match value.defined()? {
        Object::Sequence(items) => items.to_vec(),
        single => vec![single.clone()],
    };
    let mut addresses: Vec<_> = candidates.iter().filter_map(Address::parse).collect();
    addresses.retain(|address| {
        versions.contains(&address.version())
            && options.split(',').all(|option| address.has(option))
    });
    addresses.sort_by_key(Address::version);
    Ok(addresses)
}

/// A list of answers for a list, and otherwise the one answer or `None`.
fn shaped_like(
    value: &Object,
    addresses: &[Address],
    answer: fn(&Address) -> Result<Object>,
) -> Result<Object> {
    match value {
        Object::Sequence(_) => addresses.iter().map(answer).collect(),
        _ => addresses.first().map_or(Ok(Object::None), answer),
    }
}

fn is(value: &Object, args: Args, versions: &[i128]) -> Result<Object> {
    let [options] = args.bind(["options"])?;
    Ok((!matching(value, versions, &options)?.is_empty() && value.as_str().is_some()).into())
}

fn keep(value: &Object, args: Args, versions: &[i128]) -> Result<Object> {
    let [options] = args.bind(["options"])?;
    shaped_like(value, &matching(value, versions, &options)?, Address::text)
}

fn describe(value: &Object, args: Args, answer: fn(&Address) -> Result<Object>) -> Result<Object> {
    let [options, version] = args.bind(["options", "version"])?;
    let versions = [version.int_or(4)?, version.int_or(6)?];
    match matching(value, &versions, &options)?.as_slice() {
        [] => Ok(Object::None),
        addresses => shaped_like(value, addresses, answer),
    }
}

fn size(address: &Address) -> Result<Object> {
    let bits = address.network.max_prefix_len() - address.network.prefix_len();
    Object::checked(2_i128.checked_pow(bits.into()))
}

fn hosts(address: &Address) -> Result<Object> {
    let size = usize::try_from(size(address)?.integer()?).unwrap_or(usize::MAX);
    limits::spend(size.saturating_mul(4))?;
    costs::list(size, costs::SHORT_TEXT)?;
    // The first address of an IPv6 network is its routers'.
    let skipped = usize::from(address.version() == 6 && size > 2);
    Ok(address
        .network
        .hosts()
        .skip(skipped)
        .map(|host| host.to_string())
        .collect())
}

fn bracket(value: &Object) -> Result<Object> {
    let one = |value: &Object| match Address::parse(value) {
        Some(address) if address.version() == 6 && !address.has_prefix => {
            format!("[{}]", address.network.addr()).into()
        }
        _ => value.clone(),
    };
    Ok(match value.defined()? {
        Object::Sequence(items) => items.to_vec().iter().map(one).collect(),
        single => one(single),
    })
}

fn within_networks(values: &Object, args: Args) -> Result<Object> {
    let networks = args.single("networks")?;
    if networks.is_none() {
        return Ok(values.clone());
    }
    let parse = |value: &Object| match Address::parse(value) {
        Some(address) => Ok(address.network),
        None => fail!("{} is not an address or a network", value.repr()?),
    };
    let networks = networks
        .members()?
        .iter()
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    let keep = |addresses: &Object| {
        let mut kept = Vec::new();
        for address in addresses.members()? {
            let parsed = parse(&address)?;
            limits::spend(networks.len())?;
            kept.extend(
                networks
                    .iter()
                    .filter(|network| network.contains(&parsed))
                    .map(|_| address.clone()),
            );
        }
        Ok(Object::from_iter(kept))
    };
    match values {
        Object::Dict(by_interface) => by_interface.map_values(keep).map(Object::from),
        list => keep(list),
    }
}

fn hardware_bytes(address: &Object, _: Args) -> Result<Object> {
    let bytes = hex::decode(address.string()?.replace([':', '-'], "")).ok();
    let bytes = bytes
        .filter(|bytes| bytes.len() == 6)
        .ok_or_else(|| Error::new("the text is not a MAC address"))?;
    Ok(Object::Bytes(bytes.into()))
}
