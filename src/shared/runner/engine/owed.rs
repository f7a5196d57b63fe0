//! Keeping a reaction from being lost between a change and the state that answers it.
//!
//! A reaction is marked in the journal before the change, and the marker is cleared once it has
//! succeeded. The next run makes up what it finds marked, but never runs a command twice.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::ties::Ties;
use crate::modules::{Reaction, states};
use crate::protocol::{Bundle, BundledState, Outcome, Requisite, RunOptions, Step, Verdict};
use crate::refuse;
use crate::runner::journal::{Journal, Marker};
use crate::system::Result;

const MADE_UP: &str = "An earlier run changed what this state reacts to, and ended before the \
    reaction had succeeded. It is made up now.";
const RESTART_MADE_UP: &str =
    "An earlier run changed what this service watches, and ended before restarting it.";
const SEEN_TO_FAIL: &str = "This failed in an earlier run, in answer to a change. \
    It is not replayed: run it by hand if it is still needed.";
const MAY_HAVE_STARTED: &str = "An earlier run changed what this state reacts to, and may have \
    started it, but nobody saw it end. It is not replayed: look at the host, and run it by hand \
    if it is still needed. The next run goes on from here.";
const NOT_CLEARED: &str = "An earlier run changed what this state reacts to, and then a command \
    that it depends on failed. Neither is replayed: run both by hand if they are still needed. \
    The next run goes on from here.";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Trigger {
    /// `watch` or `listen`.
    Watch,
    Onchanges,
}

const TRIGGERS: [Trigger; 2] = [Trigger::Watch, Trigger::Onchanges];

/// A step, and what it reacts to.
type Duty = (usize, Trigger);

/// What an earlier run left undone.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Debt {
    ToMakeUp,
    /// The command failed, and that run said so.
    Failed,
    /// The command may have started.
    Unknown,
    /// The command never started, because one that it depends on failed and is not replayed.
    Blocked,
}

pub type Debts = HashMap<Duty, Debt>;

/// The markers that a change has replaced, to be put back if it comes to nothing.
pub type Replaced = Vec<(Duty, Option<Marker>)>;

pub struct Owed<'a> {
    bundle: &'a Bundle,
    ties: &'a Ties<'a>,
    is_preview: bool,
    journal: Option<&'a Journal>,
    /// For each group, the reactions to the changes of its members.
    reactions: Vec<Vec<Duty>>,
    inherited: Debts,
    /// What the journal holds now.
    markers: Mutex<HashMap<Duty, Marker>>,
}

impl<'a> Owed<'a> {
    pub fn new(ties: &'a Ties, options: &RunOptions, journal: Option<&'a Journal>) -> Self {
        let bundle = ties.bundle;
        let mut owed = Self {
            bundle,
            ties,
            is_preview: options.is_preview,
            journal,
            reactions: vec![Vec::new(); bundle.groups.len()],
            inherited: HashMap::new(),
            markers: Mutex::default(),
        };
        let found = journal.map(Journal::markers).unwrap_or_default();
        let mut has_failed = vec![false; bundle.states.len()];
        for step in 0..bundle.steps.len() {
            for (group, trigger) in owed.causes(step) {
                owed.reactions[group].push((step, trigger));
            }
            if found.is_empty() || matches!(bundle.steps[step], Step::Preview(_)) {
                continue;
            }
            for reaction in TRIGGERS.map(|trigger| (step, trigger)) {
                if let Some(&marker) = found.get(&owed.key(reaction)) {
                    let debt = owed.debt(step, marker, &has_failed);
                    if let (Debt::Failed, Step::Run(state)) = (debt, &bundle.steps[step]) {
                        has_failed[*state] = true;
                    }
                    owed.inherited.insert(reaction, debt);
                    owed.markers().insert(reaction, marker);
                }
            }
        }
        owed
    }

    pub fn debts(&self) -> Debts {
        self.inherited.clone()
    }

    /// For a run that goes on after a reboot, and must not take its own markers for debts.
    pub fn keep_only(&mut self, debts: Debts) {
        self.inherited = debts;
    }

