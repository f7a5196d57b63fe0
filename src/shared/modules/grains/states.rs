//! The host's own grains, which are kept in `/etc/salt/grains`.

use super::{Edit, Place};
use crate::modules::{Plan, State, Traits};
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

const TRAITS: Traits = Traits {
    changes_grains: true,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("grains.exists", exists: Exists),
    state!("grains.present", present: Present),
    state!("grains.absent", absent: Absent),
    state!("grains.list_present", list_present: Members),
    state!("grains.list_absent", list_absent: Members),
    state!("grains.append", append: Append),
]);

/// A plan whose preview and real run report the same changes.
fn saving(edit: Edit, preview: String, news: String, changes: Map) -> Plan {
    Plan::change(
        Outcome::pending(preview).with_changes(changes.clone()),
        |machine| {
            edit.save(machine)?;
            Ok(Outcome::succeeded(news).with_changes(changes))
        },
    )
}

arguments! {
    /// Fails unless a grain is set.
    ///
    /// ```yaml
    /// site:hall:
    ///   grains.exists
    /// ```
    struct Exists {
        /// The grain.
        name: String,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

fn exists(_: &Observe, state: Exists) -> Result<Plan> {
    match Place::find(&state.name, &state.delimiter)?.value() {
        Some(_) => Ok(Plan::unchanged("Grain exists")),
        None => refuse!("Grain does not exist"),
    }
}

arguments! {
    /// Sets a grain.
    ///
    /// ```yaml
    /// tier:
    ///   grains.present:
    ///     - value: gold
    /// ```
    struct Present {
        /// The grain.
        name: String,
        /// Its value.
        value: Value,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
        /// Lets a list or mapping replace a value, or be replaced.
        force: bool = false,
    }
}

fn present(_: &Observe, state: Present) -> Result<Plan> {
    let place = Place::find(&state.name, &state.delimiter)?;
    let (name, value) = (state.name.replace(&state.delimiter, ":"), state.value);
    let (verb, changes) = match place.value() {
        Some(old) if *old == value => return Ok(Plan::unchanged("Grain is already set")),
        Some(_) => ("changed", map! {"changed" => map! {&name => &value}}),
        None => ("added", map! {"new" => &name}),
    };
    let edit = place.set(Some(value.clone()), state.force)?;
    let preview = Outcome::pending(format!("Grain {name} is set to be {verb}"));
    Ok(Plan::change(
        preview.with_changes(changes),
        move |machine| {
            Ok(Outcome::succeeded(format!("Set grain {name} to {value}"))
                .with_changes(edit.save(machine)?))
        },
    ))
}

arguments! {
    /// Sets a grain to `None`, or removes it.
    ///
    /// ```yaml
    /// tier:
    ///   grains.absent:
    ///     - destructive: True
    /// ```
    struct Absent {
        /// The grain.
        name: String,
        /// Removes the key too.
        destructive: bool = false,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
        /// Goes ahead where the grain is a list or mapping.
        force: bool = false,
    }
}

fn absent(_: &Observe, state: Absent) -> Result<Plan> {
    let place = Place::find(&state.name, &state.delimiter)?;
    let name = state.name.replace(&state.delimiter, ":");
    Ok(match place.value() {
        None => Plan::unchanged(format!("Grain {name} does not exist")),
        Some(_) if state.destructive => saving(
            place.set(None, state.force)?,
            format!("Grain {name} is set to be deleted"),
            format!("Grain {name} was deleted"),
            map! {"deleted" => name},
        ),
        Some(Value::Null) => Plan::unchanged("Grain is already set"),
        Some(_) => saving(
            place.set(Some(Value::Null), state.force)?,
            format!("Value for grain {name} is set to be deleted (None)"),
            format!("Value for grain {name} was set to None"),
            map! {"grain" => name, "value" => ()},
        ),
    })
}

arguments! {
    /// `grains.list_present` adds values to a grain that is a list, and `grains.list_absent` takes
    /// them out.
    ///
    /// ```yaml
    /// roles:
    ///   grains.list_present:
    ///     - value: [web, cache]
    /// ```
    struct Members {
        /// The grain.
        name: String,
        /// A value, or a list of them.
        value: Value,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

impl Members {
    /// The grain's place, its name as Salt prints it, and its members.
    fn find(&self) -> Result<(Place, String, Vec<Value>)> {
        let place = Place::find(&self.name, &self.delimiter)?;
        let name = self.name.replace(&self.delimiter, ":");
        let members = match place.value().filter(|value| value.is_truthy()) {
            Some(Value::List(members)) => members.clone(),
            Some(_) => refuse!("Grain {name} is not a valid list"),
            None => Vec::new(),
        };
        Ok((place, name, members))
    }
}

fn list_present(_: &Observe, state: Members) -> Result<Plan> {
    let (place, name, members) = state.find()?;
    let wanted = state.value.as_items().iter().cloned();
    let (known, new): (Vec<_>, Vec<_>) = wanted.partition(|value| members.contains(value));
    if new.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Value {} is already in grain {name} (or pending)",
            state.value
        )));
    }
    let shown = if state.value.as_list().is_some() {
        new.clone().into()
    } else {
        state.value
    };
    let preview = Outcome::pending(match members.is_empty() {
        true => format!("Grain {name} is set to be added"),
        false => format!("Value {shown} is set to be appended to grain {name}"),
    });
    let preview = preview.with_changes(map! {"new" => place.value().cloned().unwrap_or("".into())});
    let mut comment = format!("Append value {shown} to grain {name}");
    if !known.is_empty() {
        let known = Value::from(known);
        comment = format!(
            "Removed value {known} from update due to value found in \"{name}\" (or pending).\n{comment}"
        );
    }
    let edit = place.replace(Some([members, new].concat().into()), false)?;
    Ok(Plan::change(preview, |machine| {
        Ok(Outcome::succeeded(comment).with_changes(map! {"new" => edit.save(machine)?}))
    }))
}

