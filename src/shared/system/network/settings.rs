//! Where this machine sends its questions and its packets.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What `/etc/resolv.conf` says.
#[derive(Debug, Default, PartialEq)]
pub struct Resolver {
    pub nameservers: Vec<IpAddr>,
    pub domain: String,
    pub search: Vec<String>,
    pub sortlist: Vec<String>,
    pub options: Vec<String>,
}

impl Resolver {
    pub fn read() -> Self {
        Self::parse(&fs::read_to_string("/etc/resolv.conf").unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let mut resolver = Self::default();
        for line in text.lines() {
            let setting = line.split(['#', ';']).next().unwrap_or_default();
            let mut words = setting.split_whitespace().map(String::from);
            match words.next().as_deref() {
                Some("nameserver") => {
                    let address = words.next().and_then(|word| word.parse().ok());
                    let new = address.filter(|address| !resolver.nameservers.contains(address));
                    resolver.nameservers.extend(new);
                }
                Some("domain") => resolver.domain = words.next().unwrap_or_default(),
                Some("search") => resolver.search = words.collect(),
                Some("sortlist") => resolver.sortlist.extend(words),
                Some("options") => resolver.options.extend(words),
                _ => {}
            }
        }
        resolver
    }
}

/// The next hop of each default route. It is all zeros for a route that names only an interface.
pub fn default_gateways() -> Vec<IpAddr> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    gateways(&read("/proc/net/route"), &read("/proc/net/ipv6_route"))
}

fn gateways(four: &str, six: &str) -> Vec<IpAddr> {
    let gateway = |route: &str| match route.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", hop, _, _, _, _, "00000000", ..] => {
            let hop = u32::from_str_radix(hop, 16).ok()?;
            Some(Ipv4Addr::from(hop.to_ne_bytes()).into())
        }
        // The kernel keeps a default route on the loopback device that only rejects.
        [_, "00", _, _, hop, .., device] if device != "lo" => {
            Some(Ipv6Addr::from(u128::from_str_radix(hop, 16).ok()?).into())
        }
        _ => None,
    };
    four.lines()
        .chain(six.lines())
        .filter_map(gateway)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_resolver_settings() {
        let text = "nameserver 10.0.0.1 # a\nnameserver 10.0.0.1\n;domain x\nsearch a\nsearch b c";
        let expected = Resolver {
            nameservers: vec![[10, 0, 0, 1].into()],
            search: vec!["b".into(), "c".into()],
            ..Resolver::default()
        };
        assert_eq!(Resolver::parse(text), expected);
    }

    #[test]
    fn finds_the_default_routes() {
        let hop = u32::from_ne_bytes([192, 0, 2, 1]);
        let four = format!(
            "eth0 000200C0 00000000 0001 0 0 0 00FFFFFF 0\neth0 00000000 {hop:08X} 0003 0 0 0 00000000 0"
        );
        let six =
            "0 00 0 00 fd000000000000000000000000000001 400 1 0 3 eth0\n0 00 0 00 0 f 1 0 2 lo";
        assert_eq!(
            format!("{:?}", gateways(&four, six)),
            "[192.0.2.1, fd00::1]"
        );
    }
}