    fn state(&self, step: usize) -> &'a BundledState {
        &self.bundle.states[self.bundle.steps[step].state()]
    }

    /// The groups whose changes a step reacts to, by each trigger.
    fn causes(&self, step: usize) -> Vec<(usize, Trigger)> {
        let state = self.state(step);
        let mut causes: Vec<_> = match &self.bundle.steps[step] {
            Step::Preview(_) => Vec::new(),
            Step::Listen { groups, .. } => groups.iter().map(|&at| (at, Trigger::Watch)).collect(),
            Step::Run(_) => {
                let cause = |&(kind, target): &(Requisite, usize)| match kind {
                    Requisite::Watch | Requisite::WatchAny => Some((target, Trigger::Watch)),
                    Requisite::Onchanges | Requisite::OnchangesAny => {
                        Some((target, Trigger::Onchanges))
                    }
                    _ => None,
                };
                state.requisites.iter().filter_map(cause).collect()
            }
        };
        let found = states::of(state).filter(|found| found.traits.reaction != Reaction::Nothing);
        causes.retain(|(_, trigger)| {
            found.is_some_and(|found| *trigger == Trigger::Onchanges || found.on_watch.is_some())
        });
        causes
    }

    /// The reactions to a state's changes.
    fn reactions_to(&self, state: usize) -> impl Iterator<Item = Duty> {
        let groups = self.ties.places[state].iter();
        groups.flat_map(|(group, _)| self.reactions[*group].iter().copied())
    }

    /// `has_failed` tells which states before this step are owed as [`Debt::Failed`].
    fn debt(&self, step: usize, marker: Marker, has_failed: &[bool]) -> Debt {
        let mut needed = self.ties.needed_by(self.bundle.steps[step].state());
        match marker {
            _ if !self.is_command(step) => Debt::ToMakeUp,
            Marker::Started => Debt::Unknown,
            Marker::Failed => Debt::Failed,
            Marker::Due if needed.any(|at| has_failed[at]) => Debt::Blocked,
            Marker::Due => Debt::ToMakeUp,
        }
    }

    /// Every other state looks before it acts, and so is safe to run again.
    fn is_command(&self, step: usize) -> bool {
        matches!(self.reaction(step), Reaction::Command | Reaction::Call)
    }

    fn reaction(&self, step: usize) -> Reaction {
        states::traits_of(self.state(step)).reaction
    }

    fn markers(&self) -> MutexGuard<'_, HashMap<Duty, Marker>> {
        self.markers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key(&self, (step, trigger): Duty) -> String {
        let key = self.bundle.step_key(&self.bundle.steps[step]);
        match trigger {
            Trigger::Watch => key,
            Trigger::Onchanges => key + "-onchanges",
        }
    }

    fn write(&self, reaction: Duty, new: Option<Marker>) -> Result<()> {
        let mut markers = self.markers();
        let old = markers.get(&reaction).copied();
        if old == new || self.is_preview {
            return Ok(());
        }
        let Some(journal) = self.journal else {
            refuse!("this run has no journal");
        };
        journal.mark(&self.key(reaction), old, new)?;
        match new {
            Some(new) => markers.insert(reaction, new),
            None => markers.remove(&reaction),
        };
        Ok(())
    }

    /// Changes the markers that a step has.
    fn advance(&self, step: usize, new: Option<Marker>) -> Result<()> {
        let mut reactions = Vec::from(TRIGGERS.map(|trigger| (step, trigger)));
        reactions.retain(|reaction| self.markers().contains_key(reaction));
        reactions.into_iter().try_for_each(|r| self.write(r, new))
    }

    /// Whether a step has to react for an earlier run. A preview step asks on behalf of its state.
    pub fn is_due(&self, step: usize, trigger: Trigger) -> bool {
        let steps = &self.bundle.steps;
        let Step::Preview(state) = steps[step] else {
            return self.inherited.get(&(step, trigger)) == Some(&Debt::ToMakeUp);
        };
        let mut debts = self.inherited.iter();
        debts.any(|(&(other, its), &debt)| {
            its == trigger && debt == Debt::ToMakeUp && steps[other] == Step::Run(state)
        })
    }

    pub fn has_debt(&self, step: usize) -> bool {
        let has = |&trigger| self.inherited.contains_key(&(step, trigger));
        TRIGGERS.iter().any(has)
    }

    /// Marks the reactions to a state that is about to act. If that fails, it must not act.
    pub fn before_change(&self, state: usize, replaced: &mut Replaced) -> Result<()> {
        for reaction in self.reactions_to(state) {
            let old = self.markers().get(&reaction).copied();
            if old == Some(Marker::Due) {
                continue;
            }
            if let Err(error) = self.write(reaction, Some(Marker::Due)) {
                refuse!(
                    "Nothing was changed, since the reaction of `{}` could get lost: {error}\n\
                     hint: make room, or name a writable `cachedir` in the host's `minion_opts`",
                    self.state(reaction.0).id
                );
            }
            replaced.push((reaction, old));
        }
        Ok(())
    }

    /// Takes back the markers that this outcome gives no cause for.
    pub fn after_change(&self, replaced: Replaced, outcome: &Outcome) {
        for (reaction, old) in replaced {
            let has_failed = reaction.1 == Trigger::Onchanges && outcome.is_failure();
            if outcome.changes.is_empty() || has_failed {
                // A marker that stays costs one needless reaction.
                let _ = self.write(reaction, old);
            }
        }
    }

    /// Runs a step's action, with its markers saying how far a command has come.
    pub fn around(&self, step: usize, action: impl FnOnce() -> Result<Outcome>) -> Result<Outcome> {
        if !self.is_command(step) {
            return action();
        }
        self.advance(step, Some(Marker::Started))?;
        let outcome = action();
        let reached = match &outcome {
            // A command that has run has an outcome, whatever its exit code.
            Err(_) if self.reaction(step) == Reaction::Command => Marker::Due,
            Ok(outcome) if !outcome.is_failure() => Marker::Started,
            _ => Marker::Failed,
        };
        // Failing that, the next run reports the outcome as unknown.
        let _ = self.advance(step, Some(reached));
        outcome
    }

    /// Adds what is to be said of a step's debts to its outcome, and clears those that are paid or
    /// reported. A report that reaches no controller has to be made again.
    pub fn conclude(&self, step: usize, outcome: &mut Outcome, has_acted: bool, is_heard: bool) {
        let has = |debt| {
            let is_it = |&trigger| self.inherited.get(&(step, trigger)) == Some(&debt);
            TRIGGERS.iter().any(is_it)
        };
        if has(Debt::ToMakeUp) && has_acted {
            let is_service = self.reaction(step) == Reaction::Restart;
            let warning = if is_service { RESTART_MADE_UP } else { MADE_UP };
            outcome.warnings.push(warning.into());
        }
        if outcome.is_failure() {
            if has_acted && self.is_command(step) {
                self.note_failure(step);
            }
            return;
        }
        let doubts = [
            (Debt::Unknown, MAY_HAVE_STARTED),
            (Debt::Blocked, NOT_CLEARED),
        ];
        let doubt = doubts.into_iter().find(|(debt, _)| has(*debt));
        if let Some((_, comment)) = doubt.filter(|_| !has_acted) {
            (outcome.verdict, outcome.comment) = (Verdict::Failed, comment.into());
            if !is_heard {
                return;
            }
        } else if has(Debt::Unknown) {
            let warning = "An earlier run may have started this too, and nobody saw that end.";
            outcome.warnings.push(warning.into());
        } else if has(Debt::Failed) && !has_acted {
            outcome.warnings.push(SEEN_TO_FAIL.into());
        }
        self.settle(step);
    }

    /// For a command that succeeded, and whose `check_cmd` did not.
    fn note_failure(&self, step: usize) {
        for reaction in TRIGGERS.map(|trigger| (step, trigger)) {
            let marker = self.markers().get(&reaction).copied();
            if marker == Some(Marker::Started) {
                let _ = self.write(reaction, Some(Marker::Failed));
            }
        }
    }

    /// The services that watch, or listen to, a state.
    pub fn services_watching(&self, state: usize) -> impl Iterator<Item = usize> {
        self.reactions_to(state)
            .filter(|(step, trigger)| {
                *trigger == Trigger::Watch && self.reaction(*step) == Reaction::Restart
            })
            .map(|(step, _)| step)
    }

    /// The changes of this run are undone, so no reaction to them is owed.
    pub fn forget_this_run(&self) {
        let marked = Vec::from_iter(self.markers().keys().copied());
        for reaction in marked
            .into_iter()
            .filter(|it| !self.inherited.contains_key(it))
        {
            // A marker that stays costs one needless reaction.
            let _ = self.write(reaction, None);
        }
    }

    /// The step has reacted, or has nothing to react to.
    pub fn settle(&self, step: usize) {
        // A marker that stays costs a restart or a report, and never runs a command twice.
        let _ = self.advance(step, None);
    }
}
