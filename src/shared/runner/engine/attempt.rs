//! Running one state: its conditions, its plan, its reaction to a watch, and its retries.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::stat::{self, umask};

use super::conditions::Ruling;
use super::owed::{Replaced, Trigger};
use super::{Run, conditions};
use crate::modules::controls::{Controls, Retry};
use crate::modules::{Context, Plan, Planner, states};
use crate::modules::{Reaction, plug_in, slots};
use crate::protocol::{
    BundledState, Effect, Fingerprint, FromRunner, MASK, Outcome, Resource, Restored, UndoOptions,
};
use crate::refuse;
use crate::runner::remote::Remote;
use crate::system::{Act, Result, undo};
use crate::value::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Run,
    /// A preview, whatever kind of run this is.
    Preview,
    /// Only the reaction to a change, for `listen`.
    React,
}

pub struct Attempt<'a> {
    run: &'a Run<'a>,
    pub state: &'a BundledState,
    step: usize,
    index: usize,
    mode: Mode,
    changed_watches: Vec<String>,
    /// Those of the plans that have acted, or in a preview would.
    effects: RefCell<Vec<Effect>>,
    replaced_markers: RefCell<Replaced>,
    has_acted: Cell<bool>,
    has_reacted: Cell<bool>,
}

pub struct Attempted {
    pub outcome: Outcome,
    pub effects: Vec<Effect>,
    pub ran: bool,
    /// Whether a plan's action was run, or in a preview would be.
    pub has_acted: bool,
    pub has_reacted: bool,
    /// Whether what an earlier run left owing has to wait for a later one.
    pub keeps_debts: bool,
    pub found_no_link: bool,
    pub took: Option<Duration>,
}

