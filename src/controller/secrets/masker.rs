//! Replacing the secrets in a text or a value.

use std::ops::Range;

use super::finder::Finder;
use super::{MASK, diffs, known, shapes, words};
use crate::value::{Map, Value};

/// Masks with what is known now.
pub struct Masker {
    literal: Finder,
    bare: Finder,
}

impl Masker {
    pub fn new() -> Self {
        let mut known = known();
        Self {
            literal: known.literal.finder(),
            bare: known.bare.finder(),
        }
    }

    /// The parts of `text` that are secrets, as they are written there.
    pub fn secrets_in<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let places = self.places(text).into_iter();
        places.map(|place| &text[place]).collect()
    }

    /// In order, and with those that overlap joined.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = self.literal.in_text(text);
        places.extend(self.bare.in_quoted_text(text));
        places.extend(shapes::places(text));
        places.sort_by_key(|place| place.start);
        let mut joined = Vec::<Range<usize>>::new();
        for place in places {
            let place = text.floor_char_boundary(place.start)..text.ceil_char_boundary(place.end);
            match joined.last_mut() {
                Some(last) if place.start < last.end => last.end = last.end.max(place.end),
                _ => joined.push(place),
            }
        }
        joined
    }

    pub fn text(&self, text: &str) -> String {
        let (mut masked, mut copied) = (String::new(), 0);
        for place in self.places(text) {
            masked.extend([&text[copied..place.start], MASK]);
            copied = place.end;
        }
        masked += &text[copied..];
        if masked.contains("\n@@ -") {
            diffs::mask_replaced_lines(&masked)
        } else {
            masked
        }
    }

    /// For a key or an ID. One such as `diff` stays, even if a secret is spelt the same.
    pub fn name(&self, name: &str) -> String {
        if words::is_name(name) {
            name.into()
        } else {
            self.text(name)
        }
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Map(map) => self.map(map).into(),
            Value::Str(text) => self.text(text).into(),
            Value::Int(_) | Value::Float(_) if !self.places(&value.to_string()).is_empty() => {
                MASK.into()
            }
            Value::Bytes(bytes) if !self.places(&String::from_utf8_lossy(bytes)).is_empty() => {
                MASK.into()
            }
            other => other.clone(),
        }
    }

    pub fn map(&self, map: &Map) -> Map {
        let mut masked = Map::new();
        for (key, value) in map {
            let mut key = match key {
                Value::Str(name) => self.name(name).into(),
                other => self.value(other),
            };
            // Masking can make two keys alike.
            if masked.contains_key(&key) {
                key = format!("{key} {}", masked.len()).into();
            }
            masked.insert(key, self.value(value));
        }
        // If the `new` of a change is a secret, so was its `old`.
        if masked.get("new") != map.get("new") && masked.is_set("old") {
            masked.insert("old", MASK);
        }
        masked
    }
}
