//! In what batches hosts go, and when to stop.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;

use crate::value::Value;

/// A number of hosts, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Hosts(usize),
    Percent(f64),
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = match text.strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|share| (0.0..=100.0).contains(share))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Hosts),
        };
        amount.ok_or("give a number of hosts, or a share such as 25%")
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hosts(count) => write!(out, "{count}"),
            Self::Percent(share) => write!(out, "{share}%"),
        }
    }
}

impl Amount {
    fn of(self, hosts: usize) -> f64 {
        match self {
            Self::Hosts(count) => count as f64,
            Self::Percent(share) => hosts as f64 * share / 100.0,
        }
    }

    /// Rounded down as in Salt, but never to nothing.
    fn size_among(self, hosts: usize) -> usize {
        (self.of(hosts) as usize).max(1)
    }
}

#[derive(Default)]
pub struct Rollout {
    pub canary: Option<Amount>,
    pub batch: Option<Amount>,
    /// No batch holds two values of this grain.
    pub by: Option<String>,
    /// The failures that are put up with.
    pub max_fail: Option<Amount>,
    pub wait: Duration,
}

impl Rollout {
    /// Hosts keep their order, and those without the grain go last, one at a time.
    pub(super) fn batches<'a, T>(
        &self,
        hosts: &'a [T],
        grain_of: impl Fn(&T) -> Option<Value>,
    ) -> Vec<Vec<&'a T>> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for host in hosts {
            let value = self.by.as_ref().and_then(|_| grain_of(host));
            groups.entry(value).or_default().push(host);
        }
        groups.sort_by_key(|value, _| value.is_none());
        if let Some((grain, lacking)) = self.by.as_ref().zip(groups.get(&None)) {
            log::warn!(
                "{} hosts have no grain `{grain}`, and go last, one at a time",
                lacking.len()
            );
        }

        let mut canaries_left = self
            .canary
            .map_or(0, |amount| amount.size_among(hosts.len()));
        let size = self
            .batch
            .map_or(usize::MAX, |amount| amount.size_among(hosts.len()));
        let mut batches = vec![Vec::new()];
        for (value, group) in &groups {
            let is_ungrouped = self.by.is_some() && value.is_none();
            let size = if is_ungrouped { 1 } else { size };
            let (canaries, others) = group.split_at(canaries_left.min(group.len()));
            canaries_left -= canaries.len();
            batches[0].extend(canaries);
            batches.extend(others.chunks(size).map(<[_]>::to_vec));
        }
        batches.retain(|batch| !batch.is_empty());
        batches
    }

    pub(super) fn too_many(&self, failures: usize, hosts: usize) -> Option<String> {
        let allowed = self.max_fail?.of(hosts);
        (failures as f64 > allowed).then(|| {
            format!(
                "{failures} of {hosts} hosts failed, and at most {} may",
                allowed.floor()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canaries_go_first_and_no_batch_spans_two_groups() {
        let rollout = Rollout {
            canary: Some(Amount::Hosts(1)),
            batch: "25%".parse().ok(),
            by: Some("rack".into()),
            ..Rollout::default()
        };
        let hosts = ["x", "a1", "b1", "a2", "a3", "b2", "a4", "b3", "y"];
        let rack = |host: &&str| (host.len() > 1).then(|| host[..1].into());
        let batches = rollout.batches(&hosts, rack).into_iter();
        let batches: Vec<_> = batches
            .map(|batch| Vec::from_iter(batch.into_iter().copied()).join(" "))
            .collect();
        assert_eq!(batches, ["a1", "a2 a3", "a4", "b1 b2", "b3", "x", "y"]);
    }
}
