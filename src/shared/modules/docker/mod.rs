//! Containers, images, networks and volumes, over Docker's API, which podman serves too.

mod compare;
mod container;
mod daemon;
mod endpoints;
mod image;
mod login;
mod ports;
mod settings;
mod socket;
mod spelling;
pub mod states;

use crate::map;
use crate::protocol::{Effect, Fingerprint, Resource};
use crate::value::{Map, Value};

/// Reads the daemon's answers, in which a part that is missing means the same as an empty one.
trait Document {
    /// The part at a path such as `Config.Env`, or null.
    fn at(&self, path: &str) -> &Value;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn entries(&self, path: &str) -> impl Iterator<Item = (&Value, &Value)> {
        self.at(path).as_map().into_iter().flatten()
    }
}

impl Document for Value {
    fn at(&self, path: &str) -> &Value {
        let found = path.split('.').try_fold(self, |part, key| part.get(key));
        found.unwrap_or(&Value::Null)
    }
}

/// Sets the part at a path such as `Config.Env`, and makes the mappings above it.
fn put(map: &mut Map, path: &str, value: impl Into<Value>) {
    let Some((first, rest)) = path.split_once('.') else {
        map.insert(path, value);
        return;
    };
    let slot = map.entry(first).or_default();
    let mut inner = std::mem::take(slot).into_mapping().unwrap_or_default();
    put(&mut inner, rest, value);
    *slot = inner.into();
}

fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    map! {"old" => old, "new" => new}
}

fn effect(kind: &str, name: &str, before: Fingerprint, after: Fingerprint) -> Effect {
    Effect::new(Resource::Docker(format!("{kind} {name}")), before, after)
}
