//! What stands for a secret where none is read, as under `salina check` and `salina diff`.
//!
//! A token is a word made from the secret's ciphertext or its address, so it changes when those do
//! and says nothing of the secret. A mapping whose keys are unknown too is *sealed*: it has one
//! entry, whose key and value are its token.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

use crate::map;
use crate::value::Map;

const OF_VALUE: &str = "secret-";
const OF_MAPPING: &str = "sealed-";
const DIGITS: usize = 16;
const LENGTH: usize = OF_VALUE.len() + DIGITS;

/// What a token stands for, in words for the user.
#[derive(Clone)]
pub struct Meaning {
    pub name: String,
    /// For a sealed mapping and its members: what was not looked into.
    pub store: Option<String>,
}

fn meanings() -> MutexGuard<'static, HashMap<String, Meaning>> {
    static MEANINGS: LazyLock<Mutex<HashMap<String, Meaning>>> = LazyLock::new(Mutex::default);
    MEANINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn issue(prefix: &str, identity: &str, name: &str, store: Option<String>) -> String {
    let digits = hex::encode(&Sha256::digest(identity)[..DIGITS / 2]);
    let (token, name) = ([prefix, &digits].concat(), name.into());
    meanings().insert(token.clone(), Meaning { name, store });
    token
}

/// `identity` must not let the secret be guessed.
pub fn for_value(name: &str, identity: &str) -> String {
    issue(OF_VALUE, identity, name, None)
}

pub fn for_mapping(store: &str, name: &str, identity: &str) -> Map {
    let token = issue(OF_MAPPING, identity, name, Some(store.into()));
    map! {&token => &token}
}

/// For what a sealed mapping may hold under `key`.
pub fn for_member(sealed: &str, key: &str) -> String {
    let (name, store) = meaning(sealed).map_or_else(Default::default, |it| (it.name, it.store));
    let (identity, name) = (format!("{sealed} {key}"), format!("{name}, key {key}"));
    issue(OF_VALUE, &identity, &name, store)
}

pub fn meaning(token: &str) -> Option<Meaning> {
    meanings().get(token).cloned()
}

pub fn is_token(text: &str) -> bool {
    let digits = text
        .strip_prefix(OF_VALUE)
        .or(text.strip_prefix(OF_MAPPING));
    digits.is_some_and(|digits| digits.len() == DIGITS) && meanings().contains_key(text)
}

pub fn is_sealed(text: &str) -> bool {
    text.starts_with(OF_MAPPING) && is_token(text)
}

pub fn found_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text
        .match_indices(OF_VALUE)
        .chain(text.match_indices(OF_MAPPING));
    let words = starts.filter_map(|(at, _)| text.get(at..at + LENGTH));
    words.filter(|word| is_token(word))
}

pub fn is_in(text: &str) -> bool {
    found_in(text).next().is_some()
}
