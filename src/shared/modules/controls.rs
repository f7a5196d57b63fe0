//! The arguments that every state takes, which the engine acts on.

use std::time::Duration;

use super::{Calls, slots, states};
use crate::declare::{Arguments, Call, FromValue};
use crate::protocol::{BundledState, MASK, Outcome};
use crate::system::Error;
use crate::system::files::Mode;
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Every state takes these, besides `name`, `order` and the requisites.
    ///
    /// ```yaml
    /// fetch-keys:
    ///   cmd.run:
    ///     - name: /usr/local/bin/fetch-keys
    ///     - creates: /etc/app/keys
    ///     - onlyif:
    ///       - fun: file.directory_exists
    ///         args: [/etc/app]
    ///     - retry: {attempts: 5, interval: 10}
    /// ```
    pub struct Controls {
        /// Makes a state for each of these names. With none, the state does nothing.
        pub names: Option<Value>,
        /// Commands, `fun:` calls or booleans. The state runs only if all of them succeed.
        pub onlyif: Vec<Value>,
        /// Commands, `fun:` calls or booleans. The state does not run if all of them succeed.
        pub unless: Vec<Value>,
        /// A path or several. The state does not run if all of them exist.
        pub creates: Option<Value>,
        /// Commands that decide the result once the state has run.
        pub check_cmd: Vec<String>,
        /// `True`, or a mapping of `attempts`, `interval`, `splay` and `until`.
        pub retry: Option<Retry>,
        /// The user for the commands that the state and its conditions run.
        pub runas: Option<String>,
        /// The umask while the state runs.
        pub umask: Option<Mode>,
        /// How the commands of `onlyif` and `unless` run: the state's own `cwd`, `env`, `shell`,
        /// `prepend_path`, `timeout` and `success_retcodes`, which salina gathers here.
        pub command_options: Map,
        /// Those of the options above, or `runas` and `umask`, that the conditions do not share.
        pub cmd_opts_exclude: Vec<String>,
        /// Ends the whole run if this state fails.
        _failhard: bool = false,
        /// Lets the run go on while this state works. Only states that need it wait for it.
        _parallel: bool = false,
        /// Masks the comment and the changes.
        _no_log: bool = false,
        /// Reads the grains again, for the templates of later states.
        _reload_grains: bool = false,
        /// Once the state has changed something, loads Python plug-ins and their libraries again.
        _reload_modules | "force_reload_modules": bool = false,
        /// Compiles the pillar again, for the templates of later states.
        _reload_pillar: bool = false,
    }
    ignores ["aggregate", "fire_event", "runas_password"]
}

impl Controls {
    /// Refuses a guard that has come out empty, which would let its state run unguarded.
    pub fn read(given: &Map) -> Result<Self, Error> {
        for name in ["onlyif", "unless", "creates"] {
            let Some(guard) = given.get(name) else {
                continue;
            };
            let is_usable = |entry: &Value| match entry {
                // Jinja prints a missing value as `None`.
                Value::Str(text) => !matches!(text.trim(), "" | "None"),
                Value::Bool(_) | Value::Map(_) => name != "creates",
                _ => false,
            };
            let has_no_path = name == "creates" && guard.as_items().is_empty();
            if guard.is_null() || has_no_path || !guard.as_items().iter().all(is_usable) {
                let wanted = match name {
                    "creates" => "a path",
                    _ => "a command, a `fun:` or a boolean",
                };
                refuse!(
                    "`{name}: {}` guards nothing: give it {wanted}, or leave it out",
                    guard.repr()
                );
            }
        }
        Ok(Self::parse(Call::named(given.clone()))?)
    }
}

arguments! {
    /// When to try a state again.
    pub struct Retry {
        /// The most tries.
        pub attempts: u32 = 2,
        /// Seconds between two tries.
        pub interval: Duration = Duration::from_secs(30),
        /// The most seconds that are added to the interval at random.
        pub splay: Duration = Duration::ZERO,
        /// The result to wait for.
        pub until: bool = true,
    }
}

impl FromValue for Retry {
    fn from_value(value: Value) -> Result<Self, String> {
        let settings = match value {
            Value::Map(mut settings) => {
                // A near miss stays, for the parser to refuse.
                settings.retain(|name, _| {
                    let name = name.to_string();
                    Self::SIGNATURE.accepts(&name) || Self::SIGNATURE.suggest(&name).is_some()
                });
                settings
            }
            // Salt reads only a mapping, and takes anything else as a wish for its defaults.
            wish if wish.is_truthy() => Map::new(),
            _ => crate::map! {"attempts" => 0},
        };
        Self::parse(Call::named(settings)).map_err(|error| format!("is not valid: {error}"))
    }
}

/// The call that a guard with `fun:` stands for.
pub fn call_in(entry: &Map) -> Option<(String, Call)> {
    let mut named = entry.clone();
    let function = named.remove("fun")?.to_string();
    let positional = named.remove("args").unwrap_or_default().as_items().to_vec();
    named.remove("get_return");
    Some((function, Call { positional, named }))
}

/// The calls of a state's guards, slots and function, as far as they are known before it runs.
pub fn calls_of(state: &BundledState) -> Calls {
    let guards = ["onlyif", "unless"].map(|name| state.controls.get(name));
    let guards = guards.into_iter().flatten().flat_map(Value::as_items);
    let mut calls = Vec::from_iter(guards.filter_map(Value::as_map).filter_map(call_in));
    calls.extend(state.slots.iter().filter_map(|slot| slots::call_in(slot)));
    let own = states::traits_of(state).calls;
    calls.extend(own.into_iter().flat_map(|calls| calls(&state.arguments)));
    calls
}

/// For `no_log`: keeps the shape of an outcome and none of its text.
pub fn mask(outcome: &mut Outcome) {
    fn hide(value: &mut Value) {
        match value {
            Value::List(items) => items.iter_mut().for_each(hide),
            Value::Map(map) => map.values_mut().for_each(hide),
            Value::Str(_) | Value::Bytes(_) if value.is_truthy() => *value = MASK.into(),
            _ => {}
        }
    }
    outcome.comment = MASK.into();
    outcome.changes.values_mut().for_each(hide);
}
