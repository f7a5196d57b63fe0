//! Replacing the secrets in a text or a value.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::finder::Finder;
use super::{MASK, diffs, known, shapes, words};
use crate::value::{Map, Value};

/// Masks with what is known now.
#[derive(Clone)]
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
        self.changed(text).unwrap_or_else(|| text.into())
    }

    /// The masked text, unless it is the same.
    fn changed(&self, text: &str) -> Option<String> {
        let (mut masked, mut copied) = (String::new(), 0);
        for place in self.places(text) {
            masked.extend([&text[copied..place.start], MASK]);
            copied = place.end;
        }
        let mut masked = match copied {
            0 => Cow::Borrowed(text),
            _ => Cow::Owned(masked + &text[copied..]),
        };
        if masked.contains("\n@@ -") {
            masked = diffs::mask_replaced_lines(&masked).into();
        }
        match masked {
            Cow::Owned(masked) if masked != text => Some(masked),
            _ => None,
        }
    }

    /// For a key or an ID. One such as `diff` stays, even if a secret is spelt the same.
    pub fn name(&self, name: &str) -> String {
        self.changed_name(name).unwrap_or_else(|| name.into())
    }

    fn changed_name(&self, name: &str) -> Option<String> {
        (!words::is_name(name)).then(|| self.changed(name))?
    }

    pub fn value(&self, value: &Value) -> Value {
        let mut masked = value.clone();
        self.mask_value(&mut masked);
        masked
    }

    /// This and the next two work in place, since output may be large. They say if they hid anything.
    pub fn mask_text(&self, text: &mut String) -> bool {
        self.changed(text).map(|masked| *text = masked).is_some()
    }

    pub fn mask_value(&self, value: &mut Value) -> bool {
        let is_secret = match value {
            Value::List(items) => {
                return (items.iter_mut()).fold(false, |any, item| self.mask_value(item) | any);
            }
            Value::Map(map) => return self.mask_map(map),
            Value::Str(text) => return self.mask_text(text),
            Value::Int(_) | Value::Float(_) => !self.places(&value.to_string()).is_empty(),
            Value::Bytes(bytes) => !self.places(&String::from_utf8_lossy(bytes)).is_empty(),
            Value::Null | Value::Bool(_) => false,
        };
        if is_secret {
            *value = MASK.into();
        }
        is_secret
    }

    pub fn mask_map(&self, map: &mut Map) -> bool {
        let (mut has_hidden, mut is_new_secret, mut new_keys) = (false, false, HashMap::new());
        for (index, (key, value)) in map.iter_mut().enumerate() {
            let is_secret = self.mask_value(value);
            has_hidden |= is_secret;
            is_new_secret |= is_secret && key == "new";
            let masked = match key {
                Value::Str(name) => self.changed_name(name).map(Value::from),
                other => Some(self.value(other)).filter(|masked| masked != other),
            };
            new_keys.extend(masked.map(|masked| (index, masked)));
        }
        if !new_keys.is_empty() {
            has_hidden = true;
            for (index, (key, value)) in std::mem::take(map).into_iter().enumerate() {
                let mut key = new_keys.remove(&index).unwrap_or(key);
                // Masking can make two keys alike.
                if map.contains_key(&key) {
                    key = format!("{key} {}", map.len()).into();
                }
                map.insert(key, value);
            }
        }
        // So that YAML sorts its keys, whether or not any was masked.
        map.set_ordered(false);
        // If the `new` of a change is a secret, so was its `old`.
        if is_new_secret && map.is_set("old") {
            map.insert("old", MASK);
        }
        has_hidden
    }
}
