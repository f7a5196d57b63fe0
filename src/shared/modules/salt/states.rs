//! The `salt` states.

use std::time::Duration;

use crate::declare::{Extra, FromValue};
use crate::modules::{Context, Plan, Reaction, State, Traits};
use crate::protocol::{Conducted, StepKind};
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse, state};

const fn of_kind(kind: StepKind, mut state: State) -> State {
    state.traits = Traits {
        reaction: Reaction::Call,
        step: Some(kind),
        ..Traits::USUAL
    };
    state
}

pub const STATES: &[State] = &[
    of_kind(
        StepKind::States,
        state!("salt.state", states: States, validate = States::validate, not_blank = [("tgt", "and the step cannot run"), ("sls", "and set `highstate`")]),
    ),
    of_kind(
        StepKind::Function,
        state!("salt.function", function: Function, not_blank = [("tgt", "and the step cannot run")]),
    ),
    of_kind(StepKind::Runner, state!("salt.runner", runner: Runner)),
];

/// The orchestration on one side of a step's batches, or none.
pub struct Hook(pub Option<String>);

impl FromValue for Hook {
    fn from_value(value: Value) -> std::result::Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self(None)),
            Value::Str(sls) if !sls.trim().is_empty() => Ok(Self(Some(sls))),
            _ => Err("must be the name of an orchestration, or False".into()),
        }
    }
}

arguments! {
    /// Which hosts a step is for, and how many of them may fail.
    pub struct Hosts {
        /// The target, as on the command line. One that matches no host fails the step.
        pub tgt: Value,
        /// Its kind, such as `list`, `grain` or `compound`.
        pub tgt_type | "expr_form": String = "glob",
        /// How many hosts go at a time, or what share of them.
        pub batch: Option<String>,
        /// Only the first so many hosts.
        pub subset: Option<usize>,
        /// False passes over the hosts that cannot be reached, and a target that matches none.
        pub expect_minions: bool = true,
        /// The hosts whose failure does not fail the step.
        pub fail_minions: Vec<String>,
        /// How many other hosts may fail.
        pub allow_fail: usize = 0,
        /// Starts no further batch after a failure.
        pub failhard: bool = false,
        /// As `--before-batch`. False does without that of the command line.
        pub before_batch: Option<Hook>,
        /// As `--after-batch`. False does without that of the command line.
        pub after_batch: Option<Hook>,
    }
    ignores ["ssh", "timeout", "orchestration_jid"]
    lacks ["ret", "ret_config", "ret_kwargs"]
}

arguments! {
    /// In an orchestration, applies states to other hosts. The flags of a rollout on the command
    /// line hold for each such step that does not set them.
    ///
    /// ```yaml
    /// deploy:
    ///   salt.state:
    ///     - tgt: web*
    ///     - sls: app
    ///     - batch: 1
    ///     - before_batch: orch.drain
    ///     - after_batch: orch.undrain
    ///     - require: [salt: migrate]
    /// ```
    pub struct States {
        /// A label.
        _name: String,
        pub hosts: Hosts as Included,
        /// The SLS files to apply.
        pub sls: Vec<String>,
        /// Applies what the top file says.
        pub highstate: bool = false,
        /// Applies what this other top file says.
        pub top: Option<String>,
        /// The environment of the states.
        pub saltenv: Option<String>,
        /// Laid over each host's pillar.
        pub pillar: Map,
        /// The only pillar environment to read.
        pub pillarenv: Option<String>,
        /// SLS files or IDs to leave out.
        pub exclude: Option<Value>,
        /// True only previews this step. False does not lift a preview of the whole orchestration.
        pub test: bool = false,
        /// Waits for another run that holds a host.
        pub queue: Option<bool>,
        /// Runs beside such a run.
        pub concurrent: bool = false,
        /// The roster's kind, which has to be that of the run.
        pub roster: Option<String>,
        /// As `--canary`.
        pub canary: Option<String>,
        /// As `--max-fail`.
        pub max_fail: Option<String>,
        /// As `--batch-wait`.
        pub batch_wait: Option<Duration>,
        /// As `--health-check`.
        pub health_check: Option<String>,
        /// As `--health-timeout`.
        pub health_timeout: Option<Duration>,
        /// As `--undo-on-failure`.
        pub undo_on_failure: Option<bool>,
    }
}

impl States {
    fn validate(&self) -> Result<()> {
        match [!self.sls.is_empty(), self.highstate, self.top.is_some()]
            .iter()
            .filter(|given| **given)
            .count()
        {
            0 => refuse!("No highstate or sls specified, no execution made"),
            1 => Ok(()),
            _ => refuse!("only one of `sls`, `highstate` and `top` can be given"),
        }
    }
}

arguments! {
    /// In an orchestration, calls a function on other hosts. A preview does not call it.
    ///
    /// ```yaml
    /// flush-cache:
    ///   salt.function:
    ///     - name: cmd.run
    ///     - tgt: cache*
    ///     - arg: [redis-cli flushall]
    /// ```
    pub struct Function {
        /// The function.
        pub name: String,
        pub hosts: Hosts as Included,
        /// Its arguments by position.
        pub arg: Option<Value>,
        /// Its arguments by name.
        pub kwarg: Map,
        /// The roster's kind, which has to be that of the run.
        pub roster: Option<String>,
    }
    lacks ["fail_function"]
}

arguments! {
    /// In an orchestration, calls a function of `salina run`, or another orchestration. A preview
    /// calls only the latter.
    ///
    /// ```yaml
    /// database-first:
    ///   salt.runner:
    ///     - name: state.orchestrate
    ///     - mods: orch.database
    /// ```
    pub struct Runner {
        /// The function.
        pub name: String,
        /// Its arguments by position.
        pub arg: Vec<Value>,
        /// Its arguments by name.
        pub arguments: Extra,
    }
}

fn states(context: &Context, _: States) -> Result<Plan> {
    Ok(plan(context, StepKind::States))
}

fn function(context: &Context, _: Function) -> Result<Plan> {
    Ok(plan(context, StepKind::Function))
}

fn runner(context: &Context, _: Runner) -> Result<Plan> {
    Ok(plan(context, StepKind::Runner))
}

fn plan(context: &Context, kind: StepKind) -> Plan {
    let conduct = |is_preview| {
        let step = Conducted {
            kind,
            id: context.id.into(),
            arguments: context.arguments.clone(),
            is_preview,
        };
        Box::new(move |machine: &Act| machine.controller()?.conduct(step))
    };
    Plan::Rehearsed {
        rehearsal: conduct(true),
        action: conduct(false),
    }
}
