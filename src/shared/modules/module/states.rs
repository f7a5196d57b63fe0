//! The `module` states.

use crate::declare::{Call, Extra, Parameter};
use crate::modules::{Calls, Plan, Reaction, State, Traits, strays};
use crate::modules::{functions, plug_in};
use crate::protocol::python::Caller;
use crate::protocol::{Outcome, Verdict};
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

const TRAITS: Traits = Traits {
    reaction: Reaction::Call,
    calls: Some(calls),
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("module.run", run: Run, on_watch = run, validate = validate),
    state!("module.wait", wait: Run, on_watch = run, validate = validate),
    state!("module.watch", wait: Run, on_watch = run, validate = validate),
]);

arguments! {
    /// Calls functions. `module.wait` and `module.watch` do so only when a watched state has changed.
    ///
    /// ```yaml
    /// reload-units:
    ///   module.run:
    ///     - service.systemctl_reload: []
    ///     - onchanges: [file: app-unit]
    ///
    /// older-syntax:
    ///   module.run:
    ///     - name: service.reload
    ///     - m_name: nginx
    /// ```
    struct Run {
        /// In the older syntax, the function.
        name: String,
        /// Each function with a list of its arguments. In the older syntax, the function's own
        /// arguments, with `m_` before `name`, `names`, `fun`, `state` and `saltenv`.
        calls: Extra,
    }
    lacks ["returner"]
}

/// The calls that a `module` state's arguments stand for.
fn calls(arguments: &Map) -> Calls {
    let mut rest = arguments.clone();
    let name = rest.remove("name").unwrap_or_default().to_string();
    let listed = listed_calls(&rest).into_iter();
    let mut calls: Vec<_> = listed
        .map(|(label, call)| (function_of(&label).into(), call))
        .collect();
    if calls.is_empty() {
        calls.push((name, older_call(rest)));
    }
    calls
}

/// A label may carry a suffix, as in `test.echo:second`, so that one function can be called twice.
fn function_of(label: &str) -> &str {
    label.split(':').next().unwrap_or(label)
}

fn listed_calls(arguments: &Map) -> Vec<(String, Call)> {
    let listed = arguments
        .iter()
        .map(|(key, value)| (key.to_string(), value));
    let call = |(label, given): (String, &Value)| {
        let mut call = Call::default();
        for argument in given.as_items() {
            match argument {
                Value::Map(named) => call.named.extend(named),
                other => call.positional.push(other.clone()),
            }
        }
        (label, call)
    };
    listed
        .filter(|(label, _)| label.contains('.'))
        .map(call)
        .collect()
}

fn older_call(arguments: Map) -> Call {
    let mut call = Call::default();
    for (key, value) in arguments {
        match (key.to_string().as_str(), value) {
            ("kwargs", Value::Map(named)) => call.named.extend(named),
            (key @ ("m_name" | "m_names" | "m_fun" | "m_state" | "m_saltenv"), value) => {
                call.named.insert(key.trim_start_matches("m_"), value);
            }
            (_, value) => drop(call.named.insert(key, value)),
        }
    }
    call
}

/// For what stands beside the functions, in the newer syntax.
fn stray_warnings(arguments: &Map) -> Result<Vec<String>> {
    let keys = arguments.keys().map(Value::to_string);
    let ignore = |key: String| strays::ignore("module.run", &key, ["runas", "umask"]);
    keys.filter(|key| !key.contains('.')).map(ignore).collect()
}

fn validate(state: &Run) -> Result<()> {
    match listed_calls(&state.calls.0).is_empty() {
        true => fitted_call(&state.name, state.calls.0.clone()).map(drop),
        false => stray_warnings(&state.calls.0).map(drop),
    }
}

fn wait(_: &Observe, _: Run) -> Result<Plan> {
    Ok(Plan::unchanged(""))
}

