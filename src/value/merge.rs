//! Laying one mapping over another, by each of Salt's strategies.

use super::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    /// Mappings merge at every depth.
    #[default]
    Recurse,
    /// Top-level values replace each other.
    Overwrite,
    /// As `Recurse`, but lists never join.
    None,
    /// What `Overwrite` does, for data that has no `!aggregate` tags.
    Aggregate,
    /// A top-level key in both gets a list of its two values. Keys only in the second are dropped.
    List,
}

impl Strategy {
    pub const NAMES: [&str; 6] = ["smart", "recurse", "overwrite", "none", "aggregate", "list"];

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "smart" | "recurse" => Self::Recurse,
            "overwrite" => Self::Overwrite,
            "none" => Self::None,
            "aggregate" => Self::Aggregate,
            "list" => Self::List,
            _ => return None,
        })
    }
}

pub fn merge(mut base: Map, over: Map, strategy: Strategy, merge_lists: bool) -> Map {
    match strategy {
        Strategy::Recurse => update(&mut base, over, merge_lists),
        Strategy::None => update(&mut base, over, false),
        Strategy::Overwrite | Strategy::Aggregate => base.extend(over),
        Strategy::List => {
            for (key, value) in over {
                if let Some(held) = base.get_mut(&key) {
                    *held = Value::List(vec![std::mem::take(held), value]);
                }
            }
        }
    }
    base
}

/// Merges at every depth. With `merge_lists`, a list gains the members that it did not have.
pub fn update(base: &mut Map, over: Map, merge_lists: bool) {
    for (key, value) in over {
        match (base.entry(key).or_default(), value) {
            (Value::Map(held), Value::Map(over)) => update(held, over, merge_lists),
            (Value::List(held), Value::List(mut added)) if merge_lists => {
                added.retain(|item| !held.contains(item));
                held.extend(added);
            }
            (held, value) => *held = value,
        }
    }
}
