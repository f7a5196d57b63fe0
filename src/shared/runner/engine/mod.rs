//! Runs a bundle: each step in its order, as far as its requisites allow.

mod attempt;
mod conditions;
mod lock_out;
mod owed;
mod reboot;
mod requisites;
mod rollback;
#[cfg(test)]
mod tests;
mod ties;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Scope};
use std::time::Instant;

use super::journal::{Journal, Record};
use super::lock::Lock;
use super::peer::{Peer, converse};
use crate::modules::controls;
use crate::modules::system::states::is_reboot;
use crate::protocol::{
    Bundle, Effect, Fingerprint, FromRunner, Leave, Outcome, Report, RunOptions, Step, ToRunner,
    Verdict,
};
use crate::system::Act;
use crate::value::Value;
use attempt::{Attempt, Attempted, Mode};
use owed::{Owed, Trigger};
use reboot::Memory;
use requisites::{Decision, Results, Seen};
use rollback::Rollback;
use ties::Ties;

/// All that the steps of one run share, parallel ones included.
struct Run<'a> {
    peer: &'a Arc<dyn Peer>,
    bundle: &'a Arc<Bundle>,
    options: &'a RunOptions,
    owed: Owed<'a>,
    ties: &'a Ties<'a>,
}

struct Engine<'scope, 'run> {
    run: &'run Run<'run>,
    machine: &'run Rc<Act>,
    record: Option<&'run Record>,
    lock: Option<&'run Lock>,
    threads: &'scope Scope<'scope, 'run>,
    results: Results<'run>,
    previews: Results<'run>,
    /// Steps with `parallel: True` that have yet to start. Later steps do not wait for them.
    waiting: Vec<usize>,
    /// Those that have started, and have yet to be collected.
    running: Vec<usize>,
    ended: (Sender<Ended>, Receiver<Ended>),
    is_halted: bool,
}

type Ended = (usize, Clock, Attempted);

pub fn run(
    peer: &Arc<dyn Peer>,
    machine: &Rc<Act>,
    bundle: &Arc<Bundle>,
    options: &RunOptions,
    journal: Option<&Journal>,
    record: Option<&Record>,
    lock: Option<&Lock>,
) {
    let ties = &Ties::of(bundle);
    let mut owed = Owed::new(ties, options, journal);
    let mut resumed = None;
    if let Leave::Used(pause) = &options.reboot {
        // Starting over would run commands twice. The controller reports what is left as not run.
        let Some(memory) = Memory::of(pause) else {
            return;
        };
        owed.keep_only(memory.debts.clone());
        resumed = Some((pause, memory));
    }
    let run = Run {
        peer,
        bundle,
        options,
        owed,
        ties,
    };
    let rollback = Rollback::prepare(&run, machine, journal);
    let (results, is_cut_short) = thread::scope(|threads| {
        let mut engine = Engine {
            run: &run,
            machine,
            record,
            lock,
            threads,
            results: Results::new(ties),
            previews: Results::new(ties),
            waiting: Vec::new(),
            running: Vec::new(),
            ended: channel(),
            is_halted: false,
        };
        let first = resumed.map_or(0, |(pause, memory)| {
            engine.resume(pause, memory);
            pause.step + 1
        });
        let is_whole = engine.run_from(first);
        (engine.results.to_vec(), !is_whole)
    });
    match rollback {
        Some(rollback) => rollback.conclude(&results, is_cut_short, record),
        None => record.into_iter().for_each(Record::end),
    }
}

struct Clock {
    started: Instant,
    time_of_day: String,
}

impl Clock {
    fn start() -> Self {
        Self {
            started: Instant::now(),
            time_of_day: format!("{:.6}", crate::system::clock::now().time()),
        }
    }
}

impl<'scope, 'run> Engine<'scope, 'run> {
    /// Whether each step had its turn.
    fn run_from(&mut self, first: usize) -> bool {
        let (bundle, mut is_whole) = (self.run.bundle, true);
        for (index, step) in bundle.steps.iter().enumerate().skip(first) {
            let is_parallel = matches!(step, Step::Run(state)
                if bundle.states[*state].controls.is_set("parallel"));
            self.advance_until(|engine| is_parallel || !engine.is_blocked(index));
            if matches!(step, Step::Run(state) if is_reboot(&bundle.states[*state])) {
                self.advance_until(|engine| engine.running.is_empty());
            }
            if self.must_stop() {
                is_whole = false;
                break;
            }
            match step {
                Step::Listen { groups, .. } => self.listen(index, groups),
                // Its preview step found that it cannot run, and has said so.
                Step::Run(state) if self.results[*state].is_some() => {}
                Step::Run(_) if is_parallel => self.waiting.push(index),
                Step::Run(_) | Step::Preview(_) => self.run_state(index),
            }
        }
        self.advance_until(|engine| engine.running.is_empty());
        if let Some(lock) = self.lock {
            lock.describe();
        }
        is_whole && !self.is_halted && self.waiting.is_empty()
    }

