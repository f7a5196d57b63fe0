//! One source of Debian packages, in the one-line form of `sources.list`.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::map;
use crate::value::Map;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AptEntry {
    pub is_disabled: bool,
    /// `deb` or `deb-src`.
    pub kind: String,
    pub options: IndexMap<String, String>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: Option<String>,
}

impl AptEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let text = line.strip_prefix('#').unwrap_or(line);
        let (text, comment) = text
            .split_once('#')
            .map_or((text, None), |(a, b)| (a, Some(b.trim())));
        let (kind, rest) = text.trim().split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let option = |word: &str| {
            word.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
        };
        let mut words = rest.split_whitespace().map(String::from);
        Some(Self {
            is_disabled: line.starts_with('#'),
            kind: matches!(kind, "deb" | "deb-src").then(|| kind.into())?,
            options: options
                .split_whitespace()
                .map(option)
                .collect::<Option<_>>()?,
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.map(Into::into),
        })
    }

    pub fn option(&self, name: &str) -> &str {
        self.options.get(name).map_or("", String::as_str)
    }

    pub fn architectures(&self) -> Vec<&str> {
        self.option("arch").split_terminator(',').collect()
    }

    pub fn has_same_architectures(&self, other: &Self) -> bool {
        BTreeSet::from_iter(self.architectures()) == BTreeSet::from_iter(other.architectures())
    }

    /// The files that `signed-by` names. It may also hold fingerprints, or a key itself.
    pub fn keyrings(&self) -> impl Iterator<Item = PathBuf> {
        let words = self.option("signed-by").split([',', ' ']);
        let is_inline = self.option("signed-by").starts_with('-');
        words
            .filter(move |word| word.starts_with('/') && !is_inline)
            .map(Into::into)
    }

    /// Whether both are about one suite of one repository.
    pub fn has_same_suite(&self, other: &Self) -> bool {
        (self.location(), &self.suite) == (other.location(), &other.suite)
    }

    /// Launchpad serves each PPA under an old and a new address.
    fn location(&self) -> String {
        let uri = self.uri.trim_end_matches('/');
        uri.replace(
            "https://ppa.launchpadcontent.net/",
            "http://ppa.launchpad.net/",
        )
    }

    /// Whether both are about the same packages, in part at least.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_component = self.components.iter().any(|c| other.components.contains(c));
        self.kind == other.kind
            && self.has_same_suite(other)
            && (shares_component || self.components.is_empty() || other.components.is_empty())
    }

    /// Whether this says all that an overlapping entry says. The order of words does not count.
    pub fn fulfils(&self, wanted: &Self) -> bool {
        let rest = |entry: &Self| {
            let mut options = entry.options.clone();
            options.shift_remove("arch");
            (
                entry.is_disabled,
                options,
                BTreeSet::from_iter(entry.components.clone()),
            )
        };
        rest(self) == rest(wanted)
            && self.has_same_architectures(wanted)
            && (wanted.comment.is_none() || self.comment == wanted.comment)
    }

    /// The attributes that Salt reports when they change.
    pub fn describe(&self) -> Map {
        map! {
            "comps" => self.components.clone(),
            "disabled" => self.is_disabled,
            "line" => self.to_string(),
            "architectures" => self.architectures(),
            "signedby" => self.option("signed-by"),
        }
    }
}

impl fmt::Display for AptEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options: Vec<_> = self
            .options
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let mut words = Vec::from_iter(self.is_disabled.then(|| "#".to_owned()));
        words.push(self.kind.clone());
        words.extend((!options.is_empty()).then(|| format!("[{}]", options.join(" "))));
        words.extend(
            [&self.uri, &self.suite]
                .into_iter()
                .chain(&self.components)
                .cloned(),
        );
        words.extend(self.comment.as_ref().map(|comment| format!("#{comment}")));
        out.write_str(&words.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_a_final_slash_do_not_count() {
        let old =
            AptEntry::parse("deb [ trusted=yes arch=b,a ] http://x/ s two one # why").unwrap();
        let new = AptEntry::parse("deb [arch=a,b trusted=yes] http://x s one two").unwrap();
        assert!(old.overlaps(&new) && old.fulfils(&new));
        assert_eq!(
            old.to_string(),
            "deb [trusted=yes arch=b,a] http://x/ s two one #why"
        );
    }

    #[test]
    fn prose_is_no_entry() {
        for line in [
            "",
            "# deb packages come from here",
            "deb [arch=a http://x s",
            "deb http://x",
        ] {
            assert_eq!(AptEntry::parse(line), None);
        }
    }
}
