//! In what batches hosts go, and when to stop.

mod driver;
#[cfg(test)]
mod tests;
mod visits;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;

use super::hosts::Host;
use crate::diagnostic::Diagnostic;
use crate::protocol::{HealthCheck, UndoOptions};

pub(super) use driver::Driver;
pub(super) use visits::Logins;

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
    /// Rounded down, as in Salt.
    fn of(self, hosts: usize) -> usize {
        match self {
            Self::Hosts(count) => count,
            Self::Percent(share) => (hosts as f64 * share / 100.0) as usize,
        }
    }
}

/// On which side of a batch an orchestration runs.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum When {
    #[error("before")]
    Before,
    #[error("after")]
    After,
}

impl When {
    pub fn label(self, sls: &str, batch: &[String]) -> String {
        format!("{sls}, {self} {}", batch.join(", "))
    }
}

/// Why a rollout starts no more hosts.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("a canary failed")]
    CanaryFailed,
    #[error("the orchestration {0} a batch failed")]
    Around(When),
    #[error(
        "a batch failed, so the orchestration after it did not run; --max-fail lets others follow"
    )]
    BatchFailed,
    #[error("a canary was skipped")]
    CanarySkipped,
    #[error("the canaries were only previewed; --exclude them, or give test=True")]
    CanariesOnlyPreviewed,
    #[error("{failed} of {hosts} hosts failed, and at most {allowed} may")]
    TooManyFailures {
        failed: usize,
        hosts: usize,
        allowed: usize,
    },
}

/// The pace at which a job goes through its hosts, and the guards on it: all that a rerun inherits.
/// It names no host and no function. The command line fills it, with only what the user gave.
#[derive(Clone, Default)]
pub struct Rollout {
    /// The most hosts to work on at once, at least 1.
    pub max_procs: usize,
    pub canary: Option<Amount>,
    pub batch: Option<Amount>,
    /// No batch holds two values of this grain.
    pub by: Option<String>,
    /// The pause between two batches.
    pub wait: Option<Duration>,
    /// How many hosts may fail. By default all may, or with a health check none.
    pub max_fail: Option<Amount>,
    pub health_check: Option<HealthCheck>,
    /// For a health check that a step of an orchestration names.
    pub health_timeout: Duration,
    pub verifies_login: bool,
    pub undoes_on_failure: bool,
    pub keeps_undo: bool,
    /// The SLS names of the orchestrations around each batch.
    pub before_batch: Option<String>,
    pub after_batch: Option<String>,
    /// Whether all hosts are previewed first, and the user is asked.
    pub confirms: bool,
}

impl Rollout {
    const USUAL_HEALTH_TIMEOUT: Duration = Duration::from_secs(30);

    /// All hosts at once, with no guard.
    pub(super) fn plain(max_procs: usize) -> Self {
        Self {
            max_procs,
            health_timeout: Self::USUAL_HEALTH_TIMEOUT,
            ..Self::default()
        }
    }

    pub(super) fn undo(&self) -> UndoOptions {
        let (on_failure, is_kept, on_lock_out) =
            (self.undoes_on_failure, self.keeps_undo, self.verifies_login);
        UndoOptions {
            on_failure,
            is_kept,
            on_lock_out,
            health_check: None,
        }
    }

    pub(super) fn hook(&self, when: When) -> Option<&str> {
        match when {
            When::Before => self.before_batch.as_deref(),
            When::After => self.after_batch.as_deref(),
        }
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.before_batch.is_some() || self.after_batch.is_some()
    }

    /// Where `max_fail` does not say otherwise.
    pub(super) fn stops_at_a_failure(&self) -> bool {
        self.health_check.is_some() || self.has_hooks()
    }

    /// As the history stores it. `--confirm` and the health check's command are stored apart.
    pub(super) fn as_flags(&self) -> Vec<String> {
        let amount = |amount: Option<Amount>| amount.map(|amount| amount.to_string());
        let time = |time: Duration| time.as_secs_f64().to_string();
        let patience = self.health_check.as_ref().map(|check| check.patience);
        let patience =
            patience.or(Some(self.health_timeout).filter(|it| *it != Self::USUAL_HEALTH_TIMEOUT));
        let values = [
            ("canary", amount(self.canary)),
            ("batch", amount(self.batch)),
            ("batch-by", self.by.clone()),
            ("batch-wait", self.wait.map(time)),
            ("max-fail", amount(self.max_fail)),
            ("health-timeout", patience.map(time)),
            ("before-batch", self.before_batch.clone()),
            ("after-batch", self.after_batch.clone()),
        ];
        let spell = |(flag, value): (&str, Option<String>)| Some(format!("--{flag}={}", value?));
        let mut flags = Vec::from_iter(values.into_iter().filter_map(spell));
        flags.extend(self.verifies_login.then(|| "--verify-login".into()));
        flags.extend(self.undoes_on_failure.then(|| "--undo-on-failure".into()));
        flags.extend(self.keeps_undo.then(|| "--keep-undo".into()));
        flags.push(format!("--max-procs={}", self.max_procs));
        flags
    }

    /// Refuses a grain that no host has, since it is most likely misspelt.
    pub(super) fn require_groups(&self, hosts: &[Host]) -> Result<(), Diagnostic> {
        let is_any_asked = hosts.iter().any(|host| host.fault.is_none());
        match &self.by {
            Some(grain) if is_any_asked && hosts.iter().all(|host| host.group.is_none()) => {
                let cause = format!("none of the hosts has a grain `{grain}`");
                Err(Diagnostic::new("cannot use --batch-by", cause))
            }
            _ => Ok(()),
        }
    }

    /// Hosts keep their order, and those without the grain go last, one at a time.
    fn batches<'a>(&self, hosts: &'a [Host]) -> Vec<Vec<&'a Host>> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for host in hosts {
            groups.entry(host.group.as_ref()).or_default().push(host);
        }
        groups.sort_by_key(|value, _| value.is_none());
        if let Some((grain, lacking)) = self.by.as_ref().zip(groups.get(&None)) {
            log::warn!(
                "{} hosts have no grain `{grain}`, and go last, one at a time",
                lacking.len()
            );
        }

        let size_of = |amount: Amount| amount.of(hosts.len()).max(1);
        let mut canaries_left = self.canary.map_or(0, size_of);
        let size = self.batch.map_or(usize::MAX, size_of);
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

    fn too_many(&self, failed: usize, hosts: usize) -> Option<Halt> {
        let by_default = self.health_check.as_ref().map(|_| Amount::Hosts(0));
        let allowed = self.max_fail.or(by_default)?.of(hosts);
        (failed > allowed).then_some(Halt::TooManyFailures {
            failed,
            hosts,
            allowed,
        })
    }
}
