//! Stopping for a reboot, and going on after it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Attempted};
use super::owed::Debts;
use super::requisites::Seen;
use super::{Clock, Engine};
use crate::modules::system::states::{Outlook, Turn, after_boot, is_reboot};
use crate::protocol::{FromRunner, Leave, Pause, Wish};
use crate::system::controller::Accumulators;

/// What the states before a reboot leave for those after it.
#[derive(Serialize, Deserialize)]
pub(super) struct Memory {
    results: Vec<Option<Seen>>,
    previews: Vec<Option<Seen>>,
    /// Those of earlier runs. By now the journal has this run's markers too.
    pub debts: Debts,
    environment: BTreeMap<String, Option<String>>,
    accumulators: Accumulators,
    start_time: String,
    paused: SystemTime,
}

impl Memory {
    pub fn of(pause: &Pause) -> Option<Self> {
        postcard::from_bytes(&pause.memory).ok()
    }
}

impl Engine<'_, '_> {
    /// Makes an attempt on this thread. One that asks for a reboot has no result yet.
    pub(super) fn attempt(&self, attempt: &Attempt) -> (Attempted, Option<Wish>) {
        // A parallel state may act at any moment.
        if !self.running.is_empty() {
            self.machine.changed();
        }
        if !is_reboot(attempt.state) {
            return (attempt.make(self.machine), None);
        }
        let obstacle = match &self.run.options.reboot {
            Leave::Given => None,
            Leave::NotGiven => Some("no controller is there to wait for it"),
            Leave::Withheld => Some("it is the machine that salina runs on"),
            Leave::Used(_) => Some("this run has rebooted it once already"),
        };
        let has_changes = self.results.iter().flatten().any(|seen| seen.changed);
        let turn = self.machine.note::<Turn>();
        turn.outlook.replace(Some(Outlook {
            obstacle,
            has_changes_pending: self.run.options.is_preview && has_changes,
        }));
        let attempted = attempt.make(self.machine);
        turn.outlook.take();
        (attempted, turn.wish.take())
    }

    pub(super) fn pause(&mut self, step: usize, wish: Wish, clock: Clock) {
        let memory = Memory {
            results: self.results.to_vec(),
            previews: self.previews.to_vec(),
            debts: self.run.owed.debts(),
            environment: self.machine.environment.borrow().clone(),
            accumulators: self.machine.accumulators.borrow().clone(),
            start_time: clock.time_of_day,
            paused: SystemTime::now(),
        };
        let memory = postcard::to_stdvec(&memory).unwrap_or_default().into();
        let pause = Pause { step, wish, memory };
        self.run.peer.send(&FromRunner::Pause(pause));
        self.is_halted = true;
    }

    /// Gives the state that asked for the reboot its result.
    pub(super) fn resume(&mut self, pause: &Pause, memory: Memory) {
        self.results.recall(memory.results);
        self.previews.recall(memory.previews);
        self.machine.environment.replace(memory.environment);
        self.machine.accumulators.replace(memory.accumulators);
        let clock = Clock {
            time_of_day: memory.start_time,
            ..Clock::start()
        };
        let mut outcome = after_boot(self.machine, &pause.wish, || self.must_stop());
        let bundle = self.run.bundle;
        let state = &bundle.states[bundle.steps[pause.step].state()];
        outcome.warnings.clone_from(&state.warnings);
        let attempted = Attempted {
            has_acted: true,
            took: memory.paused.elapsed().ok(),
            ..outcome.into()
        };
        self.finish(pause.step, &clock, attempted);
    }
}
