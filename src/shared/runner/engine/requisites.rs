//! Whether a state may run, given how its requisites went.

use std::ops::Deref;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::ties::Ties;
use crate::protocol::Requisite::{self, *};
use crate::protocol::{Outcome, Verdict};

/// What later states need to know of an outcome.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Seen {
    verdict: Verdict,
    pub changed: bool,
}

impl From<&Outcome> for Seen {
    fn from(outcome: &Outcome) -> Self {
        Self {
            verdict: outcome.verdict,
            // Many previews name no changes, though the real run will have some.
            changed: !outcome.changes.is_empty() || outcome.verdict == Verdict::Pending,
        }
    }
}

impl Seen {
    pub fn has_failed(self) -> bool {
        self.verdict == Verdict::Failed
    }
}

/// How each state has gone so far, and from that each group.
pub struct Results<'a> {
    ties: &'a Ties<'a>,
    states: Vec<Option<Seen>>,
    groups: Vec<Tally>,
}

/// Of the members of a group that have a result. The lists have their places in it, in order.
#[derive(Clone, Default)]
struct Tally {
    count: usize,
    pending: Vec<usize>,
    failed: Vec<usize>,
    changed: Vec<usize>,
}

impl<'a> Results<'a> {
    pub fn new(ties: &'a Ties) -> Self {
        Self {
            ties,
            states: vec![None; ties.bundle.states.len()],
            groups: vec![Tally::default(); ties.bundle.groups.len()],
        }
    }

    pub fn set(&mut self, state: usize, seen: Seen) {
        let is_new = self.states[state].replace(seen).is_none();
        for &(group, place) in &self.ties.places[state] {
            let tally = &mut self.groups[group];
            tally.count += usize::from(is_new);
            for (places, belongs) in [
                (&mut tally.pending, seen.verdict == Verdict::Pending),
                (&mut tally.failed, seen.has_failed()),
                (&mut tally.changed, seen.changed),
            ] {
                match places.binary_search(&place) {
                    Err(at) if belongs => places.insert(at, place),
                    Ok(at) if !belongs => drop(places.remove(at)),
                    _ => {}
                }
            }
        }
    }

    /// Takes those of the run before a reboot.
    pub fn recall(&mut self, states: Vec<Option<Seen>>) {
        for (state, seen) in states.into_iter().enumerate() {
            seen.into_iter().for_each(|seen| self.set(state, seen));
        }
    }

    fn members(&self, group: usize, places: &[usize]) -> impl Iterator<Item = usize> {
        let members = &self.ties.bundle.groups[group];
        places.iter().map(|place| members[*place])
    }

    pub fn failed_in(&self, group: usize) -> impl Iterator<Item = usize> {
        self.members(group, &self.groups[group].failed)
    }

    pub fn changed_in(&self, group: usize) -> impl Iterator<Item = usize> {
        self.members(group, &self.groups[group].changed)
    }

    fn changed_well_in(&self, group: usize) -> impl Iterator<Item = usize> {
        (self.changed_in(group)).filter(|state| !self.states[*state].is_some_and(Seen::has_failed))
    }
}

impl Deref for Results<'_> {
    type Target = [Option<Seen>];

    fn deref(&self) -> &Self::Target {
        &self.states
    }
}

pub enum Decision {
    Run {
        changed_watches: Vec<usize>,
    },
    Skip(Outcome),
    /// Skipped, and what an earlier run left owing stays so.
    Postpone(Outcome),
}

/// A requisite with no result yet is passed over. That happens only while a state is predicted
/// for a `prereq`, whose holder has yet to run. `is_owed` says that an earlier run saw a change
/// for its `onchanges`.
pub fn decide(state: usize, results: &Results, previews: &Results, is_owed: bool) -> Decision {
    let bundle = results.ties.bundle;
    let of = |kinds: &'static [Requisite]| {
        let requisites = bundle.states[state].requisites.iter().copied();
        requisites.filter(|(kind, _)| kinds.contains(kind))
    };
    let source = |kind| if kind == Prereq { previews } else { results };
    let sum = |kinds, count: fn(&Tally) -> usize| -> usize {
        (of(kinds).map(|(kind, group)| count(&source(kind).groups[group]))).sum()
    };
    let seen = |kinds| sum(kinds, |tally| tally.count);
    let failed = |kinds| sum(kinds, |tally| tally.failed.len());
    let skip = |comment| Decision::Skip(Outcome::succeeded(comment));

    let alternatives: [&[_]; 2] = [&[RequireAny], &[WatchAny]];
    let exhausted = (alternatives.into_iter()).filter(|kinds| failed(kinds) == seen(kinds));
    let blocking = of(&[Require, Watch, Prereq, Prerequired]).chain(exhausted.flat_map(of));
    let blocking = blocking.flat_map(|(kind, group)| source(kind).failed_in(group));
    let names = blocking.map(|at| format!("{}.{}", bundle.states[at].sls, bundle.states[at].id));
    let names = Vec::from_iter(IndexSet::<_>::from_iter(names));
    if !names.is_empty() {
        let comment = format!("One or more requisite failed: {}", names.join(", "));
        return Decision::Skip(Outcome::failed(comment));
    }

    if seen(&[Prereq]) > 0 && sum(&[Prereq], |tally| tally.pending.len()) == 0 {
        return skip("No changes detected");
    }
    let none_failed = |kinds| seen(kinds) > 0 && failed(kinds) == 0;
    if none_failed(&[Onfail])
        || none_failed(&[OnfailAny])
        || failed(&[OnfailAll]) < seen(&[OnfailAll])
    {
        return skip("State was not run because onfail req did not change");
    }
    let onchanges = &[Onchanges, OnchangesAny];
    let mut changed = of(onchanges).flat_map(|(_, group)| results.changed_well_in(group));
    if seen(onchanges) > 0 && changed.next().is_none() {
        let comment = "State was not run because none of the onchanges reqs changed";
        if !is_owed {
            return skip(comment);
        }
        if failed(onchanges) > 0 {
            return Decision::Postpone(Outcome::succeeded(comment));
        }
    }

    let mut changed_watches = Vec::new();
    for kinds in [&[Watch], &[WatchAny]] {
        let changed = of(kinds).flat_map(|(_, group)| results.changed_well_in(group));
        changed_watches.extend(IndexSet::<_>::from_iter(changed));
    }
    Decision::Run { changed_watches }
}
