//! What to do on each host, and doing it on one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Answer, Failure, Host, Note, Offline, Run, StateResult, Trees};
use super::{aim, do_without_secrets, edition, health, login, slips};
use crate::calls::states::{Goal, StateJob};
use crate::calls::{self, Caller};
use crate::config::Config;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::plugins::Salt;
use crate::protocol::Edition;
use crate::roster::Target;
use crate::secrets;
use crate::value::Map;

/// What to do on each host, as the command line, a rerun or the schedule gives it. It names no host
/// and no pace: those are the selection and the rollout.
#[derive(Clone, PartialEq)]
pub enum Job {
    /// Shell text, run without the runner.
    Raw(String),
    Function {
        name: String,
        call: Call,
    },
    /// With the arguments of `state.sls`. Its one host is the controller.
    Orchestration(Call),
}

/// What can be seen of a host before it has an answer.
pub enum Activity {
    /// In a few words.
    Doing(String),
    /// Whole lines from a command.
    Output(String),
    State(Box<StateResult>),
    /// Of a rollout within an orchestration, such as the start of a batch.
    Said(String),
    /// How the orchestration before or after a batch went, with words for which it was.
    Around(String, Box<Answer>),
}

pub type Observer = Rc<dyn Fn(Activity)>;

impl Job {
    /// What the history calls a raw command.
    pub const RAW: &str = "ssh._raw";

    pub const ORCHESTRATION: &str = "state.orchestrate";

