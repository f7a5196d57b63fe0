//! Which packages, at which versions, an SLS file or a command line asks for.

use std::fmt;

use super::version::{Scheme, without_epoch};
use crate::declare::FromValue;
use crate::refuse;
use crate::system::Result;
use crate::value::{Value, pattern};

/// A package, with a version such as `1.2-1`, `1.2*`, `>=1.2,<2` or `latest`.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub name: String,
    pub version: Option<String>,
    /// The version is what `latest` turned out to be, and the package manager finds it by itself.
    pub is_resolved: bool,
}

/// How loosely a [`Request`]'s version is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leniency {
    /// By default an epoch is ignored in an equality that names none.
    pub ignore_epoch: Option<bool>,
    /// Lets a newer version stand for a single exact one.
    pub allow_updates: bool,
}

impl Request {
    pub fn new(name: &str, version: Option<&str>) -> Result<Self> {
        let (name, attached) = name.split_once('=').unwrap_or((name, ""));
        let name = name.trim();
        // To apt and zypper, a dash at either end or a leading `!` turns installing into removing.
        let is_syntax = name.starts_with(['-', '!', '~', '?']) || name.ends_with('-');
        if name.is_empty() || is_syntax || name.contains(char::is_control) {
            refuse!(
                "{} cannot be the name of a package",
                Value::from(name).repr()
            );
        }
        let mut versions = version.into_iter().chain([attached]).map(str::trim);
        Ok(Self {
            name: name.into(),
            version: versions.find(|text| !text.is_empty()).map(Into::into),
            is_resolved: false,
        })
    }

    pub fn wants_latest(&self) -> bool {
        self.version.as_deref() == Some("latest")
    }

    /// The conditions on the version, unless any version or the latest is wanted.
    pub fn conditions(&self) -> Option<&str> {
        self.version.as_deref().filter(|_| !self.wants_latest())
    }

    /// Whether one version alone will do, so that older package lists cannot lead to another.
    pub fn is_exact(&self) -> bool {
        let is_open = |text: &str| text.contains(['<', '>', '!', '*', '?', '[']);
        self.conditions().is_some_and(|text| !is_open(text))
    }

    pub fn accepts(&self, version: &str, scheme: Scheme, leniency: Leniency) -> bool {
        let Some(conditions) = self.conditions() else {
            return true;
        };
        let allow_updates = leniency.allow_updates && !conditions.contains(',');
        conditions.split(',').map(str::trim).all(|condition| {
            let wanted = condition.trim_start_matches(['<', '>', '=', '!']);
            let operator = condition.strip_suffix(wanted).unwrap_or_default();
            let wanted = wanted.trim();
            let is_exact = matches!(operator, "" | "=" | "==");
            let by_default = !operator.contains(['<', '>']) && !wanted.contains(':');
            let (version, wanted) = match leniency.ignore_epoch.unwrap_or(by_default) {
                true => (without_epoch(version), without_epoch(wanted)),
                false => (version, wanted),
            };
            let order = scheme.compare(version, wanted);
            match operator {
                _ if is_exact && pattern::glob(wanted, version) => true,
                _ if is_exact && allow_updates => order.is_ge(),
                _ if is_exact => order.is_eq(),
                "!=" | "<>" => order.is_ne(),
                "<" | "<<" => order.is_lt(),
                ">" | ">>" => order.is_gt(),
                "<=" => order.is_le(),
                ">=" => order.is_ge(),
                _ => false,
            }
        })
    }
}

/// As Salt's comments spell it: `nginx`, `nginx=1.2` or `nginx>=1.2`.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            None => out.write_str(&self.name),
            Some(range) if range.starts_with(['<', '>', '=']) => {
                write!(out, "{}{range}", self.name)
            }
            Some(version) => write!(out, "{}={version}", self.name),
        }
    }
}

/// The arguments `pkgs` and `sources`: names, each alone or with a version or a URL.
#[derive(Clone, Debug, Default)]
pub struct PackageList(pub Vec<(String, Option<String>)>);

impl FromValue for PackageList {
    fn from_value(value: Value) -> Result<Self, String> {
        let text =
            |value| String::from_value(value).map_err(|why| format!("has a member that {why}"));
        let mut entries = Vec::new();
        for item in value.as_items().iter().cloned() {
            let Value::Map(pairs) = item else {
                entries.push((text(item)?, None));
                continue;
            };
            for (name, detail) in pairs {
                let detail = detail.is_truthy().then(|| text(detail)).transpose()?;
                entries.push((text(name)?, detail));
            }
        }
        Ok(Self(entries))
    }
}

/// The packages in `pkgs`, or without that argument those in `name`, which commas separate.
pub fn requests(
    name: &str,
    version: Option<&str>,
    pkgs: Option<&PackageList>,
) -> Result<Vec<Request>> {
    let listed: Vec<(&str, Option<&str>)> = match pkgs {
        Some(pkgs) => pkgs
            .0
            .iter()
            .map(|(name, version)| (name.as_str(), version.as_deref()))
            .collect(),
        None => name.split(',').map(|name| (name, version)).collect(),
    };
    let mut requests: Vec<Request> = Vec::new();
    for (name, version) in listed {
        let request = Request::new(name, version)?;
        match requests.iter().find(|known| known.name == request.name) {
            None => requests.push(request),
            Some(known) if *known == request => {}
            Some(known) => refuse!("{known} and {request} cannot both be asked for"),
        }
    }
    Ok(requests)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(wanted: &str, version: &str, leniency: Leniency) -> bool {
        let request = Request::new("app", Some(wanted)).unwrap();
        request.accepts(version, Scheme::Debian, leniency)
    }

    #[test]
    fn reads_wildcards_ranges_and_epochs() {
        let usual = Leniency::default();
        assert!(accepts("1.9*", "1.9-1", usual));
        assert!(accepts(">= 1.2, <1.10, !=1.5", "1.9", usual));
        assert!(!accepts(">=1.2,<1.10,!=1.5", "1.5", usual));
        assert!(accepts("0.5-1", "2:0.5-1", usual));
        assert!(!accepts("1:0.5-1", "2:0.5-1", usual));
        assert!(!accepts("<1", "2:0.5-1", usual));
    }

    #[test]
    fn leniency_widens_a_version() {
        let lenient = Leniency {
            ignore_epoch: Some(true),
            allow_updates: true,
        };
        assert!(accepts("<1", "2:0.5-1", lenient));
        assert!(accepts("1.2", "1.3", lenient));
        assert!(!accepts("1.2", "1.1", lenient));
    }

    #[test]
    fn a_name_is_never_an_instruction_to_the_package_manager() {
        for name in ["", "--purge", "nginx-", "!nginx", "?installed", "a\nb"] {
            assert!(Request::new(name, None).is_err(), "{name}");
        }
        assert_eq!(Request::new("g++=12", None).unwrap().to_string(), "g++=12");
    }
}