    fn must_stop(&self) -> bool {
        self.is_halted || self.run.peer.must_stop()
    }

    /// Whether a step needs an earlier, parallel one that has not ended.
    fn is_blocked(&self, step: usize) -> bool {
        let (steps, ties) = (&self.run.bundle.steps, self.run.ties);
        let is_needed = |other: usize| {
            matches!(steps[step], Step::Listen { .. })
                || ties.names(steps[step].state(), steps[other].state())
        };
        let mut unfinished = self.running.iter().chain(&self.waiting);
        unfinished.any(|&other| other < step && is_needed(other))
    }

    /// Collects and starts parallel steps, and waits for more of them to end until `is_done`.
    fn advance_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        loop {
            let ended = match self.ended.1.try_recv() {
                Ok(ended) => Ok(ended),
                Err(_) if self.start_next() => continue,
                Err(_) if self.running.is_empty() || is_done(self) => return,
                Err(_) => self.ended.1.recv(),
            };
            if let Ok((step, clock, attempted)) = ended {
                self.running.retain(|other| *other != step);
                self.finish(step, &clock, attempted);
            }
        }
    }

    /// Gives its turn to the first waiting step that can have it, if there is one.
    fn start_next(&mut self) -> bool {
        let is_ready = |step: &usize| !self.is_blocked(*step);
        let most = self.run.options.max_parallel;
        let has_room = most == 0 || self.running.len() < most;
        match self.waiting.iter().position(is_ready) {
            Some(place) if has_room && !self.must_stop() => {
                let step = self.waiting.remove(place);
                self.run_state(step);
                true
            }
            _ => false,
        }
    }

    fn run_state(&mut self, step: usize) {
        let bundle = self.run.bundle;
        let index = bundle.steps[step].state();
        let is_preview_step = matches!(bundle.steps[step], Step::Preview(_));
        let (results, previews) = (&self.results, &self.previews);
        let is_owed = self.run.owed.is_due(step, Trigger::Onchanges);
        let changed = match requisites::decide(index, results, previews, is_owed) {
            Decision::Run { changed_watches } => changed_watches,
            Decision::Skip(outcome) => return self.skip(step, outcome, false),
            Decision::Postpone(outcome) => return self.skip(step, outcome, true),
        };
        if is_preview_step {
            let attempt = Attempt::new(self.run, step, Mode::Preview, &changed);
            let seen = Seen::from(&self.attempt(&attempt).0.outcome);
            self.previews.set(index, seen);
            return;
        }
        self.start(step, Attempt::new(self.run, step, Mode::Run, &changed));
    }

    fn skip(&mut self, step: usize, outcome: Outcome, keeps_debts: bool) {
        let state = self.run.bundle.steps[step].state();
        self.previews.set(state, Seen::from(&outcome));
        let skipped = Attempted {
            ran: false,
            keeps_debts,
            ..outcome.into()
        };
        self.finish(step, &Clock::start(), skipped);
    }

    fn listen(&mut self, step: usize, groups: &[usize]) {
        let Run {
            peer, bundle, owed, ..
        } = self.run;
        let changed = Vec::from_iter(groups.iter().flat_map(|it| self.results.changed_in(*it)));
        let has_failure = |group: &usize| self.results.failed_in(*group).next().is_some();
        let is_due = owed.is_due(step, Trigger::Watch);
        if !changed.is_empty() || (is_due && !groups.iter().any(has_failure)) {
            self.start(step, Attempt::new(self.run, step, Mode::React, &changed));
        } else if owed.has_debt(step) && !is_due {
            self.finish(step, &Clock::start(), Outcome::succeeded("").into());
        } else {
            if let Some(record) = self.record {
                record.add(
                    &bundle.step_key(&bundle.steps[step]),
                    &Outcome::succeeded(""),
                );
            }
            peer.send(&FromRunner::Idle { step });
        }
    }

    fn start(&mut self, step: usize, attempt: Attempt<'run>) {
        let clock = Clock::start();
        if let Some(lock) = self.lock {
            lock.note_start(self.run.bundle, step);
        }
        if !attempt.state.controls.is_set("parallel") {
            return match self.attempt(&attempt) {
                (attempted, None) => self.finish(step, &clock, attempted),
                (_, Some(wish)) => self.pause(step, wish, clock),
            };
        }
        let environment = self.machine.environment.borrow().clone();
        let accumulators = self.machine.accumulators.borrow().clone();
        let ended = self.ended.0.clone();
        let thread = thread::Builder::new().stack_size(super::STACK_SIZE);
        let spawned = thread.spawn_scoped(self.threads, move || {
            // Gives the thread a umask of its own.
            #[cfg(target_os = "linux")]
            let _ = nix::sched::unshare(nix::sched::CloneFlags::CLONE_FS);
            #[allow(clippy::disallowed_methods)]
            let machine = Act::grant();
            machine.environment.replace(environment);
            machine.accumulators.replace(accumulators);
            let attempted = catch_unwind(AssertUnwindSafe(|| attempt.make(&Rc::new(machine))));
            let crashed = |_| Outcome::failed("the state stopped on an internal error").into();
            // The engine outlives its threads.
            let _ = ended.send((step, clock, attempted.unwrap_or_else(crashed)));
        });
        match spawned {
            Ok(_) => self.running.push(step),
            Err(error) => {
                let outcome = Outcome::failed(format!("cannot run in parallel: {error}"));
                self.finish(step, &Clock::start(), outcome.into());
            }
        }
    }

    fn finish(&mut self, step: usize, clock: &Clock, attempted: Attempted) {
        let Run {
            peer,
            bundle,
            options,
            ..
        } = self.run;
        if let Some(lock) = self.lock {
            lock.note_end(step);
        }
        let Attempted { mut outcome, .. } = attempted;
        if attempted.found_no_link {
            // It is left unreported, like the states after it, since it never came to a result.
            self.is_halted = true;
            return;
        }
        let index = bundle.steps[step].state();
        let state = &bundle.states[index];
        if state.controls.is_set("no_log") {
            controls::mask(&mut outcome);
        }
        if !attempted.keeps_debts {
            // A preview step that finds that its state cannot run reports in the state's place.
            let is_its_run = |other: &Step| *other == Step::Run(index);
            let debtor = match bundle.steps[step] {
                Step::Preview(_) => bundle.steps.iter().position(is_its_run).unwrap_or(step),
                _ => step,
            };
            let owed = &self.run.owed;
            owed.conclude(debtor, &mut outcome, attempted.has_acted, !peer.is_lost());
        }
        if !matches!(bundle.steps[step], Step::Listen { .. }) {
            self.results.set(index, Seen::from(&outcome));
        }
        if outcome.is_failure() && !options.is_preview {
            let failhard = state.controls.get("failhard");
            self.is_halted |= failhard.map_or(options.failhard, Value::is_truthy);
        }
        if state.controls.is_set("parallel") {
            self.machine.changed();
        }
        if state.changes_grains && outcome.verdict != Verdict::Pending {
            super::send_grains(peer);
        }
        if let Some(record) = self.record {
            record.add(&bundle.step_key(&bundle.steps[step]), &outcome);
        }

        let report = Report {
            step,
            outcome,
            effects: attempted.effects,
            ran: attempted.ran,
            has_reacted: attempted.has_reacted,
            start_time: clock.time_of_day.clone(),
            duration: attempted.took.unwrap_or_else(|| clock.started.elapsed()),
        };
        if !state.controls.is_set("reload_pillar") {
            return send_report(peer, report);
        }
        let may_go_on = converse(|| {
            send_report(peer, report);
            await_pillar(peer, self.machine)
        });
        self.is_halted |= !may_go_on;
    }
}

fn send_report(peer: &Arc<dyn Peer>, report: Report) {
    let mut message = FromRunner::Report(report);
    if !peer.send(&message)
        && let FromRunner::Report(Report {
            outcome, effects, ..
        }) = &mut message
    {
        let notice = Value::from("too large to show");
        outcome
            .changes
            .values_mut()
            .for_each(|v| *v = notice.clone());
        outcome.comment = outcome.comment.chars().take(1 << 20).collect();
        let all = Fingerprint::of(&*effects);
        *effects = vec![Effect {
            before: all,
            ..Effect::OPAQUE
        }];
        peer.send(&message);
    }
}

/// Without a link the run goes on, since a state that reads the pillar then stops it.
fn await_pillar(peer: &Arc<dyn Peer>, machine: &Rc<Act>) -> bool {
    loop {
        match peer.receive() {
            Some(ToRunner::PillarReloaded(is_fresh)) => return is_fresh,
            Some(question) => super::answer(peer, machine, question),
            None => return true,
        }
    }
}
