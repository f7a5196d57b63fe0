//! A state that is written in Python. It decides and acts in one call, so it is trusted to honour
//! `test`, and its effects are opaque.

use nix::sys::stat::{Mode, umask};

use crate::declare::{Arguments, Extra};
use crate::modules::{Context, Plan, Reaction, State, Traits};
use crate::protocol::python::{Task, Work};
use crate::protocol::{Outcome, Verdict};
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse};

/// The key among the arguments that names the plug-in, for errors.
pub const FILE: &str = "__file__";

arguments! {
    /// The state as `__low__` has it.
    struct Low {
        /// Only the function knows which it takes.
        _arguments: Extra,
    }
}

pub const STATE: State = State {
    name: "a Python state",
    signature: Low::SIGNATURE,
    plan: |context, low| Ok(plan(context, low, false)),
    validate: |_| Ok(()),
    on_watch: None,
    traits: Traits {
        reaction: Reaction::Call,
        ..Traits::USUAL
    },
};

/// One whose module has a `mod_watch`.
pub const REACTING: State = State {
    on_watch: Some(|context, low| Ok(plan(context, low, true))),
    ..STATE
};

fn plan(_: &Context, low: Map, reacts: bool) -> Plan {
    let for_preview = low.clone();
    Plan::Rehearsed {
        rehearsal: Box::new(move |machine| run(machine, for_preview, reacts, true)),
        action: Box::new(move |machine| run(machine, low, reacts, false)),
    }
}

fn run(machine: &Act, mut low: Map, reacts: bool, is_preview: bool) -> Result<Outcome> {
    let file = low.remove(FILE).unwrap_or_default().to_string();
    // It can be read only by setting it.
    let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
    umask(mask);
    #[allow(clippy::useless_conversion, reason = "it is narrower on macOS")]
    let work = Work::State {
        low,
        reacts,
        umask: mask.bits().into(),
    };
    let task = Task {
        work,
        file,
        epoch: None,
    };
    outcome(
        super::run(machine, &task, Some(is_preview))?.value,
        &task.file,
    )
}

fn outcome(returned: Value, file: &str) -> Result<Outcome> {
    let Value::Map(mut result) = returned else {
        refuse!(
            "{file}: a state has to return a mapping, not {}",
            returned.kind()
        );
    };
    if let Some(key) = ["result", "changes", "comment"]
        .into_iter()
        .find(|key| !result.contains_key(*key))
    {
        refuse!("{file}: the state's result has no `{key}`, so its outcome is unknown");
    }
    let mut take = |key| result.remove(key).unwrap_or_default();
    let lines = |value: Value| Vec::from_iter(value.as_items().iter().map(Value::to_string));
    let verdict = match take("result") {
        Value::Null => Verdict::Pending,
        Value::Bool(true) => Verdict::Succeeded,
        Value::Bool(false) => Verdict::Failed,
        other => refuse!(
            "{file}: `result` has to be True, False or None, not {}",
            other.kind()
        ),
    };
    let changes = match take("changes") {
        Value::Map(changes) => changes,
        other => refuse!(
            "{file}: `changes` has to be a mapping, not {}",
            other.kind()
        ),
    };
    let (comment, warnings) = (lines(take("comment")).join("\n"), lines(take("warnings")));
    let mut whole = Outcome {
        verdict,
        comment,
        changes,
        warnings,
    };
    // Salt lists these as states of their own. Here they count towards the one that ran them.
    for part in take("sub_state_run").as_items() {
        let name = part.get("low").and_then(|low| low.get("name")).cloned();
        let part = outcome(part.clone(), file)?;
        if part.is_failure() {
            whole.verdict = Verdict::Failed;
            whole.comment += &format!("\n{}", part.comment);
        }
        whole
            .changes
            .extend((!part.changes.is_empty()).then_some((name, part.changes)));
    }
    Ok(whole)
}
