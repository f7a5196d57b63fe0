//! The names in a certificate, and which of them a policy allows.
//!
//! A template can make a plain name out of a grain and leave no trace of that. So every name in a
//! state counts as one that the host may have chosen.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use x509_cert::der::asn1::Ia5String;
use x509_cert::ext::pkix::name::GeneralName;

use super::{Error, Result, refuse};
use crate::value::pattern::glob;

pub enum Name {
    /// A DNS name, or a common name that is no address.
    Host(String),
    Ip(IpAddr),
    Email(String),
    Uri(String),
}

fn is_label(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

impl Name {
    pub fn common(text: &str) -> Self {
        text.parse()
            .map_or_else(|_| Self::Host(text.into()), Self::Ip)
    }

    /// From an entry of `subjectAltName`.
    pub fn alternative(entry: &str) -> Result<Self> {
        let (kind, text) = entry.split_once(':').unwrap_or_default();
        let text = text.trim();
        let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
        let is_host = text
            .strip_prefix("*.")
            .unwrap_or(text)
            .split('.')
            .all(is_label);
        match (kind.trim().to_lowercase().as_str(), text.parse()) {
            ("dns", _) if is_host => Ok(Self::Host(text.into())),
            ("ip" | "ip address", Ok(address)) => Ok(Self::Ip(address)),
            ("email", _) if is_plain && text.matches('@').count() == 1 => {
                Ok(Self::Email(text.into()))
            }
            ("uri", _) if is_plain => Ok(Self::Uri(text.into())),
            _ => refuse(format!(
                "{entry:?} in `subjectAltName` is no DNS:, IP:, email: or URI: name in ASCII"
            )),
        }
    }

    pub fn encode(&self) -> Result<GeneralName> {
        Ok(match self {
            Self::Host(name) => GeneralName::DnsName(Ia5String::new(name)?),
            Self::Ip(address) => (*address).into(),
            Self::Email(address) => GeneralName::Rfc822Name(Ia5String::new(address)?),
            Self::Uri(uri) => GeneralName::UniformResourceIdentifier(Ia5String::new(uri)?),
        })
    }

    pub fn require_allowed(&self, patterns: &[String], id: &str) -> Result<()> {
        match patterns
            .iter()
            .any(|pattern| self.fits(&pattern.replace("{id}", id)))
        {
            true => Ok(()),
            false => Err(Error::NotAllowed(format!(
                "`{self}` is not among its `allowed_names` ({})",
                patterns.join(", ")
            ))),
        }
    }

    fn fits(&self, pattern: &str) -> bool {
        let network = pattern
            .parse::<IpNet>()
            .or(pattern.parse::<IpAddr>().map(IpNet::from));
        match self {
            Self::Ip(address) => network.is_ok_and(|network| network.contains(address)),
            Self::Email(_) | Self::Uri(_) => {
                let text = self.to_string();
                pattern.split(':').next() == text.split(':').next() && glob(pattern, &text)
            }
            Self::Host(name) => {
                let (pattern, name) = (pattern.to_ascii_lowercase(), name.to_ascii_lowercase());
                // A wildcard stands for every host of its domain, so `*` must not let one pass.
                let fits = |(pattern, label): (&str, &str)| match label {
                    "*" => pattern == "[*]",
                    _ if is_label(label) => glob(pattern, label),
                    _ => pattern == label && !label.contains('*'),
                };
                let (patterns, labels) = (pattern.split('.'), name.split('.'));
                patterns.clone().count() == labels.clone().count() && patterns.zip(labels).all(fits)
            }
        }
    }
}

/// As `allowed_names` would have it.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(name) => write!(out, "{}", name.escape_debug()),
            Self::Ip(address) => write!(out, "{address}"),
            Self::Email(address) => write!(out, "email:{address}"),
            Self::Uri(uri) => write!(out, "URI:{uri}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_only_what_it_says() {
        for (pattern, entry, is_allowed) in [
            ("{id}.example.com", "DNS:WEB1.example.com", true),
            ("{id}.example.com", "DNS:web2.example.com", false),
            ("*.example.com", "DNS:a.example.com", true),
            ("*.example.com", "DNS:a.b.example.com", false),
            ("*.example.com", "DNS:a.example.com.evil.test", false),
            ("*.example.com", "DNS:*.example.com", false),
            ("[*].example.com", "DNS:*.example.com", true),
            ("[*].example.com", "DNS:a.example.com", false),
            ("10.0.0.0/24", "IP:10.0.0.7", true),
            ("10.0.0.0/24", "IP:10.0.1.7", false),
            ("::1", "IP:0::1", true),
            ("*.*.*.*", "IP:10.0.0.7", false),
            ("*", "URI:spiffe://lab/db", false),
            ("URI:spiffe://lab/{id}", "URI:spiffe://lab/web1", true),
            ("email:*@example.com", "email:a@example.com", true),
            ("email:*@example.com", "email:a@evil.test", false),
        ] {
            let name = Name::alternative(entry).unwrap();
            let verdict = name.require_allowed(&[pattern.into()], "web1");
            assert_eq!(verdict.is_ok(), is_allowed, "{entry} under {pattern}");
        }
    }

    #[test]
    fn a_name_cannot_hide_another() {
        for entry in [
            "DNS:bank\0.example.com",
            "DNS:a b",
            "DNS:",
            "DNS:a..b",
            "DNS:w*.b",
            "a.b",
            "IP:a.b",
            "email:a@b@c",
        ] {
            assert!(Name::alternative(entry).is_err(), "{entry}");
        }
        assert!(!Name::common("bank\0.example.com").fits("*.example.com"));
        assert!(Name::common("Build agent").fits("Build agent"));
    }
}