fn run(machine: &Observe, state: Run) -> Result<Plan> {
    let calls = listed_calls(&state.calls.0);
    if calls.is_empty() {
        return run_older(machine, state.name, state.calls.0);
    }
    let warnings = stray_warnings(&state.calls.0)?;
    let names: Vec<_> = calls.iter().map(|(label, _)| function_of(label)).collect();
    if let Some(missing) = names.iter().find(|n| !functions::is_available(machine, n)) {
        refuse!("Unavailable function: {missing}.");
    }
    let preview = Outcome::pending(format!("Function {} to be executed.", names.join(", ")));
    Ok(Plan::change(preview, |machine| {
        let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
        for (label, call) in calls {
            let said = |value: &Value, usual: &str| match value {
                Value::Map(map) => map.get("comment").map_or(usual.into(), Value::to_string),
                other => other.to_string(),
            };
            match functions::call(machine, function_of(&label), call).map(|done| done.value) {
                Ok(value) if means_success(&value) => {
                    successes.push(format!("{label}: {}", said(&value, "Success")));
                    changes.insert(label, value);
                }
                Ok(Value::Bool(_)) => failures.push(format!("'{label}': False")),
                Ok(value) => {
                    let why = said(&value, &value.to_string());
                    failures.push(format!("'{label}' failed: {why}"));
                }
                Err(error) => failures.push(format!("'{label}' failed: {error}")),
            }
        }
        let verdict = if failures.is_empty() {
            Verdict::Succeeded
        } else {
            Verdict::Failed
        };
        let comment = [failures, successes].concat().join(", ");
        Ok(Outcome::new(verdict, comment).with_changes(changes))
    })
    .with_warnings(warnings))
}

/// The older syntax's call, with a warning for each argument that is dropped from it.
fn fitted_call(name: &str, arguments: Map) -> Result<(Call, Vec<String>)> {
    let kwargs = arguments.get("kwargs").and_then(Value::as_map).cloned();
    let mut call = older_call(arguments);
    let mut warnings = Vec::new();
    if let Some(function) = functions::find(name) {
        let mut dropped = Vec::new();
        call = function
            .signature
            .fit(call, |unknown| dropped.push(unknown.to_owned()));
        for unknown in dropped {
            // Salt hands these to the function, which may act on them.
            if kwargs
                .as_ref()
                .is_some_and(|kwargs| kwargs.is_set(&unknown))
            {
                refuse!("{name} has no argument `{unknown}`: take it out of `kwargs`");
            }
            if unknown == "user" && function.signature.declares("runas") {
                refuse!("{name} has no argument `user`: use `runas`");
            }
            let known = function.signature.parameters.iter().map(Parameter::name);
            warnings.push(strays::ignore(name, &unknown, known)?);
        }
    }
    Ok((call, warnings))
}

fn run_older(machine: &Observe, name: String, arguments: Map) -> Result<Plan> {
    if !functions::is_available(machine, &name) {
        refuse!("Module function {name} is not available");
    }
    let is_plug_in = plug_in::offers(machine, &name);
    let (call, warnings) = match is_plug_in {
        true => (older_call(arguments), Vec::new()),
        false => fitted_call(&name, arguments)?,
    };
    let preview = Outcome::pending(format!("Module function {name} is set to execute"));
    Ok(Plan::change(preview, move |machine| {
        let returned = match is_plug_in {
            true => plug_in::call(machine, &name, call, Caller::OlderModuleRun),
            false => functions::call(machine, &name, call),
        };
        let value = match returned {
            Ok(returned) => returned.value,
            Err(error) => refuse!("Module function {name} threw an exception. Exception: {error}"),
        };
        Ok(Outcome {
            verdict: if means_success(&value) {
                Verdict::Succeeded
            } else {
                Verdict::Failed
            },
            comment: format!("Module function {name} executed"),
            changes: map! {"ret" => value},
            warnings: Vec::new(),
        })
    })
    .with_warnings(warnings))
}

fn means_success(value: &Value) -> bool {
    let is_fine = |(key, value): (&Value, &Value)| match (key.as_str(), value) {
        (Some("result"), Value::Bool(false)) => false,
        (Some("retcode"), code) => !code.is_truthy(),
        (_, Value::Map(_)) => means_success(value),
        _ => true,
    };
    match value {
        Value::Bool(flag) => *flag,
        Value::Map(map) => map.iter().all(is_fine),
        _ => true,
    }
}
