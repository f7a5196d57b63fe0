//! Target expressions, for the command line, top files and `match.*` alike.

mod compound;
mod lookup;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::config::Config;
use crate::value::pattern::{self, Flags, Regex, glob, is_glob};
use crate::value::{Map, Value};
use lookup::Lookup;

/// What separates the keys and the pattern in `os:Debian`, unless the user picks something else.
pub const DELIMITER: &str = ":";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    Glob,
    Pcre,
    List,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Nodegroup,
    Data,
    #[default]
    Compound,
}

impl Kind {
    const NAMES: [(&str, Self); 12] = [
        ("glob", Self::Glob),
        ("pcre", Self::Pcre),
        ("list", Self::List),
        ("grain", Self::Grain),
        ("grain_pcre", Self::GrainPcre),
        ("pillar", Self::Pillar),
        ("pillar_pcre", Self::PillarPcre),
        ("pillar_exact", Self::PillarExact),
        ("ipcidr", Self::Ipcidr),
        ("nodegroup", Self::Nodegroup),
        ("data", Self::Data),
        ("compound", Self::Compound),
    ];

    pub fn name(self) -> &'static str {
        let known = Self::NAMES.iter().find(|(_, kind)| *kind == self);
        known.map_or("", |(name, _)| name)
    }

    /// By the name that `match:` and `tgt_type` use.
    pub fn named(name: &str) -> Result<Self, Error> {
        let known = Self::NAMES.iter().find(|(known, _)| *known == name);
        known
            .map(|(_, kind)| *kind)
            .ok_or_else(|| Error::UnknownKind {
                name: name.into(),
                known: Self::NAMES.map(|(name, _)| name).join(", "),
            })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("there is no matcher `{name}`; there are {known}")]
    UnknownKind { name: String, known: String },
    #[error(transparent)]
    Regex(#[from] pattern::Error),
    #[error("`{expression}` needs a key and a value, as in `os{delimiter}Debian`")]
    NoValue {
        expression: String,
        delimiter: String,
    },
    #[error("`{0}` is neither an IP address nor a network")]
    Address(String),
    #[error("there is no nodegroup `{0}`")]
    UnknownNodegroup(String),
    #[error("the nodegroup `{0}` contains itself")]
    NodegroupCycle(String),
    #[error("salina does not support the prefix of `{0}`")]
    UnsupportedPrefix(String),
    #[error("the `data` matcher reads a minion daemon's store, and hosts reached by SSH have none")]
    NoDataStore,
    #[error("{0}")]
    Syntax(String),
    #[error("the expression is too long or too deeply nested")]
    TooComplex,
}

/// What is known of one top-level grain or pillar key.
#[derive(Clone, Debug)]
pub enum Known {
    Is(Value),
    Absent,
    /// The host has not been asked.
    Unknown,
}

impl Known {
    /// From grains or a pillar that are all at hand.
    pub fn within(all: &Map, top_key: &str) -> Self {
        match all.get(top_key) {
            _ if top_key == "*" => Self::Is(all.clone().into()),
            Some(value) => Self::Is(value.clone()),
            None => Self::Absent,
        }
    }
}

/// A host to be judged. The key `*` asks for all of its grains or pillar as one mapping.
pub trait Subject {
    fn id(&self) -> String;
    fn grain(&self, top_key: &str) -> Known;
    fn pillar(&self, top_key: &str) -> Known;
}

/// A target expression, parsed once and then asked about any number of hosts.
///
/// It is built from the command line, a top file or a `match.*` call, with its nodegroups already
/// expanded. It holds nothing about a host: each [`Subject`] brings its own ID, grains and pillar.
#[derive(Clone, Debug)]
pub struct Matcher {
    test: Test,
    /// The IDs that the expression spells out. Those of its nodegroups are not among them, since
    /// one master file may serve several rosters.
    pub named_ids: Vec<String>,
    /// Whether a pattern in it is empty, as an unset variable leaves one.
    pub has_empty_pattern: bool,
}

#[derive(Clone, Debug)]
enum Test {
    Glob(String),
    Pcre(Box<Regex>),
    List(HashSet<String>),
    Grain(Lookup),
    Pillar(Lookup),
    Network(IpNet),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    Malformed,
}

impl Matcher {
    pub fn new(kind: Kind, expression: &str, config: &Config) -> Result<Self, Error> {
        Self::with_delimiter(kind, expression, DELIMITER, config)
    }

