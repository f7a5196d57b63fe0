//! The data that states, pillar, grains and results are made of, and its text forms.

#[cfg(test)]
pub mod arbitrary;
mod convert;
pub mod hashed_host;
pub mod ini;
pub mod json;
mod map;
pub mod merge;
pub mod pattern;
pub mod python;
pub mod spout;
pub mod suggest;
pub mod text;
pub mod traverse;
mod wire;
pub mod yaml;

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

pub use map::Map;
pub use wire::within_budget;

/// How deep lists and maps may nest, in any text format and on the wire.
pub const MAX_DEPTH: usize = 200;

/// Any data that a state, a pillar, a grain or a result holds.
///
/// The YAML and JSON readers, the renderer and a host's answers fill it. It is a plain tree: it
/// holds no template object and no shared or cyclic part, and does not record who wrote it.
///
/// Equality is Python's, so `1`, `1.0` and `True` are one map key, and `Display` is Python's
/// `str()`. The serde form is for the wire only: text formats go through [`json`] and [`yaml`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    List(#[serde(deserialize_with = "wire::list")] Vec<Value>),
    Map(Map),
}

impl Value {
    /// Visits every text within it, keys too.
    pub fn each_text<'a>(&'a self, each: &mut impl FnMut(&'a str)) {
        match self {
            Self::Str(text) => each(text),
            Self::List(items) => items.iter().for_each(|item| item.each_text(each)),
            Self::Map(map) => map.iter().for_each(|(key, value)| {
                key.each_text(each);
                value.each_text(each);
            }),
            _ => {}
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// A mapping, which is empty for null. The error is the [kind](Self::kind) of any other value.
    pub fn into_mapping(self) -> Result<Map, &'static str> {
        match self {
            Self::Null => Ok(Map::new()),
            Self::Map(map) => Ok(map),
            other => Err(other.kind()),
        }
    }

    /// The entry under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The members of a list, nothing for null, and any other value alone.
    pub fn as_items(&self) -> &[Value] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    /// What kind of value this is, worded for an error message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Str(_) => "text",
            Self::Bytes(_) => "binary data",
            Self::List(_) => "a list",
            Self::Map(_) => "a mapping",
        }
    }

    /// The integer that this value equals in Python, if any.
    pub fn whole_number(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 1e38 => {
                Some(*number as i128)
            }
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (a, b) => a.whole_number().is_some() && a.whole_number() == b.whole_number(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Hashed as a bare `str`, so that a map can be searched without allocating a key.
            Self::Str(text) => text.as_str().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::List(items) => items.hash(state),
            // Equal maps may differ in their order, so one entry is picked by its key.
            Self::Map(map) => {
                let named = map.iter().filter(|(key, _)| key.as_str().is_some());
                (map.len(), named.min_by_key(|(key, _)| key.as_str())).hash(state);
            }
            scalar => scalar.whole_number().hash(state),
        }
    }
}

impl PartialEq<str> for Value {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == Some(other)
    }
}