    /// The reverse of [`Self::name`] and [`Self::call`].
    pub fn named(name: &str, call: Call) -> Option<Self> {
        Some(match name {
            Self::RAW => Self::Raw(call.positional.first()?.to_string()),
            Self::ORCHESTRATION => Self::Orchestration(call),
            name => Self::Function {
                name: name.into(),
                call,
            },
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Raw(_) => Self::RAW,
            Self::Function { name, .. } => name,
            Self::Orchestration(_) => Self::ORCHESTRATION,
        }
    }

    pub fn call(&self) -> Call {
        match self {
            Self::Raw(command) => Call::positional([command]),
            Self::Function { call, .. } | Self::Orchestration(call) => call.clone(),
        }
    }

    /// The function that its host is given.
    pub(super) fn on_host(&self) -> (&str, Call) {
        let mut call = self.call();
        if !matches!(self, Self::Orchestration(_)) {
            return (self.name(), call);
        }
        // One may run within another.
        call.named.insert("concurrent", true);
        ("state.sls", call)
    }

    pub fn of_states(&self) -> Option<StateJob> {
        let (name, call) = self.on_host();
        StateJob::parse(name, call).ok()?
    }

    /// Finds a mistyped function or argument before any host is contacted.
    pub fn check(&self, trees: &Trees) -> Result<(), Failure> {
        let (name, call) = &self.on_host();
        if matches!(self, Self::Raw(_)) || trees.has_plug_in(name) {
            return Ok(());
        }
        let function = calls::resolve(name, Caller::Job).map_err(|_| {
            let fault = Diagnostic::new(format!("'{name}' is not available"), "");
            let module = name.split('.').next().unwrap_or_default();
            let install = || {
                (name.contains('.') && !Salt::is_for_minions(module))
                    .then(|| format!("if it is Salt's, {}", trees.plugins().install_hint(module)))
            };
            fault.hint(calls::suggest(name, Caller::Job).or_else(install))
        })?;
        slips::check(function, call)?;
        StateJob::parse(name, call.clone())?;
        Ok(())
    }

    /// For a job that runs states, whether it is sure to only preview them on this host.
    /// The host's pillar may yet make a preview of it.
    pub fn previews_states(&self, config: &Config, target: &Target) -> Option<bool> {
        let StateJob { goal, options, .. } = self.of_states()?;
        matches!(goal, Goal::Apply | Goal::Preview | Goal::Request)
            .then(|| options.is_preview(goal, config, target))
    }

    /// Whether it applies states wherever no setting makes a preview of it.
    pub fn may_apply_states(&self) -> bool {
        matches!(self.of_states(), Some(job) if job.goal == Goal::Apply && job.options.test != Some(true))
    }

    /// Notes the arguments whose names, written or not, are those of secrets.
    pub fn remember_secrets(&self, patterns: &[String]) {
        let Call { positional, named } = self.call();
        let declared = calls::resolve(self.name(), Caller::Job);
        let parameters = declared.map_or(&[][..], |function| function.signature.parameters);
        let names = parameters.iter().map(|parameter| parameter.name());
        secrets::remember_under_keys(&Map::from_iter(names.zip(positional)), patterns);
        secrets::remember_under_keys(&named, patterns);
    }
}

pub fn visit(run: &Arc<Run>, target: &Target, job: &Job, observer: Observer) -> Answer {
    let previews_states = job.previews_states(&run.trees.config, target);
    let visit = || -> Result<_, Failure> {
        job.check(&run.trees)?;
        let (mut answer, host) = match job {
            Job::Raw(command) => {
                if let Some(answer) = aim::objection_at_login(run, target) {
                    return Ok(answer);
                }
                (run_raw(run, target, command, &observer)?, None)
            }
            Job::Function { .. } | Job::Orchestration(_) => {
                let (name, call) = job.on_host();
                let edition = edition::for_job(name);
                let host = Host::reach_with(edition, run, target, observer.clone(), false)?;
                if let Some(answer) = aim::objection(&host)? {
                    return Ok(answer);
                }
                host.announce();
                (host.perform(name, call)?, Some(host))
            }
        };
        // A state run verifies its login while it can still be undone.
        if run.settings.undo.on_lock_out
            && previews_states.is_none()
            && let Err(fault) = login::verify(run, target, host.is_some())
        {
            answer = answer.failing(login::CHECK, fault.note("only a state run can be undone"));
        }
        if run.notes.has(&target.id, Note::OnlyPreviewed) {
            return Ok(answer);
        }
        Ok(health::follow_up(run, target, host, &observer, answer))
    };
    visit().unwrap_or_else(Answer::from)
}

/// Reaches a host only so that its grains are cached.
pub fn greet(run: &Arc<Run>, target: &Target) -> Result<(), Failure> {
    Host::reach_with(Edition::Light, run, target, Rc::new(|_| ()), false).map(drop)
}

/// The key with which this host's part of a saved plan is sealed.
pub fn plan_key(run: &Arc<Run>, target: &Target) -> Result<String, Diagnostic> {
    let failed =
        |why: &dyn std::fmt::Display| Diagnostic::new("cannot get its key for saved plans", why);
    let host = Host::reach(run, target, Rc::new(|_| ()), false).map_err(|why| failed(&why))?;
    host.connection
        .plan_key(host.journal_folder())
        .map_err(|why| failed(&why))
}

fn run_raw(
    run: &Run,
    target: &Target,
    command: &str,
    observer: &Observer,
) -> Result<Answer, Failure> {
    observer(Activity::Doing("running the command".into()));
    // Only so that its secrets are masked in the history, should the output hold any.
    let knows_secrets = super::absent::pillar(&run.trees, target, &Map::new()).is_ok()
        && !Offline::new(&run.trees, target).may_have_more_pillar();
    if !knows_secrets {
        do_without_secrets(run, target);
    }
    // A secret is masked only if it is shown in one piece, so a line waits for its end.
    let unfinished = RefCell::new(Vec::new());
    let pass_on = |bytes: &[u8]| observer(Activity::Output(String::from_utf8_lossy(bytes).into()));
    let on_output = |bytes: &[u8]| {
        if !run.settings.is_streamed || !knows_secrets {
            return;
        }
        let end = bytes
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        if end > 0 {
            pass_on(&[&unfinished.take(), &bytes[..end]].concat());
        }
        unfinished.borrow_mut().extend(&bytes[end..]);
    };
    let output = run.transport.run_raw(target, command, None, &on_output);
    if !unfinished.borrow().is_empty() {
        pass_on(&unfinished.take());
    }
    Ok(output?.into())
}