    pub fn with_delimiter(
        kind: Kind,
        expression: &str,
        delimiter: &str,
        config: &Config,
    ) -> Result<Self, Error> {
        let (matcher, faults) = Self::lenient(kind, expression, delimiter, config);
        faults.into_iter().next().map_or(Ok(matcher), Err)
    }

    /// As Salt reads a top file: what is malformed matches nothing. It comes back to be reported.
    pub fn lenient(
        kind: Kind,
        expression: &str,
        delimiter: &str,
        config: &Config,
    ) -> (Self, Vec<Error>) {
        let mut builder = compound::Builder::new(config);
        let test = builder.test(kind, expression, delimiter);
        let matcher = Self {
            test: builder.or_nothing(test),
            named_ids: builder.named_ids,
            has_empty_pattern: builder.has_empty_pattern,
        };
        (matcher, builder.faults)
    }

    /// Nothing if the answer depends on grains or pillar that are not known.
    pub fn judge(&self, subject: &dyn Subject) -> Option<bool> {
        self.test.judge(subject, Some(false))
    }

    /// The only IDs that it can match, if it refuses all others without a look at their grains or pillar.
    pub fn only_ids(&self) -> Option<Vec<&str>> {
        self.test.only_ids()
    }

    /// Whether it matches whatever its malformed parts were meant to say.
    pub fn surely_matches(&self, subject: &dyn Subject) -> bool {
        self.test.judge(subject, None) == Some(true)
    }
}

impl Test {
    fn pcre(pattern: &str) -> Result<Self, Error> {
        Ok(Self::Pcre(Regex::new(pattern, Flags::default())?.into()))
    }

    fn network(text: &str) -> Result<Self, Error> {
        let with_netmask = || {
            let (address, netmask) = text.split_once('/')?;
            IpNet::with_netmask(address.parse().ok()?, netmask.parse().ok()?).ok()
        };
        let single = || text.parse::<IpAddr>().ok().map(IpNet::from);
        let network = text.parse().ok().or_else(single).or_else(with_netmask);
        // `10.0.0.5/24` could mean the host or its network, and Salt takes it for neither.
        let network = network.filter(|network| network.trunc() == *network);
        network
            .map(Self::Network)
            .ok_or_else(|| Error::Address(text.into()))
    }

    fn only_ids(&self) -> Option<Vec<&str>> {
        match self {
            Self::Glob(id) if !is_glob(id) => Some(vec![id]),
            Self::List(ids) => Some(ids.iter().map(String::as_str).collect()),
            Self::All(tests) => tests.first()?.only_ids(),
            Self::Any(tests) => {
                let each = tests.iter().map(Self::only_ids);
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    /// Each part that could not be parsed gets the verdict `malformed`.
    fn judge(&self, subject: &dyn Subject, malformed: Option<bool>) -> Option<bool> {
        let judge = |test: &Self| test.judge(subject, malformed);
        match self {
            Self::Malformed => malformed,
            Self::Glob(pattern) => Some(glob(pattern, &subject.id())),
            Self::Pcre(regex) => regex
                .match_start(&subject.id())
                .ok()
                .map(|found| found.is_some()),
            Self::List(ids) => Some(ids.contains(&subject.id())),
            Self::Grain(lookup) => lookup.judge(subject.grain(lookup.top_key())),
            Self::Pillar(lookup) => lookup.judge(subject.pillar(lookup.top_key())),
            Self::Network(network) => has_address_in(subject, network),
            Self::Not(test) => judge(test).map(|verdict| !verdict),
            Self::All(tests) => settle(tests.iter().map(judge), false),
            Self::Any(tests) => settle(tests.iter().map(judge), true),
        }
    }
}

/// One `decisive` verdict settles the whole, even beside tests that cannot be judged.
fn settle(verdicts: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let mut otherwise = Some(!decisive);
    for verdict in verdicts {
        match verdict {
            Some(verdict) if verdict == decisive => return Some(decisive),
            Some(_) => {}
            None => otherwise = None,
        }
    }
    otherwise
}

fn has_address_in(subject: &dyn Subject, network: &IpNet) -> Option<bool> {
    let grain = match network {
        IpNet::V4(_) => "ipv4",
        IpNet::V6(_) => "ipv6",
    };
    let is_inside = |address: &Value| {
        let address = address
            .as_str()
            .and_then(|text| text.parse::<IpAddr>().ok());
        address.is_some_and(|address| network.contains(&address))
    };
    match subject.grain(grain) {
        Known::Is(addresses) => Some(addresses.as_items().iter().any(is_inside)),
        Known::Absent => Some(false),
        Known::Unknown => None,
    }
}