impl From<Outcome> for Attempted {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            effects: Vec::new(),
            ran: true,
            has_acted: false,
            has_reacted: false,
            keeps_debts: false,
            found_no_link: false,
            took: None,
        }
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn new(run: &'a Run<'a>, step: usize, mode: Mode, changed: &[usize]) -> Self {
        let states = &run.bundle.states;
        let index = run.bundle.steps[step].state();
        let describe = |&at: &usize| format!("{}: {}", states[at].module, states[at].id);
        let mut changed_watches: Vec<_> = changed.iter().map(describe).collect();
        if run.owed.is_due(step, Trigger::Watch) {
            changed_watches.push("an earlier run".into());
        }
        Self {
            run,
            state: &states[index],
            step,
            index,
            mode,
            changed_watches,
            effects: RefCell::default(),
            replaced_markers: RefCell::default(),
            has_acted: Cell::default(),
            has_reacted: Cell::default(),
        }
    }

    fn is_preview(&self) -> bool {
        self.run.options.is_preview || self.mode == Mode::Preview
    }

    pub fn make(&self, machine: &Rc<Act>) -> Attempted {
        let started = Instant::now();
        let mut attempted = match Controls::read(&self.state.controls) {
            Ok(controls) => match &controls.retry {
                Some(retry) => self.with_retries(retry, || self.once(machine, &controls)),
                None => self.once(machine, &controls),
            },
            Err(error) => Outcome::failed(error.to_string()).into(),
        };
        let warnings = &mut attempted.outcome.warnings;
        warnings.extend(self.state.warnings.iter().cloned());
        let replaced = self.replaced_markers.take();
        self.run.owed.after_change(replaced, &attempted.outcome);
        attempted.has_acted = self.has_acted.get();
        attempted.has_reacted = self.has_reacted.get();
        attempted.effects = self.effects.take();
        attempted.took = Some(started.elapsed());
        attempted
    }

    fn with_retries(&self, retry: &Retry, once: impl Fn() -> Attempted) -> Attempted {
        let until = Value::from(retry.until);
        let mut attempted = once();
        if self.is_preview() {
            attempted.outcome.comment += &format!(
                "  The state would be retried every {} seconds (with a splay of up to {} seconds) \
                 a maximum of {} times or until a result of {until} is returned",
                retry.interval.as_secs(),
                retry.splay.as_secs(),
                retry.attempts,
            );
            return attempted;
        }
        let mut history = String::new();
        for number in 1..retry.attempts {
            let result = Value::from(!attempted.outcome.is_failure());
            if result == until || attempted.found_no_link {
                break;
            }
            let resume = Instant::now() + retry.interval + retry.splay.mul_f64(fastrand::f64());
            while Instant::now() < resume && !self.run.peer.must_stop() {
                let left = resume.saturating_duration_since(Instant::now());
                thread::sleep(left.min(Duration::from_millis(100)));
            }
            if self.run.peer.must_stop() {
                break;
            }
            history += &format!(
                "Attempt {number}: Returned a result of \"{result}\", \
                 with the following comment: \"{}\"\n",
                attempted.outcome.comment
            );
            attempted = once();
        }
        attempted.outcome.comment.insert_str(0, &history);
        attempted
    }

    fn once(&self, machine: &Rc<Act>, controls: &Controls) -> Attempted {
        let (attachments, bundle) = (self.state.attachments.clone(), self.run.bundle.clone());
        let name = &self.state.name;
        let remote = Remote::for_state(self.run.peer, machine, attachments, Some(bundle), name);
        let remote = Rc::new(remote);
        machine.set_controller(Some(remote.clone()));
        if controls.retry.is_some() {
            machine.changed();
        }

        // A fault in one state function must not take the rest of the run, and its report, with it.
        let guarded = AssertUnwindSafe(|| self.guarded(machine, &remote, controls));
        let outcome = match catch_unwind(guarded) {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => Outcome::failed(error.to_string()),
            Err(_) => {
                machine.changed();
                Outcome::failed("the state stopped on an internal error")
            }
        };
        machine.set_controller(None);
        let reloads = ["reload_modules", "force_reload_modules"];
        if reloads.iter().any(|name| self.state.controls.is_set(name))
            && !outcome.changes.is_empty()
        {
            plug_in::reload(machine);
        }
        Attempted {
            found_no_link: remote.found_no_link.get() && outcome.is_failure(),
            ..outcome.into()
        }
    }

    fn guarded(&self, machine: &Act, remote: &Remote, controls: &Controls) -> Result<Outcome> {
        let function = self.state.full_function();
        let Some(declared) = states::of(self.state) else {
            let (sls, reason) = (&self.state.sls, self.state.failure.as_deref());
            let reason = reason.unwrap_or_default();
            refuse!("State '{function}' was not found in SLS '{sls}'\nReason: {reason}\n");
        };
        if controls.names == Some(Value::List(Vec::new())) {
            return Ok(Outcome::succeeded(
                "`names` is empty, so there is nothing to do",
            ));
        }
        let runs_guards = [&controls.onlyif, &controls.unless]
            .iter()
            .any(|all| !all.is_empty());
        if runs_guards || !controls.check_cmd.is_empty() {
            self.effects.borrow_mut().push(Effect::OPAQUE);
        }
        match conditions::check(machine, controls, &self.state.slots)? {
            Ruling::Run => {}
            Ruling::Skip(outcome) => return Ok(outcome),
            Ruling::Undecided(error) if self.is_preview() => {
                let comment = format!("This fails unless an earlier state mends it: {error}");
                return Ok(Outcome::pending(comment));
            }
            Ruling::Undecided(error) => return Err(error),
        }
        if controls.names.is_some() {
            refuse!(
                "The state's name is null, and its ID does not stand in for it: leave `name` out to mean the ID"
            );
        }
        if let Some(failure) = &self.state.failure {
            refuse!("{failure}");
        }
        let arguments = self.arguments(machine, remote)?;

        let context = Context {
            machine,
            id: &self.state.id,
            sls: &self.state.sls,
            arguments: &arguments,
            dependants: &|| self.run.ties.dependants(self.index),
            required_paths: &|| self.run.ties.required_paths(self.index),
            changed_watches: &self.changed_watches,
            place: Some((&**self.run.bundle, self.step))
                .filter(|_| !self.state.controls.is_set("parallel")),
        };
        let lacks_user = self
            .state
            .controls
            .get("runas")
            .is_some_and(crate::modules::is_blank);
        if lacks_user && declared.traits.reaction == Reaction::Call {
            refuse!("`runas` is empty: name the user, or leave it out to run as the login's own");
        }
        let outcome = {
            let _settings = Settings::assume(machine, controls);
            let is_streamed = self.run.options.is_streamed && !self.state.controls.is_set("no_log");
            let converge = || self.converge(machine, &context, declared);
            machine.echoing(self.run.peer.echo(is_streamed), converge)
        };
        if controls.check_cmd.is_empty() || self.is_preview() {
            return outcome;
        }
        let mut outcome = outcome.unwrap_or_else(|error| Outcome::failed(error.to_string()));
        conditions::verify(machine, &controls.check_cmd, &mut outcome)?;
        Ok(outcome)
    }

    fn arguments(&self, machine: &Act, remote: &Remote) -> Result<Map> {
        let mut arguments = self.state.arguments.clone();
        if self.state.has_slots() {
            for value in arguments.values_mut() {
                slots::fill(machine, value, &self.state.slots)?;
            }
            remote.slotted.replace(Some(arguments.clone()));
        }
        if self.state.has_late_arguments {
            arguments.extend(remote.late_arguments()?);
        }
        Ok(arguments)
    }

    fn converge(&self, machine: &Act, context: &Context, state: &states::State) -> Result<Outcome> {
        let carry_out = |planner: Planner| {
            let plan = planner(context, context.arguments.clone())?;
            match self.is_preview() {
                true => self.rehearse(machine, context, plan),
                false => self.apply(machine, plan),
            }
        };
        if self.mode == Mode::React {
            return match state.on_watch {
                Some(react) => carry_out(react),
                None => refuse!("{} cannot react to `listen`", state.name),
            };
        }
        let outcome = carry_out(state.plan)?;
        let was_idle = outcome.changes.is_empty() && !outcome.is_failure();
        match state.on_watch {
            Some(react) if was_idle && !self.changed_watches.is_empty() => {
                self.has_reacted.set(true);
                carry_out(react)
            }
            _ => Ok(outcome),
        }
    }

    fn apply(&self, machine: &Act, plan: Plan) -> Result<Outcome> {
        if !plan.acts() {
            return plan.apply(machine);
        }
        self.run.peer.send(&FromRunner::Busy { step: self.step });
        // The undo itself says which paths and packages did not come back.
        let is_tried =
            |effect: &&Effect| matches!(effect.resource, Resource::Path(_) | Resource::Package(_));
        let obstacles = self.obstacles(
            machine,
            plan.effects().iter().filter(|effect| !is_tried(effect)),
        );
        let id = if self.state.controls.is_set("no_log") {
            MASK
        } else {
            &self.state.id
        };
        let lasting = obstacles
            .iter()
            .map(|what| format!("{} {id}: {what}", self.state.full_function()));
        machine.keep_for_undo(|undo| undo.lasting.extend(lasting));
        let owed = &self.run.owed;
        owed.before_change(self.index, &mut self.replaced_markers.borrow_mut())?;
        self.has_acted.set(true);
        self.effects.borrow_mut().extend_from_slice(plan.effects());
        owed.around(self.step, || plan.apply(machine))
    }

    /// What an undo would not put back, if the run may come to one.
    fn obstacles<'e>(
        &self,
        machine: &Act,
        effects: impl Iterator<Item = &'e Effect>,
    ) -> Vec<String> {
        let UndoOptions {
            on_failure,
            is_kept,
            ..
        } = self.run.options.undo;
        let touches = states::traits_of(self.state).reaction != Reaction::Nothing;
        let effects = effects.filter(|_| touches && (on_failure || is_kept));
        effects
            .filter_map(|effect| undo::obstacle(machine, effect))
            .collect()
    }

    fn rehearse(&self, machine: &Act, context: &Context, plan: Plan) -> Result<Outcome> {
        self.has_acted.update(|has| has || plan.acts());
        let plan = plan.with_collateral(context);
        let mut effects = plan.effects().to_vec();
        let mut outcome = match plan {
            Plan::Rehearsed { rehearsal, .. } => {
                let outcome = rehearsal(machine);
                machine.changed();
                outcome?
            }
            plan => plan.preview(),
        };
        // All that tells one opaque change from another is what it is given and what it says.
        for effect in effects
            .iter_mut()
            .filter(|e| e.resource == Resource::Opaque)
        {
            let changes = outcome.lasting_changes();
            effect.after = Fingerprint::of(&(context.arguments, &outcome.comment, changes));
        }
        let obstacles = self.obstacles(machine, effects.iter());
        outcome
            .warnings
            .extend(obstacles.iter().map(|what| Restored::lasting(what)));
        self.effects.borrow_mut().extend(effects);
        Ok(outcome)
    }
}

/// A state's `runas` and `umask`, for as long as this lives.
struct Settings<'a> {
    machine: &'a Act,
    old_umask: Option<stat::Mode>,
}

impl<'a> Settings<'a> {
    fn assume(machine: &'a Act, controls: &Controls) -> Self {
        let user = controls.runas.clone().filter(|user| !user.is_empty());
        machine.default_user.replace(user);
        let set = |bits| umask(stat::Mode::from_bits_truncate(bits as _));
        let old_umask = controls.umask.map(|mask| set(mask.0));
        Self { machine, old_umask }
    }
}

impl Drop for Settings<'_> {
    fn drop(&mut self) {
        self.machine.default_user.take();
        self.old_umask.map(umask);
    }
}
