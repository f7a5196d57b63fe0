//! Keeping a restart from being lost between a change and the state that watches it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::protocol::{Package, Requisite, Step};
use crate::runner::journal::Journal;
use crate::states;

pub struct Owed<'a> {
    package: &'a Package,
    journal: Option<&'a Journal>,
    /// For each state, the steps that react to its changes.
    watchers: Vec<Vec<usize>>,
    /// The steps that an earlier run left owing.
    inherited: HashSet<usize>,
    /// The steps that have a marker now.
    marked: Mutex<HashSet<usize>>,
}

impl<'a> Owed<'a> {
    pub fn new(package: &'a Package, journal: Option<&'a Journal>) -> Self {
        let mut watchers = vec![Vec::new(); package.states.len()];
        let mut inherited = HashSet::new();
        let owing = journal.filter(|journal| journal.owes_anything());
        for (index, step) in package.steps.iter().enumerate() {
            let state = &package.states[step.state()];
            let targets: Vec<usize> = match step {
                Step::Predict(_) => continue,
                Step::Listen { targets, .. } => targets.clone(),
                Step::Run(_) => (state.requisites.iter())
                    .filter(|(kind, _)| matches!(kind, Requisite::Watch | Requisite::WatchAny))
                    .map(|(_, target)| *target)
                    .collect(),
            };
            if owing.is_some_and(|journal| journal.is_owed(&package.step_key(step))) {
                inherited.insert(index);
            }
            let reacts = || {
                let found = states::find(&state.full_function());
                state.module != "test" && found.is_some_and(|found| found.on_watch.is_some())
            };
            if !targets.is_empty() && reacts() {
                targets.iter().for_each(|&at| watchers[at].push(index));
            }
        }
        Self {
            package,
            journal,
            watchers,
            marked: Mutex::new(inherited.clone()),
            inherited,
        }
    }

    fn marked(&self) -> MutexGuard<'_, HashSet<usize>> {
        self.marked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key(&self, step: usize) -> String {
        self.package.step_key(&self.package.steps[step])
    }

    fn is_service(&self, step: usize) -> bool {
        self.package.states[self.package.steps[step].state()].module == "service"
    }

    /// Whether an earlier run left this service without its restart.
    pub fn is_restart_due(&self, step: usize) -> bool {
        self.inherited.contains(&step) && self.is_service(step)
    }

    /// What to tell the user of an earlier run's debt. Only a restart is safe to make up unasked.
    pub fn warning(&self, step: usize) -> Option<&'static str> {
        self.inherited.contains(&step).then(|| {
            if self.is_service(step) {
                "An earlier run changed what this service watches, and ended before restarting it."
            } else {
                "An earlier run changed what this state watches, and ended before it could react. \
                 It is not replayed: run it by hand if it is still needed."
            }
        })
    }

    /// Marks the watchers of a state that is about to act, and gives those that were not marked.
    pub fn before_change(&self, state: usize) -> std::io::Result<Vec<usize>> {
        let mut fresh = self.watchers[state].clone();
        fresh.retain(|&step| self.marked().insert(step));
        if let Some(journal) = self.journal {
            fresh.iter().try_for_each(|&s| journal.owe(&self.key(s)))?;
        }
        Ok(fresh)
    }

    /// The services that watch, or listen to, a state.
    pub fn services_watching(&self, state: usize) -> impl Iterator<Item = usize> {
        self.watchers[state]
            .iter()
            .copied()
            .filter(|&step| self.is_service(step))
    }

    /// The step has reacted, or has nothing to react to.
    pub fn settle(&self, step: usize) {
        if let Some(journal) = self.journal.filter(|_| !self.package.is_preview)
            && self.marked().remove(&step)
        {
            journal.settle(&self.key(step));
        }
    }
}