fn list_absent(_: &Observe, state: Members) -> Result<Plan> {
    let (place, name, members) = state.find()?;
    if members.is_empty() {
        return Ok(Plan::unchanged(format!("Grain {name} does not exist")));
    }
    let unwanted = state.value.as_items();
    let report = |news: &str| {
        let line = |value| match members.contains(value) {
            true => format!("Value {value} {news}"),
            false => format!("Value {value} is absent from grain {name}"),
        };
        unwanted.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    let preview = report(&format!("in grain {name} is set to be deleted"));
    let news = report(&format!("was deleted from grain {name}"));
    let deleted: Value = unwanted
        .iter()
        .filter(|value| members.contains(value))
        .collect();
    if !deleted.is_truthy() {
        return Ok(Plan::unchanged(news));
    }
    let kept = members
        .iter()
        .filter(|value| !unwanted.contains(value))
        .collect();
    Ok(saving(
        place.replace(Some(kept), false)?,
        preview,
        news,
        map! {"deleted" => deleted},
    ))
}

arguments! {
    /// Adds a value to a grain that exists.
    ///
    /// ```yaml
    /// roles:
    ///   grains.append:
    ///     - value: web
    /// ```
    struct Append {
        /// The grain.
        name: String,
        /// The value.
        value: Value,
        /// Makes a list of a grain that is none.
        convert: bool = false,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

fn append(_: &Observe, state: Append) -> Result<Plan> {
    let place = Place::find(&state.name, &state.delimiter)?;
    let (name, value) = (state.name.replace(&state.delimiter, ":"), state.value);
    let mut new = value.as_items().to_vec();
    let (old, preview) = match place.value() {
        None => refuse!("Grain {name} does not exist"),
        Some(Value::List(old)) => (
            old.as_slice(),
            format!("Value {value} in grain {name} is set to be added"),
        ),
        Some(old) if state.convert => (
            old.as_items(),
            format!("Grain {name} is set to be converted to list and value {value} will be added"),
        ),
        Some(_) => refuse!("Grain {name} is not a valid list"),
    };
    new.retain(|value| !old.contains(value));
    if new.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Value {value} is already in the list for grain {name}"
        )));
    }
    let edit = place.replace(Some([old, &new].concat().into()), false)?;
    let news = format!("Value {value} was added to grain {name}");
    Ok(saving(edit, preview, news, map! {"added" => value}))
}
