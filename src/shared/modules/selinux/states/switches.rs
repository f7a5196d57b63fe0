//! `selinux.mode` and `selinux.boolean`.

use std::collections::BTreeMap;
use std::path::Path;

use super::super::{Booleans, CONFIG, Mode, on_or_off};
use super::{Change, waiting, waiting_for_program};
use crate::modules::file::effects;
use crate::modules::{Context, Plan};
use crate::protocol::Outcome;
use crate::system::lines::{Lines, assigns};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Sets the mode, now and for the next boot. Only a boot can disable SELinux or enable it.
    ///
    /// ```yaml
    /// enforcing:
    ///   selinux.mode
    /// ```
    pub struct SetMode {
        /// `enforcing`, `permissive` or `disabled`.
        name: String,
    }
}

pub fn mode(_: &Observe, state: SetMode) -> Result<Plan> {
    let Some(wanted) = Mode::named(&state.name) else {
        refuse!("{} is not an accepted mode", state.name);
    };
    let (running, mut config) = (Mode::running()?, Lines::read(CONFIG)?);
    let is_missing = config.is_empty();
    if is_missing && running == Mode::Disabled && wanted != Mode::Disabled {
        return Ok(waiting(format!(
            "{CONFIG} does not exist, so no policy is installed"
        )));
    }
    let configured = Mode::configured(&config);
    let must_write = configured != Some(wanted) && !(is_missing && running == Mode::Disabled);
    let reached = match (running, wanted) {
        (Mode::Disabled, _) => Mode::Disabled,
        (_, Mode::Disabled) => Mode::Permissive,
        _ => wanted,
    };
    let until_boot = match reached == wanted {
        true => String::new(),
        false => format!(". It stays {reached} until the host boots again"),
    };
    // Whatever counts on this state must not go on unprotected.
    let falls_short = reached == Mode::Disabled && wanted != Mode::Disabled;
    let outcome = |usual: fn(String) -> Outcome, comment: String| match falls_short {
        true => Outcome::failed(comment + &until_boot),
        false => usual(comment + &until_boot),
    };
    if !must_write && reached == running {
        let comment = match reached == wanted {
            true => format!("SELinux is already in {wanted} mode"),
            false => format!("SELinux is already set to {wanted} mode"),
        };
        return Ok(Plan::Settled(outcome(Outcome::succeeded, comment)));
    }

    let old = if reached == running {
        configured
    } else {
        Some(running)
    };
    let changes = map! {"old" => old.map(|old| old.to_string()), "new" => wanted.to_string()};
    let preview = format!("SELinux mode is set to be changed to {wanted}");
    let preview = outcome(Outcome::pending, preview).with_changes(changes.clone());
    let done = format!("SELinux has been set to {wanted} mode");
    let done = outcome(Outcome::succeeded, done).with_changes(changes);
    let switch = (reached != running).then(|| Change {
        what: "mode".into(),
        command: vec!["setenforce".into(), reached.to_string()],
        reversal: vec!["setenforce".into(), running.to_string()],
    });
    let line = format!("SELINUX={}", wanted.to_string().to_lowercase());
    config.set(assigns("SELINUX"), &line)?;
    let written = must_write.then(|| effects::replacing(Path::new(CONFIG), &line));
    let touched = Vec::from_iter(switch.iter().map(Change::effect).chain(written));
    let action = move |machine: &Act| {
        switch.map_or(Ok(()), |switch| switch.make(machine))?;
        if must_write {
            config.save(machine)?;
        }
        Ok(done)
    };
    Ok(Plan::change(preview, action).touching(touched))
}

arguments! {
    /// Turns booleans of the policy on or off.
    ///
    /// ```yaml
    /// httpd_can_network_connect:
    ///   selinux.boolean:
    ///     - value: True
    ///     - persist: True
    /// ```
    pub struct SetBoolean {
        /// The boolean, unless `booleans` is given.
        name: String,
        /// `True` or `False`; also `on` or `off`.
        value: Option<Value>,
        /// Several at once: a mapping of names to values, or a list of such mappings and of names
        /// that get `value`.
        booleans: Vec<Value>,
        /// Keeps the setting over a boot.
        persist: bool = false,
    }
}

fn wanted_booleans(state: &SetBoolean) -> Result<BTreeMap<String, bool>> {
    let (name, common) = ([Value::from(&state.name)], Value::from(state.value.clone()));
    let items = if state.booleans.is_empty() {
        &name[..]
    } else {
        &state.booleans
    };
    let pairs = items.iter().flat_map(|item| match item.as_map() {
        Some(pairs) => pairs.iter().collect(),
        None => vec![(item, &common)],
    });
    let read = |(name, value): (&Value, &Value)| match value.to_string().to_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Ok((name.to_string(), true)),
        "0" | "off" | "no" | "false" => Ok((name.to_string(), false)),
        _ => refuse!("{value} is not a valid value for the boolean {name}"),
    };
    pairs.map(read).collect()
}

pub fn boolean(context: &Context, state: SetBoolean) -> Result<Plan> {
    if context.lists_nothing(&["booleans"]) {
        return Ok(Plan::unchanged("No booleans are listed"));
    }
    let wanted = wanted_booleans(&state)?;
    if let Some(plan) = waiting_for_program("semanage") {
        return Ok(plan);
    }
    let known = Booleans::read(context)?;
    let (mut correct, mut due, mut changes) = (Vec::new(), Vec::new(), Map::new());
    for (name, &is_on) in &wanted {
        let Some(old) = known.0.get(name) else {
            return Ok(waiting(format!("Boolean {name} is not available")));
        };
        if old.is_on == is_on && (old.is_on_at_boot == is_on || !state.persist) {
            correct.push(name.as_str());
            continue;
        }
        let shown = |now, at_boot| match state.persist {
            true => Value::from(vec![on_or_off(now), on_or_off(at_boot)]),
            false => on_or_off(now).into(),
        };
        let change =
            map! {"old" => shown(old.is_on, old.is_on_at_boot), "new" => shown(is_on, is_on)};
        changes.insert(name, change);
        due.push((name.as_str(), is_on, old));
    }
    let listing = |start: &str, names: &[&str]| {
        let names = (!names.is_empty()).then(|| names.join(", "));
        names.map(|names| format!("The following booleans {start}: {names}"))
    };
    let names = Vec::from_iter(due.iter().map(|(name, ..)| *name));
    let comment = |verb: &str| {
        let lines = [
            listing("were in the correct state", &correct),
            listing(verb, &names),
        ];
        Vec::from_iter(lines.into_iter().flatten()).join("\n")
    };
    if due.is_empty() {
        return Ok(Plan::unchanged(comment("")));
    }
    let start = || {
        ["setsebool"]
            .into_iter()
            .chain(state.persist.then_some("-P"))
            .map(String::from)
    };
    let pair = |name, is_on| format!("{name}={}", on_or_off(is_on));
    let change = Change {
        what: format!("boolean {}", names.join(", ")),
        command: start()
            .chain(due.iter().map(|(name, is_on, _)| pair(name, *is_on)))
            .collect(),
        reversal: start()
            .chain(due.iter().map(|(name, _, old)| pair(name, old.is_on)))
            .collect(),
    };
    let preview = Outcome::pending(comment("would be changed")).with_changes(changes.clone());
    let done = Outcome::succeeded(comment("have been changed")).with_changes(changes);
    let effect = change.effect();
    Ok(
        Plan::change(preview, move |machine| change.make(machine).map(|()| done))
            .touching([effect]),
    )
}
