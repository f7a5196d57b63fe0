//! Which values of a pillar, or arguments of a call, are secrets.

use std::collections::BTreeSet;

use super::{each_scalar, shapes, text_of};
use crate::value::pattern::glob;
use crate::value::{Map, Value};

/// Globs for the keys, in lower case, under which every value is a secret.
pub const USUAL_KEYS: &str = "*password* *passwd* *passphrase* *secret* *credential* *creds \
    *token *tokens *pwd *psk pass *[._-]pass *adminpass *dbpass *requirepass *rootpass \
    pw *[._-]pw *bindpw *rootpw *priv*key* *crypt*key* *api?key* *apikey* *access?key* \
    *accesskey* *account?key *app?key *auth?key *authkey *hmac?key *license?key *master?key \
    *session?key *shared?key *sharedkey *signing?key";

/// A smaller number is a limit or a lifetime, as under `max_tokens`.
const SHORTEST_NUMBER: usize = 6;

/// The `secret_keys` setting, which replaces the usual globs.
pub fn key_patterns(configured: Option<Vec<String>>) -> Vec<String> {
    match configured {
        Some(patterns) => patterns.iter().map(|glob| glob.to_lowercase()).collect(),
        None => USUAL_KEYS.split(' ').map(String::from).collect(),
    }
}

/// The globs for secrets' keys, each with the letters that a key must have to match it.
pub struct Keys<'a>(Vec<(&'a str, u32)>);

fn letters_in(text: &str) -> u32 {
    let letters = text.bytes().filter(u8::is_ascii_lowercase);
    letters.fold(0, |set, letter| set | 1 << (letter - b'a'))
}

impl<'a> Keys<'a> {
    pub fn new(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let with_letters = |pattern: &'a str| {
            let after_sets = pattern.rsplit(']').next().unwrap_or_default();
            (pattern, letters_in(after_sets))
        };
        Self(patterns.into_iter().map(with_letters).collect())
    }

    pub fn is_secret(&self, key: &str) -> bool {
        let key = key.to_lowercase();
        let lacking = !letters_in(&key);
        (self.0.iter()).any(|(pattern, needed)| needed & lacking == 0 && glob(pattern, &key))
    }

    fn collect(&self, data: &Map, found: &mut BTreeSet<String>) {
        for (key, value) in data {
            if self.is_secret(&key.to_string()) {
                each_scalar(value, &mut |scalar| found.extend(as_secret(scalar)));
            }
            self.collect_below(value, found);
        }
    }

    fn collect_below(&self, value: &Value, found: &mut BTreeSet<String>) {
        match value {
            Value::Map(map) => self.collect(map, found),
            Value::List(items) => items.iter().for_each(|it| self.collect_below(it, found)),
            Value::Str(text) => found.extend(shapes::secrets_in(text)),
            _ => {}
        }
    }
}

/// Adds the secrets in `data` that are known by their key or by their shape.
pub fn collect(data: &Map, patterns: &[String], found: &mut BTreeSet<String>) {
    Keys::new(patterns.iter().map(String::as_str)).collect(data, found);
}

/// A key such as `password_file` or `PasswordAuthentication` only says where or whether.
pub fn as_secret(scalar: &Value) -> Option<String> {
    let text = text_of(scalar)?;
    let folders = [
        "/etc/", "/home/", "/opt/", "/root/", "/run/", "/srv/", "/usr/", "/var/", "salt://",
    ];
    let is_ordinary = folders.iter().any(|start| text.starts_with(start))
        || ["true", "false", "none"].contains(&&*text.to_lowercase())
        || (scalar.as_str().is_none() && text.len() < SHORTEST_NUMBER);
    (!is_ordinary).then_some(text)
}
