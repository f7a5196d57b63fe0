//! A bundle's requisites, read from either side.

use crate::modules::states;
use crate::protocol::Bundle;
use crate::protocol::Requisite::{self, Require, RequireAny, Watch, WatchAny};

pub struct Ties<'a> {
    pub bundle: &'a Bundle,
    /// For each state, the groups that it is in, each with its place there.
    pub places: Vec<Vec<(usize, usize)>>,
    /// For each group, the states that require or watch it.
    holders: Vec<Vec<usize>>,
}

impl<'a> Ties<'a> {
    pub fn of(bundle: &'a Bundle) -> Self {
        let mut ties = Self {
            bundle,
            places: vec![Vec::new(); bundle.states.len()],
            holders: vec![Vec::new(); bundle.groups.len()],
        };
        for (group, members) in bundle.groups.iter().enumerate() {
            for (place, &state) in members.iter().enumerate() {
                ties.places[state].push((group, place));
            }
        }
        for (at, state) in bundle.states.iter().enumerate() {
            for (_, group) in state.requisites.iter().filter(|(kind, _)| is_need(*kind)) {
                ties.holders[*group].push(at);
            }
        }
        ties
    }

    /// The states that one requires or watches.
    pub fn needed_by(&self, state: usize) -> impl Iterator<Item = usize> {
        let requisites = self.bundle.states[state].requisites.iter();
        let needs = requisites.filter(|(kind, _)| is_need(*kind));
        needs.flat_map(|(_, group)| self.bundle.groups[*group].iter().copied())
    }

    /// Whether any requisite of `state` names `other`.
    pub fn names(&self, state: usize, other: usize) -> bool {
        let mut requisites = self.bundle.states[state].requisites.iter();
        requisites.any(|(_, named)| {
            (self.places[other].binary_search_by_key(named, |(group, _)| *group)).is_ok()
        })
    }

    /// The IDs of the states that require or watch one.
    pub fn dependants(&self, state: usize) -> Vec<String> {
        let holders = (self.places[state].iter()).flat_map(|(group, _)| &self.holders[*group]);
        (holders.map(|at| self.bundle.states[*at].id.clone())).collect()
    }

    /// The names of the file states that one requires or watches.
    pub fn required_paths(&self, state: usize) -> Vec<String> {
        let needed = self.needed_by(state).map(|at| &self.bundle.states[at]);
        let files = needed.filter(|state| states::traits_of(state).names_path);
        files.map(|state| state.name.clone()).collect()
    }
}

fn is_need(kind: Requisite) -> bool {
    matches!(kind, Require | RequireAny | Watch | WatchAny)
}
