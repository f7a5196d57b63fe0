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

/// Accepts what a `grains.*` state or function with these arguments was asked to set. The host's
/// own account of what it did is not used.
pub fn note_assigned(host: &Host, function: &str, arguments: &Map) {
    let Some(action) = function
        .strip_prefix("grains.")
        .filter(|_| !host.target.is_local())
    else {
        return;
    };
    let either = |first, second| arguments.get(first).or(arguments.get(second)).cloned();
    let key = either("key", "name").unwrap_or_default().to_string();
    let value = either("val", "value").unwrap_or_default();
    let path = match action {
        "setval" => vec![&*key],
        _ => key
            .split(arguments.get_str("delimiter").unwrap_or(":"))
            .collect(),
    };
    let noted = Record::load(&host.run.trees.config, &host.target).and_then(|mut record| {
        let accepted = &mut record.accepted;
        match action {
            "setvals" => accepted.extend(
                arguments
                    .get("grains")
                    .and_then(Value::as_map)
                    .into_iter()
                    .flatten(),
            ),
            "setval" | "set" | "present" => edit(accepted, &path, |_| value),
            "delval" | "delkey" | "absent" => edit(accepted, &path, |_| Value::Null),
            "append" | "list_present" => edit(accepted, &path, |old| {
                let added = value
                    .as_items()
                    .iter()
                    .filter(|item| !old.as_items().contains(item));
                old.as_items().iter().chain(added).collect()
            }),
            "remove" | "list_absent" => edit(accepted, &path, |old| {
                old.as_items()
                    .iter()
                    .filter(|item| !value.as_items().contains(item))
                    .collect()
            }),
            _ => return Ok(()),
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
