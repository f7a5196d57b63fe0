//! Grains that the controller itself had a host set, which are therefore no claims.

use super::Record;
use crate::modules::controls::calls_of;
use crate::modules::functions;
use crate::protocol::BundledState;
use crate::value::{Map, Value};
use crate::visit::Host;

/// The same for a state that has run, and for the functions of a `module.run`.
pub fn note_assigned_by(host: &Host, state: &BundledState) {
    note_assigned(host, &state.full_function(), &state.arguments);
    for (name, call) in calls_of(state) {
        if let Some(function) = functions::find(&name) {
            note_assigned(host, &name, &function.signature.name_all(&call));
        }
    }
}

#[derive(Clone, Copy)]
enum Assignment {
    Set,
    /// The key is not a path.
    SetTopLevel,
    SetSeveral,
    Clear,
    Append,
    Remove,
}

/// What each state or function that changes the grains does to them.
const ASSIGNMENTS: [(&str, Assignment); 11] = [
    ("grains.set", Assignment::Set),
    ("grains.present", Assignment::Set),
    ("grains.setval", Assignment::SetTopLevel),
    ("grains.setvals", Assignment::SetSeveral),
    ("grains.delval", Assignment::Clear),
    ("grains.delkey", Assignment::Clear),
    ("grains.absent", Assignment::Clear),
    ("grains.append", Assignment::Append),
    ("grains.list_present", Assignment::Append),
    ("grains.remove", Assignment::Remove),
    ("grains.list_absent", Assignment::Remove),
];

/// Accepts what a state or function with these arguments was asked to set. The host's own account
/// of what it did is not used.
pub fn note_assigned(host: &Host, function: &str, arguments: &Map) {
    let known = ASSIGNMENTS.iter().find(|(name, _)| *name == function);
    let Some(&(_, assignment)) = known.filter(|_| !host.target.is_local()) else {
        return;
    };
    let either = |first, second| arguments.get(first).or(arguments.get(second)).cloned();
    let key = either("key", "name").unwrap_or_default().to_string();
    let value = either("val", "value").unwrap_or_default();
    let delimiter = arguments.get_str("delimiter").unwrap_or(":");
    let path = Vec::from_iter(key.split(delimiter));
    let lacks = |list: &Value, item: &Value| !list.as_items().contains(item);
    let noted = Record::load(&host.run.trees.config, &host.target).and_then(|mut record| {
        let accepted = &mut record.accepted;
        match assignment {
            Assignment::Set => edit(accepted, &path, |_| value),
            Assignment::SetTopLevel => edit(accepted, &[&key], |_| value),
            Assignment::SetSeveral => {
                let grains = arguments.get("grains").and_then(Value::as_map);
                accepted.extend(grains.into_iter().flatten());
            }
            Assignment::Clear => edit(accepted, &path, |_| Value::Null),
            Assignment::Append => edit(accepted, &path, |old| {
                let added = value.as_items().iter().filter(|item| lacks(old, item));
                old.as_items().iter().chain(added).collect()
            }),
            Assignment::Remove => edit(accepted, &path, |old| {
                let kept = old.as_items().iter().filter(|item| lacks(&value, item));
                kept.collect()
            }),
        }
        record.save()
    });
    // Without the record, the grain only needs consent like any other.
    if let Err(fault) = noted {
        log::warn!("{}: {fault}", host.target.id);
    }
}

fn edit(grains: &mut Map, path: &[&str], change: impl FnOnce(&Value) -> Value) {
    let mut place = grains;
    let Some((last, above)) = path.split_last() else {
        return;
    };
    for key in above.iter().take(crate::value::MAX_DEPTH / 2) {
        if place.get(*key).and_then(Value::as_map).is_none() {
            place.insert(*key, Map::new());
        }
        let Some(Value::Map(inner)) = place.get_mut(*key) else {
            return;
        };
        place = inner;
    }
    let new = change(place.get(*last).unwrap_or(&Value::Null));
    place.insert(*last, new);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::modules::states;

    #[test]
    fn all_that_changes_grains_has_an_assignment() {
        let states = states::all().filter(|state| state.traits.changes_grains);
        let functions = functions::all().map(|function| function.name);
        let functions = functions.filter(|name| functions::changes_grains(name));
        let mut declared = BTreeSet::from_iter(states.map(|state| state.name).chain(functions));
        // It has its module's traits, and only reads.
        declared.remove("grains.exists");
        // The new boot has other grains, but the tree assigns none.
        declared.remove("system.rebooted");
        assert_eq!(declared, ASSIGNMENTS.map(|(name, _)| name).into());
    }
}
