//! The `environ` states.

use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[state!("environ.setenv", setenv: Setenv)];

arguments! {
    /// Sets environment variables for the rest of this run.
    ///
    /// ```yaml
    /// proxy:
    ///   environ.setenv:
    ///     - value: {https_proxy: 'http://proxy.example.com:3128'}
    /// ```
    struct Setenv {
        /// The variable, unless `value` is a mapping.
        name: String,
        /// Its value, or a mapping of variables to values. `False` empties a variable.
        value: Value,
        /// Makes `False` remove a variable.
        false_unsets: bool = false,
        /// Treats every variable that is not named as if its value were `False`.
        clear_all: bool = false,
    }
    ignores ["update_minion", "permanent"]
}

fn setenv(machine: &Observe, state: Setenv) -> Result<Plan> {
    let mut wanted = match state.value {
        Value::Map(variables) => variables,
        value @ (Value::Str(_) | Value::Bool(_)) => map! {state.name => value},
        _ => refuse!("Environ value must be string, dict or False"),
    };
    let current = machine.variables();
    if state.clear_all {
        for name in current.keys() {
            wanted.entry(name).or_insert(false.into());
        }
    }

    let mut changes = Map::new();
    for (name, value) in wanted {
        let text = name.to_string();
        if text.is_empty() || text.contains(['=', '\0']) {
            refuse!("{} cannot be the name of a variable", name.repr());
        }
        let old = current.get(&text);
        let new = match value {
            Value::Bool(false) if state.false_unsets => None,
            Value::Bool(false) => Some(String::new()),
            value => Some(value.to_string()),
        };
        if old != new.as_ref() {
            changes.insert(name, new);
        }
    }
    if changes.is_empty() {
        let comment = "Environ values are already set with the correct values";
        return Ok(Plan::unchanged(comment));
    }

    let preview =
        Outcome::succeeded("Environ values will be changed").with_changes(changes.clone());
    Ok(Plan::change(preview, |machine| {
        let mut environment = machine.environment.borrow_mut();
        for (name, value) in &changes {
            environment.insert(name.to_string(), value.as_str().map(String::from));
        }
        Ok(Outcome::succeeded("Environ values were set").with_changes(changes))
    }))
}
