//! The kinds of item in a zone or a service, and when two spellings mean the same.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::system::Result;
use crate::system::lines::Lines;
use crate::value::Value;
use crate::{map, refuse};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    IcmpBlock,
    /// Its one item is `yes`.
    Masquerade,
    Port,
    Forward,
    Service,
    Interface,
    Source,
    RichRule,
    Protocol,
    SourcePort,
}

impl Kind {
    /// From its label in a listing.
    pub fn labelled(label: &str) -> Option<Self> {
        Some(match label {
            "icmp-blocks" => Self::IcmpBlock,
            "masquerade" => Self::Masquerade,
            "ports" => Self::Port,
            "forward-ports" => Self::Forward,
            "services" => Self::Service,
            "interfaces" => Self::Interface,
            "sources" => Self::Source,
            "rich rules" => Self::RichRule,
            "protocols" => Self::Protocol,
            "source-ports" => Self::SourcePort,
            _ => return None,
        })
    }

    /// As firewall-cmd's options spell it.
    pub fn word(self) -> &'static str {
        match self {
            Self::IcmpBlock => "icmp-block",
            Self::Masquerade => "masquerade",
            Self::Port => "port",
            Self::Forward => "forward-port",
            Self::Service => "service",
            Self::Interface => "interface",
            Self::Source => "source",
            Self::RichRule => "rich-rule",
            Self::Protocol => "protocol",
            Self::SourcePort => "source-port",
        }
    }

    pub fn option(self, verb: &str, item: &str) -> String {
        match self {
            Self::Masquerade => format!("--{verb}-masquerade"),
            _ => format!("--{verb}-{}={item}", self.word()),
        }
    }

    /// An item of a state's list, as firewall-cmd takes it.
    pub fn spell(self, item: &str) -> Result<String> {
        match self {
            Self::Port if ports(item).is_none() => {
                refuse!("{item:?} is no port: write it as 443/tcp or 6000-6010/udp")
            }
            Self::Forward => {
                let (port, to, protocol, address) = match Vec::from_iter(item.splitn(4, ':'))[..] {
                    [port, to, protocol] => (port, to, protocol, ""),
                    [port, to, protocol, address] => (port, to, protocol, address),
                    _ => {
                        refuse!("{item:?} is no forwarding: write PORT:TO_PORT:PROTOCOL[:ADDRESS]")
                    }
                };
                Ok(format!(
                    "port={port}:proto={protocol}:toport={to}:toaddr={address}"
                ))
            }
            _ => Ok(item.into()),
        }
    }

    /// Whether `list` says all that `item` does. A zone merges ports that overlap.
    pub fn is_covered(self, item: &str, list: &[String]) -> bool {
        let mut list = list.iter();
        match (self, ports(item).filter(|_| self == Self::Port)) {
            (_, Some((protocol, mut range))) => {
                let mut held = Vec::from_iter(list.filter_map(|other| ports(other)));
                held.retain(|(other, _)| *other == protocol);
                range.all(|port| held.iter().any(|(_, held)| held.contains(&port)))
            }
            (Self::RichRule, _) => {
                let wanted = clauses(item);
                list.any(|other| clauses(other) == wanted)
            }
            _ => list.any(|other| other == item),
        }
    }

    /// A list as a state's changes show it.
    pub fn shown(self, items: &[String]) -> Value {
        let forward = |item: &String| {
            let fields = item
                .splitn(4, ':')
                .filter_map(|field| field.split_once('='));
            let mut values = fields.map(|(_, value)| value);
            let [port, protocol, to, address] = [(); 4].map(|()| values.next().unwrap_or(""));
            map! {
                "Source port" => port,
                "Destination port" => to,
                "Protocol" => protocol,
                "Destination address" => address,
            }
        };
        match self {
            Self::Forward => items.iter().map(forward).collect(),
            _ => items.iter().collect(),
        }
    }
}

/// The protocol and the ports of `80/tcp`, `80-90/tcp` or `http/tcp`.
fn ports(item: &str) -> Option<(&str, RangeInclusive<u16>)> {
    let (range, protocol) = item.split_once('/')?;
    let (low, high) = range.split_once('-').unwrap_or((range, range));
    let (low, high): (u16, u16) = match (low.parse(), high.parse()) {
        (Ok(low), Ok(high)) => (low, high),
        _ => named_port(range).map(|port| (port, port))?,
    };
    let is_protocol = ["tcp", "udp", "sctp", "dccp"].contains(&protocol);
    is_protocol.then_some((protocol, low.min(high)..=low.max(high)))
}

fn named_port(name: &str) -> Option<u16> {
    Lines::read("/etc/services").ok()?.iter().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let (first, port) = (words.next()?, words.next()?.split('/').next()?);
        (first == name || words.any(|alias| alias == name)).then(|| port.parse().ok())?
    })
}

/// Each word of a rich rule with the clause that it belongs to. firewalld lists a rule with its own
/// order, quotes and abbreviations.
fn clauses(rule: &str) -> BTreeSet<(String, String)> {
    let mut clause = String::new();
    let mut words = BTreeSet::new();
    for word in shlex::split(rule).unwrap_or(vec![rule.into()]) {
        let entry = match word.split_once('=') {
            Some(("priority", "0")) => continue,
            Some(("priority" | "family", _)) => (String::new(), word),
            Some(("value", rate)) if clause.ends_with("limit") => {
                let (count, unit) = rate.split_once('/').unwrap_or((rate, ""));
                (clause.clone(), format!("{count}/{unit:.1}"))
            }
            Some(_) => (clause.clone(), word),
            None if word.eq_ignore_ascii_case("not") => (clause.clone(), "not".into()),
            None => {
                clause = match word.as_str() {
                    "limit" => format!("{clause} limit"),
                    _ => word,
                };
                (clause.clone(), String::new())
            }
        };
        words.insert(entry);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rich_rule_is_the_same_in_any_order() {
        let listed = [r#"rule family="ipv4" source NOT address="192.0.2.0/24" log prefix="a b" limit value="1/m" drop"#.into()];
        let covers = |rule: &str| Kind::RichRule.is_covered(rule, &listed);
        let same = "rule priority=0 drop log prefix='a b' limit value=1/minute source not address=192.0.2.0/24 family=ipv4";
        assert!(covers(same));
        assert!(!covers(&same.replace(" not", "")));
        assert!(!covers(&same.replace("source", "destination")));
        assert!(!covers(
            &same.replace("drop log prefix='a b'", "log prefix='a b' drop")
        ));
    }

    #[test]
    fn ports_are_covered_by_ranges() {
        let listed = ["80-90/tcp".into(), "91/tcp".into(), "92/udp".into()];
        let covers = |item| Kind::Port.is_covered(item, &listed);
        assert!(covers("85/tcp") && covers("91-88/tcp"));
        assert!(!covers("90-92/tcp") && !covers("85/udp"));
    }
}
