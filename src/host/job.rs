//! What to do on each host, and doing it on one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::state_arguments::{self, Goal};
use super::{Answer, Failure, Host, Run, StateResult, health, login, signatures};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::roster::Target;
use crate::secrets;
use crate::value::Map;
use crate::value::arguments::Call;
use crate::value::suggest::did_you_mean;

#[derive(Clone, PartialEq)]
pub enum Job {
    /// Shell text, run without the runner.
    Raw(String),
    Function {
        name: String,
        call: Call,
    },
}

/// What can be seen of a host before it has an answer.
pub enum Sign {
    /// In a few words.
    Doing(String),
    /// Whole lines from a command.
    Output(String),
    State(Box<StateResult>),
}

pub type Observer = Rc<dyn Fn(Sign)>;

impl Job {
    /// What the history calls a raw command.
    pub const RAW: &str = "ssh._raw";

    pub fn name(&self) -> &str {
        match self {
            Self::Raw(_) => Self::RAW,
            Self::Function { name, .. } => name,
        }
    }

    pub fn call(&self) -> Call {
        match self {
            Self::Raw(command) => Call::positional([command]),
            Self::Function { call, .. } => call.clone(),
        }
    }

    /// Finds a mistyped function or argument before any host is contacted.
    pub fn check(&self) -> Result<(), Failure> {
        let Self::Function { name, call } = self else {
            return Ok(());
        };
        let known = || signatures().map(|(name, _)| name);
        if !known().any(|known| known == name) {
            let fault = Diagnostic::new(format!("'{name}' is not available"), "");
            return Err(Failure::Other(fault.hint(did_you_mean(name, known()))));
        }
        state_arguments::parse(name, call.clone()).map(drop)
    }

    /// For a job that runs states, whether it only previews them on this host.
    pub fn previews_states(&self, config: &Config, target: &Target) -> Option<bool> {
        let (goal, _, options) = state_arguments::parse(self.name(), self.call()).ok()??;
        matches!(goal, Goal::Apply | Goal::Preview)
            .then(|| options.is_preview(goal, config, target))
    }

    /// Notes the arguments whose names, written or not, are those of secrets.
    pub fn remember_secrets(&self, patterns: &[String]) {
        let Call { positional, named } = self.call();
        let declared = signatures().filter(|(name, _)| *name == self.name());
        let names = declared
            .flat_map(|(_, signature)| signature.parameters)
            .map(|p| p.name());
        secrets::remember_under_keys(&Map::from_iter(names.zip(positional)), patterns);
        secrets::remember_under_keys(&named, patterns);
    }
}

pub fn visit(run: &Arc<Run>, target: &Target, job: &Job, observer: Observer) -> Answer {
    let previews_states = job.previews_states(&run.trees.config, target);
    let visit = || {
        job.check()?;
        let (mut answer, host) = match job {
            Job::Raw(command) => (run_raw(run, target, command, &observer)?, None),
            Job::Function { name, call } => {
                let host = Host::reach(run, target, observer.clone(), false)?;
                (host.perform(name, call.clone())?, Some(host))
            }
        };
        // A state run verifies its login while it can still be undone.
        if run.settings.verifies_login
            && previews_states.is_none()
            && let Err(fault) = login::verify(run, target, host.is_some())
        {
            answer = answer.failing(login::CHECK, fault.note("only a state run can be undone"));
        }
        Ok(match previews_states {
            Some(true) => answer,
            _ => health::follow_up(run, target, host, &observer, answer),
        })
    };
    visit().unwrap_or_else(Answer::Failed)
}

/// Reaches a host only so that its grains are cached.
pub fn greet(run: &Arc<Run>, target: &Target) -> Result<(), Failure> {
    Host::reach(run, target, Rc::new(|_| ()), false).map(drop)
}

fn run_raw(
    run: &Run,
    target: &Target,
    command: &str,
    observer: &Observer,
) -> Result<Answer, Failure> {
    observer(Sign::Doing("running the command".into()));
    // Only so that its secrets are masked in the history, should the output hold any.
    let _ = super::check::pillar(&run.trees, target, &Map::new());
    // A secret is masked only if it is shown in one piece, so a line waits for its end.
    let unfinished = RefCell::new(Vec::new());
    let pass_on = |bytes: &[u8]| observer(Sign::Output(String::from_utf8_lossy(bytes).into()));
    let on_output = |bytes: &[u8]| {
        if !run.settings.is_streamed {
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
    let output = run.transport.run_raw(target, command, &on_output);
    if !unfinished.borrow().is_empty() {
        pass_on(&unfinished.take());
    }
    Ok(output?.into())
}
