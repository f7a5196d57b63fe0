//! A mapping that keeps its insertion order.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use indexmap::{Equivalent, IndexMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;
use super::wire::Bounded;

/// Builds a [`Map`]: `map! { "old" => "", "new" => version }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::value::Map::from_iter::<[($crate::value::Value, $crate::value::Value); _]>(
            [$(($key.into(), $value.into())),*],
        )
    };
}

/// Among so many keys, comparing each is quicker than hashing.
const FEW: usize = 12;

/// Keys are any [`Value`], as in Python; look-ups take a `&str` or a `&Value`.
#[derive(Clone, Debug, Default)]
pub struct Map(Box<Inner>);

#[derive(Clone, Debug, Default)]
struct Inner {
    entries: IndexMap<Value, Value>,
    ordered: bool,
}

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key == self
    }
}

impl Equivalent<Value> for String {
    fn equivalent(&self, key: &Value) -> bool {
        key == self.as_str()
    }
}

impl Deref for Map {
    type Target = IndexMap<Value, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0.entries
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0.entries
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether Salt would hold this as an `OrderedDict`, which its YAML output leaves unsorted.
    pub fn is_ordered(&self) -> bool {
        self.0.ordered
    }

    pub fn set_ordered(&mut self, ordered: bool) {
        self.0.ordered = ordered;
    }

    pub fn with_capacity(capacity: usize) -> Self {
        let (entries, ordered) = (IndexMap::with_capacity(capacity), false);
        Self(Box::new(Inner { entries, ordered }))
    }

    pub fn get(&self, key: &(impl Hash + Equivalent<Value> + ?Sized)) -> Option<&Value> {
        if self.len() > FEW {
            return self.0.entries.get(key);
        }
        let found = self.iter().find(|(own, _)| key.equivalent(own));
        found.map(|(_, value)| value)
    }

    pub fn contains_key(&self, key: &(impl Hash + Equivalent<Value> + ?Sized)) -> bool {
        self.get(key).is_some()
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Whether `key` is present with a value that Python counts as true.
    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_truthy)
    }

    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.0.entries.insert(key.into(), value.into())
    }

    pub fn entry(&mut self, key: impl Into<Value>) -> indexmap::map::Entry<'_, Value, Value> {
        self.0.entries.entry(key.into())
    }

    /// Keeps the order of the other entries.
    pub fn remove(&mut self, key: &(impl Hash + Equivalent<Value> + ?Sized)) -> Option<Value> {
        self.0.entries.shift_remove(key)
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.0.entries == other.0.entries
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Self::with_capacity(entries.size_hint().0);
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.0.ordered, self.iter().collect::<Vec<_>>()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (ordered, Bounded::<(Value, Value)>(entries)) = Deserialize::deserialize(deserializer)?;
        let entries = entries.into_iter().collect();
        Ok(Self(Box::new(Inner { entries, ordered })))
    }
}
