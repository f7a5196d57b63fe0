//! Which secrets a host has, told by their tokens.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::change::{Change, Verdict};
use crate::check::host::Compiled;
use crate::check::managed::Content;
use crate::secrets::tokens;
use crate::secrets::veil::LABEL;
use crate::value::Value;

#[derive(Default)]
pub struct Held {
    /// By where the host has them: a key of its pillar, or a state.
    tokens: BTreeMap<String, BTreeSet<String>>,
    /// The first key of the pillar that holds each token.
    keys: HashMap<String, String>,
    /// Those of the places that are states.
    states: BTreeSet<String>,
}

impl Held {
    pub fn of(side: Option<&Compiled>) -> Self {
        let mut held = Self::default();
        let Some(side) = side else {
            return held;
        };
        for (key, value) in &side.pillar {
            held.add_below("", key, value);
        }
        for state in &side.states {
            let (id, _) = state.shown_names(state.is_unlogged());
            let mut add = |text: &str| {
                for token in tokens::found_in(text).filter(|it| !held.keys.contains_key(*it)) {
                    let name = tokens::meaning(token).map(|it| it.name).unwrap_or_default();
                    let place = format!("{name}, in the state {id}");
                    held.states.insert(place.clone());
                    held.tokens.entry(place).or_default().insert(token.into());
                }
            };
            add(&state.name);
            (state.arguments.values()).for_each(|value| value.each_text(&mut add));
            for content in state.contents.iter().flat_map(|all| all.values()) {
                if let Content::Rendered(text) = content {
                    add(text);
                }
            }
        }
        held
    }

    fn add_below(&mut self, above: &str, key: &Value, value: &Value) {
        if let Some(token) = key.as_str().filter(|key| tokens::is_sealed(key)) {
            let name = tokens::meaning(token).map(|it| it.name).unwrap_or_default();
            self.keys.insert(token.into(), name.clone());
            self.tokens.entry(name).or_default().insert(token.into());
            return;
        }
        let path = format!("{above}{key}");
        if let Value::Map(map) = value {
            let above = path + ":";
            return map
                .iter()
                .for_each(|(key, value)| self.add_below(&above, key, value));
        }
        value.each_text(&mut |text| {
            for token in tokens::found_in(text) {
                self.keys.entry(token.into()).or_insert(path.clone());
                let place = format!("the pillar key {path}");
                self.tokens.entry(place).or_default().insert(token.into());
            }
        });
    }

    pub fn is_of_state(&self, place: &str) -> bool {
        self.states.contains(place)
    }

    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        let places = BTreeSet::from_iter(self.tokens.keys().chain(new.tokens.keys()));
        let change = |place: &String| {
            let verdict = match (self.tokens.get(place), new.tokens.get(place)) {
                (None, _) => Verdict::Added,
                (_, None) => Verdict::Removed,
                (old, new) => (old != new).then_some(Verdict::Changed)?,
            };
            Some(Change::Secret(verdict, place.clone()))
        };
        places.into_iter().filter_map(change).collect()
    }

    /// The stores of which the host has something that was not read.
    pub fn stores(&self) -> impl Iterator<Item = String> {
        let all = self.tokens.values().flatten();
        all.filter_map(|token| tokens::meaning(token)?.store)
    }

    /// Puts words in place of each token, which also makes hosts alike that each have their own secret.
    pub fn label(sides: [&Self; 2], text: &mut String) {
        for token in Vec::from_iter(tokens::found_in(text).map(String::from)) {
            let key = sides.iter().find_map(|side| side.keys.get(&token)).cloned();
            let name = key.or_else(|| Some(tokens::meaning(&token)?.name));
            *text = text.replace(&token, &format!("{LABEL} {}>", name.unwrap_or_default()));
        }
    }
}
