//! Changing one of the host's own grains, which may be nested in another.

pub mod functions;
pub mod states;

use crate::system::grains::custom;
use crate::system::{Act, Result};
use crate::value::{MAX_DEPTH, Map, Value};
use crate::{map, refuse};

/// A grain's place, with the present value of the top-level grain that holds it.
pub struct Place {
    keys: Vec<String>,
    delimiter: String,
    /// Holds that one grain, or nothing.
    grains: Value,
}

/// The next value of a top-level grain. `None` removes it.
pub struct Edit {
    name: String,
    value: Option<Value>,
}

impl Place {
    pub fn find(path: &str, delimiter: &str) -> Result<Self> {
        if path.is_empty() || delimiter.is_empty() {
            refuse!("neither a grain's name nor the delimiter can be empty");
        }
        let keys: Vec<String> = path.split(delimiter).map(Into::into).collect();
        if keys.len() > MAX_DEPTH {
            refuse!("a grain cannot be nested more than {MAX_DEPTH} deep");
        }
        let name = keys.first().cloned().unwrap_or_default();
        let value = custom::read()?
            .remove(&name)
            .or_else(|| crate::system::grains::collect().grains.remove(&name));
        Ok(Self {
            keys,
            delimiter: delimiter.into(),
            grains: value
                .map(|value| (name, value))
                .into_iter()
                .collect::<Map>()
                .into(),
        })
    }

    pub fn value(&self) -> Option<&Value> {
        self.keys
            .iter()
            .try_fold(&self.grains, |holder, key| match holder {
                Value::List(items) => items.iter().find_map(|item| item.get(key)),
                holder => holder.get(key),
            })
    }

    fn path(&self, depth: usize) -> String {
        self.keys[..depth].join(&self.delimiter)
    }

    /// Like [`Place::replace`], but without `force` a list or mapping neither goes nor takes over.
    pub fn set(&self, new: Option<Value>, force: bool) -> Result<Edit> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        let path = self.path(self.keys.len());
        match self.value().filter(|old| !force && !old.is_null()) {
            Some(old) if is_nested(old) => {
                refuse!(
                    "The key '{path}' exists but is a dict or a list. Use 'force=True' to overwrite."
                )
            }
            Some(_) if new.as_ref().is_some_and(is_nested) => refuse!(
                "The key '{path}' exists and the given value is a dict or a list. Use 'force=True' to overwrite."
            ),
            _ => self.replace(new, force),
        }
    }

    /// `None` removes the key. With `force`, a plain value on the way gives way to a mapping.
    pub fn replace(&self, new: Option<Value>, force: bool) -> Result<Edit> {
        let mut grains = self.grains.clone();
        self.put(&mut grains, 0, new, force)?;
        let name = self.path(1);
        let value = grains.get(&name).cloned();
        Ok(Edit { name, value })
    }

    fn put(&self, holder: &mut Value, depth: usize, new: Option<Value>, force: bool) -> Result<()> {
        let key = self.keys[depth].as_str();
        match holder {
            Value::Map(map) if depth + 1 < self.keys.len() => {
                let below = map.entry(key).or_insert_with(|| Map::new().into());
                return self.put(below, depth + 1, new, force);
            }
            Value::Map(map) => drop(match new {
                Some(value) => map.insert(key, value),
                None => map.remove(key),
            }),
            Value::List(items) => {
                let known = items
                    .iter()
                    .position(|item| *item == *key || item.get(key).is_some());
                let index = known.unwrap_or_else(|| {
                    items.push(key.into());
                    items.len() - 1
                });
                return self.put(&mut items[index], depth, new, force);
            }
            plain if force || *plain == *key => {
                *plain = Map::new().into();
                return self.put(plain, depth, new, force);
            }
            plain => refuse!(
                "The key '{}' value is '{plain}', which is different from the provided key '{key}'. \
                 Use 'force=True' to overwrite.",
                self.path(depth)
            ),
        }
        Ok(())
    }
}

impl Edit {
    /// Saves the grain, and gives its name with its new value.
    pub fn save(self, machine: &Act) -> Result<Map> {
        let saved = map! {&self.name => self.value.clone()};
        custom::update(machine, |grains| {
            drop(match self.value {
                Some(value) => grains.insert(self.name, value),
                None => grains.remove(&self.name),
            })
        })?;
        Ok(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(old: Value, path: &str, force: bool) -> Result<String> {
        let place = Place {
            keys: path.split(':').map(Into::into).collect(),
            delimiter: ":".into(),
            grains: map! {"site" => old}.into(),
        };
        Ok(Value::from(place.set(Some(1.into()), force)?.value).to_string())
    }

    #[test]
    fn reaches_into_mappings_and_lists() {
        let halls = map! {"a" => 0}.into();
        assert_eq!(
            set(halls, "site:b:c", false).unwrap(),
            "{'a': 0, 'b': {'c': 1}}"
        );
        assert_eq!(
            set(vec!["a", "b"].into(), "site:b", false).unwrap(),
            "['a', {'b': 1}]"
        );
    }

    #[test]
    fn overwrites_structure_only_by_force() {
        assert!(set(vec!["a"].into(), "site", false).is_err());
        assert!(set("north".into(), "site:hall", false).is_err());
        assert_eq!(
            set("north".into(), "site:hall", true).unwrap(),
            "{'hall': 1}"
        );
    }
}
