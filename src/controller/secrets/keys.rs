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

pub fn is_secret_key(key: &str, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
    let key = key.to_lowercase();
    let mut patterns = patterns.into_iter();
    patterns.any(|pattern| glob(pattern.as_ref(), &key))
}

/// Adds the secrets in `data` that are known by their key or by their shape.
pub fn collect(data: &Map, patterns: &[String], found: &mut BTreeSet<String>) {
    for (key, value) in data {
        if is_secret_key(&key.to_string(), patterns) {
            each_scalar(value, &mut |scalar| found.extend(as_secret(scalar)));
        }
        collect_below(value, patterns, found);
    }
}

fn collect_below(value: &Value, patterns: &[String], found: &mut BTreeSet<String>) {
    match value {
        Value::Map(map) => collect(map, patterns, found),
        Value::List(items) => {
            for item in items {
                collect_below(item, patterns, found);
            }
        }
        Value::Str(text) => found.extend(shapes::secrets_in(text)),
        _ => {}
    }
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
