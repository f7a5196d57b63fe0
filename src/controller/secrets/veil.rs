//! Keeping the secrets that stand in the tree as plain text out of a review.
//!
//! Masking finds a secret in a text, and cannot find all that a template may make of one, such as
//! its first letters or a keyed digest. What is rendered from tokens holds nothing to find.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use fancy_regex::Regex;

use super::keys::{Keys, as_secret};
use super::{MASK, SHORTEST, diffs, remember_derived, rewrite_texts, shapes, tokens, words};
use crate::value::{Map, Value};

/// How a review starts the words that it shows in a secret's place.
pub const LABEL: &str = "<secret";

/// Puts tokens in place of plain secrets, which it notes for masking too.
pub struct Veil<'a> {
    keys: Keys<'a>,
    /// Whether each key is that of a secret.
    verdicts: RefCell<HashMap<String, bool>>,
    /// Each secret that was met, with its token.
    met: RefCell<HashMap<String, String>>,
    has_found: Cell<bool>,
}

impl<'a> Veil<'a> {
    pub fn new(patterns: &'a [String]) -> Self {
        Self {
            keys: Keys::new(patterns.iter().map(String::as_str)),
            verdicts: RefCell::default(),
            met: RefCell::default(),
            has_found: Cell::new(false),
        }
    }

    pub fn has_found_any(&self) -> bool {
        self.has_found.get()
    }

    pub fn is_secret_name(&self, name: &str) -> bool {
        let mut verdicts = self.verdicts.borrow_mut();
        let known = verdicts.get(name).copied();
        known.unwrap_or_else(|| *(verdicts.entry(name.into())).or_insert(self.keys.is_secret(name)))
    }

    /// Replaces the values under a secret's key, those of a secret's shape, and their copies.
    pub fn draw_over(&self, data: &mut Map) {
        self.draw_over_entries(data, false);
        let met = self.met.borrow();
        // The longest first, since one may hold another. An ordinary word turns up by chance.
        let is_distinct = |secret: &str| secret.len() >= SHORTEST && !words::is_name(secret);
        let mut copied = Vec::from_iter(met.iter().filter(|(secret, _)| is_distinct(secret)));
        copied.sort_by_key(|(secret, _)| (std::cmp::Reverse(secret.len()), *secret));
        for (secret, token) in copied {
            let mut replace = |text: &mut String| {
                if text.contains(secret) && !tokens::is_token(text) {
                    *text = text.replace(secret, token);
                }
            };
            (data.values_mut()).for_each(|value| rewrite_texts(value, &mut replace));
        }
    }

    fn draw_over_entries(&self, data: &mut Map, is_secret: bool) {
        for (key, value) in data.iter_mut() {
            let is_secret = is_secret || key.as_str().is_some_and(|key| self.is_secret_name(key));
            self.draw_over_value(value, is_secret);
        }
    }

    fn draw_over_value(&self, value: &mut Value, is_secret: bool) {
        match value {
            Value::Map(map) => self.draw_over_entries(map, is_secret),
            Value::List(items) => {
                (items.iter_mut()).for_each(|item| self.draw_over_value(item, is_secret))
            }
            _ if is_secret && may_be_secret(value) => {
                *value = self.token(&value.to_string()).into()
            }
            Value::Str(text) => {
                let mut places = shapes::places(text);
                places.sort_by_key(|place| place.start);
                let (mut veiled, mut copied) = (String::new(), 0);
                for place in places {
                    if place.start >= copied && !tokens::is_in(&text[place.clone()]) {
                        veiled += &text[copied..place.start];
                        copied = place.end;
                        veiled += &self.token(&text[place]);
                    }
                }
                text.replace_range(..copied, &veiled);
            }
            _ => {}
        }
    }

    /// The key is this process's own, so nobody can test a guess against a token.
    fn token(&self, secret: &str) -> String {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.has_found.set(true);
        let issue = || {
            remember_derived(secret);
            tokens::for_value("a plain secret", &KEY.hash_one(secret).to_string())
        };
        let mut met = self.met.borrow_mut();
        met.entry(secret.into()).or_insert_with(issue).clone()
    }
}

/// Also one that is too short to be masked in a text.
fn may_be_secret(scalar: &Value) -> bool {
    match scalar {
        Value::Str(text) if tokens::is_token(text.trim()) => false,
        Value::Str(text) if text.trim().chars().count() < SHORTEST => {
            !["", "yes", "no", "on", "off", "*", "!"].contains(&&*text.trim().to_lowercase())
        }
        Value::Bytes(_) => true,
        other => as_secret(other).is_some(),
    }
}

/// Notes the private keys in a file, of which a diff may show a part without its first line.
pub fn remember_shapes(text: &str) {
    let found = shapes::secrets_in(text).into_iter();
    (found.filter(|secret| !tokens::is_in(secret))).for_each(|secret| remember_derived(&secret));
}

/// Masks what no pillar has named: password hashes, and lines such as `password = hunter2`.
pub fn mask_by_looks(text: &str) -> String {
    const HASH: &str = r#"(?:\$(?:1|2[abxy]?|5|6|7|g?y|apr1|argon2i?d?|pbkdf2[\w-]*|scrypt)\$|SCRAM-SHA-\d+\$|\{S?(?:SHA\d*|MD5)\})[^\s'"]{8,}|\bmd5[0-9a-f]{32}\b|\*[0-9A-F]{40}\b"#;
    static HASHES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(HASH).ok());
    let mask_line = |line: &str| {
        let body = line.trim_start_matches(['+', '-', ' ', '\t']);
        let setting = diffs::secret_setting(body).filter(|start| {
            let value = body[start.len()..].trim().trim_matches(['"', '\'']);
            as_secret(&value.into()).is_some()
        });
        match setting {
            Some(start) => {
                let kept = &line[..line.len() - body.len() + start.len()];
                [kept, MASK, &line[line.trim_end().len()..]].concat()
            }
            None => line.to_owned(),
        }
    };
    let text = String::from_iter(text.split_inclusive('\n').map(mask_line));
    let masked = HASHES
        .as_ref()
        .map(|hashes| hashes.try_replacen(&text, 0, MASK));
    masked
        .and_then(Result::ok)
        .map_or(MASK.into(), String::from)
}
