//! What the remote repository has, and which of it `rev` means.

use indexmap::IndexMap;

use crate::modules::git::Git;
use crate::refuse;
use crate::system::{Observe, Result};

/// Full ref names with their object IDs.
#[derive(Default, PartialEq)]
pub struct Refs(IndexMap<String, String>);

impl Refs {
    /// Reads the output of `ls-remote` or of `show-ref --dereference`.
    pub fn parse(listing: &str) -> Self {
        let pairs = listing
            .lines()
            .filter_map(|line| line.split_once([' ', '\t']));
        Self(pairs.map(|(id, name)| (name.into(), id.into())).collect())
    }

    pub fn of_remote(machine: &Observe, git: &Git, url: &str) -> Result<Self> {
        let output = git.anywhere(machine, &["ls-remote", "--", url]).output()?;
        if !output.succeeded() {
            refuse!("Failed to check remote refs: {}", output.complaint());
        }
        Ok(Self::parse(&output.text()))
    }

    pub fn of_local(machine: &Observe, git: &Git) -> Result<Self> {
        let listing = git.ask(machine, &["show-ref", "--dereference"])?;
        Ok(Self::parse(&listing.unwrap_or_default()))
    }

    /// The commit that a ref leads to, through an annotated tag if need be.
    pub fn commit(&self, name: &str) -> Option<&str> {
        let peeled = self.0.get(&format!("{name}^{{}}"));
        peeled.or(self.0.get(name)).map(String::as_str)
    }

    /// The names that follow a prefix such as `refs/tags/`.
    pub fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let names = self.0.keys().filter(|name| !name.ends_with("^{}"));
        names.filter_map(move |name| name.strip_prefix(prefix))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Head,
    Branch,
    Tag,
    Commit,
}

/// The revision that the checkout is to be at.
#[derive(Clone)]
pub struct Wanted {
    pub kind: Kind,
    /// Abbreviated, if `rev` is.
    pub commit: String,
    /// Such as `origin/main`, for a branch.
    pub upstream: Option<String>,
    /// How comments name it.
    pub shown: String,
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

impl Wanted {
    /// `None` for the head of an empty repository.
    pub fn find(refs: &Refs, rev: &str, remote: &str) -> Result<Option<Self>> {
        let new = |kind, commit: &str, label: &str| Self {
            kind,
            commit: commit.into(),
            upstream: (kind == Kind::Branch).then(|| label.into()),
            shown: match kind {
                Kind::Commit => short(commit).into(),
                _ => format!("{label} ({})", short(commit)),
            },
        };
        Ok(if rev == "HEAD" {
            refs.commit(rev)
                .map(|commit| new(Kind::Head, commit, "remote HEAD"))
        } else if let Some(commit) = refs.commit(&format!("refs/heads/{rev}")) {
            Some(new(Kind::Branch, commit, &format!("{remote}/{rev}")))
        } else if let Some(commit) = refs.commit(&format!("refs/tags/{rev}")) {
            Some(new(Kind::Tag, commit, rev))
        } else if rev.len() <= 64 && rev.chars().all(|c| c.is_ascii_hexdigit()) {
            Some(new(Kind::Commit, &rev.to_lowercase(), rev))
        } else {
            refuse!("No revision matching '{rev}' exists in the remote repository")
        })
    }

    pub fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// Where a new local branch starts. A remote branch's name also makes git track it.
    pub fn start(&self) -> &str {
        self.upstream.as_deref().unwrap_or(&self.commit)
    }

    /// How a branch that tracks `current` must change, worded to follow "Tracking branch was".
    pub fn retracking(&self, current: Option<&str>) -> Option<String> {
        match (current, self.upstream.as_deref()) {
            (None, Some(wanted)) => Some(format!("set to {wanted}")),
            (Some(current), Some(wanted)) if current != wanted => {
                Some(format!("updated to {wanted}"))
            }
            (Some(_), None) if self.kind != Kind::Head => Some("unset".into()),
            _ => None,
        }
    }
}
