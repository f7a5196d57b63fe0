//! All that is learnt with no host contacted: `salina check` and `diff`, and who can read a pillar key.

pub mod diff;
mod given;
mod host;
mod managed;
mod states;
mod traps;

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::jobs::{Expression, Selected};
use crate::pool;
use crate::roster::{Roster, Target};
use crate::secrets::Masker;
use crate::signing;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};
use crate::visit::{Answer, Failure, Offline, Trees};
use host::Depth;

pub use given::GivenGrains;

/// The hosts whose top files are held at once.
const BATCH: usize = 128;

/// What `salina check` found.
pub struct Audit {
    /// The number of states that each host compiled to.
    pub states: IndexMap<String, usize>,
    /// Each with the hosts that it holds for: none, if it is about the tree as a whole.
    pub findings: Vec<(Finding, Vec<String>)>,
}

impl Audit {
    pub fn passes(&self, failing: Severity) -> bool {
        self.states.is_empty() || self.findings.iter().all(|(it, _)| it.severity < failing)
    }

    /// Each host's findings as a masked answer, which fails if any is at least `failing`.
    pub fn answers(&self, failing: Severity) -> impl Iterator<Item = (&String, Answer)> {
        let mut places = HashMap::<Option<&String>, Vec<usize>>::new();
        for (at, (_, hosts)) in self.findings.iter().enumerate() {
            for host in hosts
                .iter()
                .map(Some)
                .chain(hosts.is_empty().then_some(None))
            {
                places.entry(host).or_default().push(at);
            }
        }
        let masker = Masker::new();
        self.states.keys().map(move |host| {
            let own = [Some(host), None]
                .into_iter()
                .filter_map(|it| places.get(&it));
            let own = BTreeSet::from_iter(own.flatten()).into_iter();
            let findings = own.map(|at| &self.findings[*at].0);
            (host, answer(findings, failing).masked(&masker))
        })
    }
}

fn answer<'a>(findings: impl Iterator<Item = &'a Finding>, failing: Severity) -> Answer {
    let (faults, others): (Vec<_>, Vec<_>) = findings.partition(|it| it.severity >= failing);
    if !faults.is_empty() {
        let faults = faults.into_iter().map(|it| it.diagnostic.clone());
        return Answer::Failed(Failure::Compile(faults.collect()));
    }
    let remark = |it: &Finding| format!("{}: {}", it.severity.name(), it.diagnostic);
    Answer::Value(Vec::from_iter(others.into_iter().map(remark)).into())
}

/// `call` holds the arguments of `state.apply`.
pub fn check(selected: &Selected, grains: &Map, call: &Call) -> Audit {
    let (trees, roster, targets) = (&selected.trees, &selected.roster, &selected.targets);
    let given = GivenGrains::new(grains, roster);
    let check_all = |batch| {
        pool::map(batch, |target: &Target| {
            host::check(trees, target, &given.of(&target.id), call, Depth::Faults)
        })
    };
    let (mut states, mut written) = (IndexMap::new(), traps::Written::default());
    let mut findings: IndexMap<String, (Finding, Vec<String>)> = IndexMap::new();
    let mut add = |finding: Finding, host: Option<&String>| {
        let (_, hosts) = findings
            .entry(finding.diagnostic.to_string())
            .or_insert((finding, Vec::new()));
        hosts.extend(host.filter(|host| hosts.last() != Some(host)).cloned());
    };
    for (target, checked) in targets
        .iter()
        .zip(targets.chunks(BATCH).flat_map(check_all))
    {
        states.insert(target.id.clone(), checked.states);
        written.add(&checked);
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
    for trap in traps::find(trees, roster, &written, &given) {
        add(Severity::Warning.of(trap), None);
    }
    for finding in signing::check::policies(&trees.config) {
        add(finding, None);
    }
    findings.sort_by_key(|_, (finding, _)| finding.severity);
    Audit {
        states,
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
