//! Laying one mapping over another, by each of Salt's strategies.

use indexmap::IndexSet;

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
                let known = IndexSet::<_>::from_iter(held.iter());
                added.retain(|item| !known.contains(item));
                held.extend(added);
            }
            (held, value) => *held = value,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Strategy as _, any, prop_assert, prop_assert_eq, proptest};
    use proptest::strategy::BoxedStrategy;

    use super::*;
    use crate::value::arbitrary::{mapping, seeded};
    use crate::value::traverse::traverse;

    /// Few keys, so that two mappings overlap.
    fn data() -> BoxedStrategy<Map> {
        let scalars = any::<Option<bool>>().prop_map(Value::from);
        mapping("[abc]".prop_map(Value::Str).boxed(), scalars.boxed())
    }

    /// Each value that is not a mapping, with its `a:b` path.
    fn leaves(map: &Map) -> Vec<(String, &Value)> {
        let mut found = Vec::new();
        for (key, value) in map {
            match value {
                Value::Map(inner) => {
                    let below = leaves(inner).into_iter();
                    found.extend(below.map(|(path, leaf)| (format!("{key}:{path}"), leaf)));
                }
                leaf => found.push((key.to_string(), leaf)),
            }
        }
        found
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_second_wins_and_the_rest_of_the_first_stays(base in data(), over in data()) {
            let merged = merge(base.clone(), over.clone(), Strategy::Recurse, false);
            prop_assert!(merged.keys().take(base.len()).eq(base.keys()));
            let whole = Value::Map(merged.clone());
            for (path, leaf) in leaves(&over) {
                prop_assert_eq!(traverse(&whole, &path, ":"), Some(leaf));
            }
            for (key, value) in base.iter().filter(|(key, _)| !over.contains_key(*key)) {
                prop_assert_eq!(merged.get(key), Some(value));
            }
        }

        #[test]
        fn merging_again_changes_nothing(base in data(), over in data(), lists: bool) {
            for strategy in [Strategy::Recurse, Strategy::Overwrite, Strategy::None] {
                let once = merge(base.clone(), over.clone(), strategy, lists);
                prop_assert_eq!(merge(once.clone(), over.clone(), strategy, lists), once);
            }
        }

        #[test]
        fn joined_lists_lose_no_member(base in data(), over in data()) {
            let merged = merge(base.clone(), over.clone(), Strategy::Recurse, true);
            for (key, value) in &merged {
                if let (Some(Value::List(first)), Some(Value::List(second))) = (base.get(key), over.get(key)) {
                    prop_assert!(value.as_items().starts_with(first));
                    prop_assert!(second.iter().all(|item| value.as_items().contains(item)));
                }
            }
        }
    }
}
