//! The results of one bundle so far, and which are still missing.

use std::time::Duration;

use super::Effects;
use crate::diagnostic::Diagnostic;
use crate::modules::system::states::is_reboot;
use crate::protocol::{Bundle, Outcome, Pause, Report, RunOptions, Step};
use crate::visit::StateResult;

pub fn bare_report(step: usize, outcome: Outcome, ran: bool) -> Report {
    Report {
        step,
        outcome,
        effects: Vec::new(),
        ran,
        has_reacted: false,
        start_time: String::new(),
        duration: Duration::ZERO,
    }
}

pub struct Results<'a> {
    pub bundle: &'a Bundle,
    pub options: &'a RunOptions,
    pub states: Vec<StateResult>,
    /// For each state, its own result and then its listener's.
    is_reported: Vec<bool>,
    pub effects: Effects,
    /// Why a `reload_pillar` stopped the run.
    pub stale_pillar: Option<Diagnostic>,
    pub has_verified: bool,
    /// Why `--verify-login` fails the host.
    pub lock_out: Option<Diagnostic>,
    /// What the runner's own health check said, if that failed.
    pub unhealthy: Option<String>,
    pub undone: Option<Diagnostic>,
    pub undo_not_kept: Option<Diagnostic>,
    pub may_reboot: bool,
    /// The reboot that the runner has ended its run for.
    pub pause: Option<Pause>,
}

fn slot(step: &Step) -> usize {
    step.state() * 2 + usize::from(matches!(step, Step::Listen { .. }))
}

impl<'a> Results<'a> {
    pub fn new(bundle: &'a Bundle, options: &'a RunOptions) -> Self {
        Self {
            bundle,
            options,
            states: Vec::new(),
            is_reported: vec![false; bundle.states.len() * 2],
            effects: Effects::new(),
            stale_pillar: None,
            has_verified: false,
            lock_out: None,
            unhealthy: None,
            undone: None,
            undo_not_kept: None,
            may_reboot: false,
            pause: None,
        }
    }

    /// False if that step is accounted for already.
    pub fn account_for(&mut self, step: usize) -> bool {
        !std::mem::replace(&mut self.is_reported[slot(&self.bundle.steps[step])], true)
    }

    /// False if that state already has its result.
    pub fn add(&mut self, mut report: Report) -> bool {
        if !self.account_for(report.step) {
            return false;
        }
        if !report.effects.is_empty() {
            self.effects
                .insert(report.step, std::mem::take(&mut report.effects));
        }
        self.states.push(StateResult::of(self.bundle, report));
        true
    }

    /// False if the runner may not ask for this reboot. It may for one at most.
    pub fn note_pause(&mut self, pause: Pause) -> bool {
        let is_its_turn = |step: &Step| {
            matches!(step, Step::Run(state) if is_reboot(&self.bundle.states[*state]))
                && !self.is_reported[slot(step)]
        };
        let is_due = self.bundle.steps.get(pause.step).is_some_and(is_its_turn);
        self.pause = Some(pause).filter(|_| is_due && self.may_reboot);
        self.may_reboot = false;
        self.pause.is_some()
    }

    fn unreported(&self) -> Vec<usize> {
        let steps = self.bundle.steps.iter().enumerate();
        let is_missing =
            |step: &Step| !matches!(step, Step::Preview(_)) && !self.is_reported[slot(step)];
        steps
            .filter(|(_, step)| is_missing(step))
            .map(|(index, _)| index)
            .collect()
    }

    /// Whether states are missing with no failure, which `failhard` would explain, before them.
    pub fn is_short(&self) -> bool {
        !self.unreported().is_empty() && !self.states.iter().any(|s| s.outcome.is_failure())
    }

    /// Fails each state and listener that has no result, so that no host passes on what nobody saw.
    pub fn fill_in(&mut self, comment: &str) {
        for step in self.unreported() {
            self.add(bare_report(step, Outcome::failed(comment), false));
        }
    }
}
