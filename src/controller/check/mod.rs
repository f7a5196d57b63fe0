//! All that is learnt with no host contacted: `salina check` and `diff`, and who can read a pillar key.

pub mod diff;
mod host;
mod managed;
mod states;
mod traps;

use indexmap::IndexMap;

use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::jobs::{Expression, Selected};
use crate::pool;
use crate::roster::{Roster, Target};
use crate::secrets::Masker;
use crate::signing;
use crate::value::pattern::glob;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};
use crate::visit::{Answer, Failure, Offline, Trees};
use host::{Checked, Depth};

/// What `salina check` found.
pub struct Audit {
    /// The number of states that each host compiled to.
    pub states: IndexMap<String, usize>,
    /// Each with the hosts that it holds for: none, if it is about the tree as a whole.
    pub findings: Vec<(Finding, Vec<String>)>,
}

impl Audit {
    /// The host's findings as a masked answer, which fails if any is at least `failing`.
    pub fn answer_for(&self, host: &String, failing: Severity) -> Answer {
        let own =
            (self.findings.iter()).filter(|(_, hosts)| hosts.is_empty() || hosts.contains(host));
        let (mut faults, mut remarks) = (Vec::new(), Vec::new());
        for (finding, _) in own {
            if finding.severity >= failing {
                faults.push(finding.diagnostic.clone());
            } else {
                remarks.push(format!(
                    "{}: {}",
                    finding.severity.name(),
                    finding.diagnostic
                ));
            }
        }
        let answer = if faults.is_empty() {
            Answer::Value(remarks.into())
        } else {
            Answer::Failed(Failure::Compile(faults))
        };
        answer.masked(&Masker::new())
    }
}

/// `grains` holds grains for all hosts, and under a host's ID or a glob of IDs, for just those.
pub fn given_grains(grains: &Map, roster: &Roster, target: &Target) -> Map {
    let matches = |key: &Value, target: &Target| glob(&key.to_string(), &target.id);
    let is_section = |(key, value): &(&Value, &Value)| {
        value.as_map().is_some() && roster.targets().iter().any(|target| matches(key, target))
    };
    let (sections, general): (Vec<_>, Vec<_>) = grains.iter().partition(is_section);
    let own = sections.into_iter().filter(|(key, _)| matches(key, target));
    general
        .into_iter()
        .chain(own.filter_map(|(_, value)| value.as_map()).flatten())
        .collect()
}

/// `call` holds the arguments of `state.apply`.
pub fn check(selected: &Selected, grains: &Map, call: &Call) -> Audit {
    let (trees, roster, targets) = (&selected.trees, &selected.roster, &selected.targets);
    let given = |target: &Target| given_grains(grains, roster, target);
    let checked: Vec<Checked> = pool::map(targets, |target| {
        host::check(trees, target, &given(target), call, Depth::Faults)
    });
    let mut findings: IndexMap<String, (Finding, Vec<String>)> = IndexMap::new();
    let mut add = |finding: Finding, host: Option<&String>| {
        let (_, hosts) = findings
            .entry(finding.diagnostic.to_string())
            .or_insert((finding, Vec::new()));
        hosts.extend(host.filter(|host| hosts.last() != Some(host)).cloned());
    };
    for (target, checked) in targets.iter().zip(&checked) {
        let entry = target.access.as_ref().err().cloned();
        let entry = entry.map(|fault| Severity::Error.of(fault));
        let unread = checked.unread.iter();
        let unread = unread.map(|store| Severity::Unchecked.of(host::unread(store)));
        for finding in entry
            .into_iter()
            .chain(checked.findings.iter().cloned())
            .chain(unread)
        {
            add(finding, Some(&target.id));
        }
    }
    for trap in traps::find(trees, roster, &checked, &given) {
        add(Severity::Warning.of(trap), None);
    }
    for finding in signing::check::policies(&trees.config) {
        add(finding, None);
    }
    findings.sort_by_key(|_, (finding, _)| finding.severity);
    let states = targets
        .iter()
        .zip(&checked)
        .map(|(target, checked)| (target.id.clone(), checked.states));
    Audit {
        states: states.collect(),
        findings: findings.into_values().collect(),
    }
}

pub struct Readers {
    pub hosts: Vec<String>,
    /// Why the answer is not the expected one, or may not be.
    pub faults: Vec<Diagnostic>,
}

/// The hosts whose pillar holds the key at an `a:b` path.
pub fn who_can_read(
    trees: &Trees,
    roster: &Roster,
    key: &str,
    expected: Option<&str>,
) -> Result<Readers, Diagnostic> {
    let matcher = expected
        .map(|expression| Expression::written(expression).matcher(trees, roster))
        .transpose()?;
    let holds = pool::map(roster.targets(), |target| {
        let pillar = crate::visit::absent::pillar(trees, target, &Map::new());
        pillar.map(|pillar| traverse(&Value::from(pillar), key, ":").is_some())
    });
    let (mut hosts, mut faults, mut strangers) = (Vec::new(), Vec::new(), Vec::new());
    for (target, holds) in roster.targets().iter().zip(holds) {
        let is_expected = matcher
            .as_ref()
            .map(|matcher| matcher.judge(&Offline::new(trees, target)) == Some(true));
        match holds {
            Ok(false) => {}
            Ok(true) => {
                hosts.push(target.id.clone());
                strangers.extend((is_expected == Some(false)).then_some(&*target.id));
            }
            Err(errors) => {
                let cause = errors
                    .first()
                    .map(Diagnostic::to_string)
                    .unwrap_or_default();
                let fault = Diagnostic::new(
                    format!("cannot tell whether {} can read `{key}`", target.id),
                    cause,
                );
                match is_expected {
                    Some(true) => log::warn!("{fault}"),
                    _ => faults.push(fault),
                }
            }
        }
    }
    if !strangers.is_empty() {
        let headline = format!(
            "hosts outside `{}` can read `{key}`",
            expected.unwrap_or_default()
        );
        faults.push(Diagnostic::new(headline, strangers.join(", ")));
    }
    hosts.sort();
    Ok(Readers { hosts, faults })
}
