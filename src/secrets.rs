//! The secrets that this run has met, and masking them in what it shows and stores.
//!
//! There is one set for the whole program, since one host's output may hold another's secret.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};

pub use crate::protocol::MASK;
use crate::value::pattern::glob;
use crate::value::{Map, Value, json};

/// Globs for the pillar keys, in lower case, under which every value is a secret.
const USUAL_KEYS: [&str; 12] = [
    "*password*",
    "*passwd*",
    "*passphrase*",
    "pass",
    "*[._-]pass",
    "*secret*",
    "*token",
    "*tokens",
    "*private?key*",
    "*priv*key*",
    "*api?key*",
    "*apikey*",
];

/// Masking a shorter value, such as `no` or `90`, would garble all other text and give it away.
const SHORTEST: usize = 4;
const SHORTEST_NUMBER: usize = 6;
/// A secret's single lines show in diffs. Short ones are mostly its punctuation.
const SHORTEST_LINE: usize = 8;

struct Known {
    texts: BTreeSet<String>,
    /// Built when it is next needed.
    finder: Option<Arc<AhoCorasick>>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known {
        texts: BTreeSet::new(),
        finder: None,
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes every text within `value` as a secret.
pub fn remember(value: &Value) {
    remember_if(value, |_| true);
}

fn remember_if(value: &Value, is_secret: fn(&str) -> bool) {
    let text = match value {
        Value::List(items) => return items.iter().for_each(|v| remember_if(v, is_secret)),
        Value::Map(map) => return map.values().for_each(|v| remember_if(v, is_secret)),
        Value::Str(text) => text.trim().to_owned(),
        Value::Int(number) if number.to_string().len() >= SHORTEST_NUMBER => number.to_string(),
        _ => return,
    };
    if text.chars().count() < SHORTEST || !is_secret(&text) {
        return;
    }
    let quoted = json::dump(&(&text).into(), &json::Style::default());
    let escaped = quoted.get(1..quoted.len() - 1).unwrap_or(&text);
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|l| l.len() >= SHORTEST_LINE);
    let mut known = known();
    for form in lines.chain([&*text, escaped]) {
        if known.texts.insert(form.into()) {
            known.finder = None;
        }
    }
}

/// The `secret_keys` setting, which replaces the usual globs.
pub fn key_patterns(configured: Option<Vec<String>>) -> Vec<String> {
    let lowered = |patterns: Vec<String>| patterns.iter().map(|p| p.to_lowercase()).collect();
    configured.map_or_else(|| USUAL_KEYS.map(String::from).into(), lowered)
}

/// Notes the values under each key that matches one of `patterns`.
pub fn remember_under_keys(data: &Map, patterns: &[String]) {
    for (key, value) in data {
        if is_secret_key(&key.to_string(), patterns) {
            remember_if(value, could_be_secret);
        } else {
            let inner = value.as_items().iter().filter_map(Value::as_map);
            inner.for_each(|inner| remember_under_keys(inner, patterns));
        }
    }
}

fn is_secret_key(key: &str, patterns: &[impl AsRef<str>]) -> bool {
    let key = key.to_lowercase();
    patterns.iter().any(|pattern| glob(pattern.as_ref(), &key))
}

/// A key such as `password_file` or `PasswordAuthentication` only says where or whether.
fn could_be_secret(text: &str) -> bool {
    let is_path = [
        "/etc/", "/home/", "/opt/", "/root/", "/run/", "/srv/", "/usr/", "/var/", "salt://",
    ];
    !is_path.iter().any(|start| text.starts_with(start))
        && !["true", "false", "none"].contains(&&*text.to_lowercase())
}

/// Masks with what is known now.
pub struct Masker(Option<Arc<AhoCorasick>>);

impl Masker {
    pub fn new() -> Self {
        let mut known = known();
        if known.finder.is_none() && !known.texts.is_empty() {
            let mut builder = AhoCorasick::builder();
            let built = builder
                .match_kind(MatchKind::LeftmostLongest)
                .build(&known.texts);
            known.finder = built.ok().map(Arc::new);
        }
        Self(known.finder.clone())
    }

    pub fn text(&self, text: &str) -> String {
        let Some(finder) = &self.0 else {
            return text.into();
        };
        let mut masked = String::new();
        finder.replace_all_with(text, &mut masked, |_, _, out| {
            out.push_str(MASK);
            true
        });
        if masked.contains("\n@@ -") {
            mask_replaced_lines(&masked)
        } else {
            masked
        }
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            _ if self.0.is_none() => value.clone(),
            Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Map(map) => self.map(map).into(),
            Value::Str(_) | Value::Int(_) => {
                let (plain, masked) = (value.to_string(), self.text(&value.to_string()));
                if masked == plain {
                    value.clone()
                } else {
                    masked.into()
                }
            }
            other => other.clone(),
        }
    }

    pub fn map(&self, map: &Map) -> Map {
        let mut masked: Map = map
            .iter()
            .map(|(k, v)| (self.value(k), self.value(v)))
            .collect();
        // What a secret replaces was one too.
        if masked.get("new") != map.get("new") && masked.is_set("old") {
            masked.insert("old", MASK);
        }
        masked
    }
}

/// Nobody knows a rotated secret's old value any more, but a diff shows it. So this masks each
/// removed line that a line with a secret replaces or resembles, or that looks like a secret's.
fn mask_replaced_lines(diff: &str) -> String {
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let before_secret = |line: &&str| {
        line.strip_prefix('+')?
            .split_once(MASK)
            .map(|s| s.0.to_owned())
    };
    let starts: Vec<_> = lines.iter().filter_map(before_secret).collect();
    let is_change = |line: &str| line.starts_with(['+', '-', '\\']);
    let mut masked = String::new();
    for block in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        let has_secret = block.iter().any(|line| before_secret(line).is_some());
        for line in block {
            let removed = line.strip_prefix('-').filter(|_| !masked.is_empty());
            let kept = removed.and_then(|old| {
                let like = starts
                    .iter()
                    .filter(|s| !s.trim().is_empty() && old.starts_with(*s));
                let like = like.map(String::as_str).min_by_key(|start| start.len());
                like.or_else(|| secret_setting(old))
                    .or(has_secret.then_some(""))
            });
            match kept {
                Some(start) => masked += &format!("-{start}{MASK}\n"),
                None => masked += line,
            }
        }
    }
    masked
}

/// The `password = ` of `password = hunter2`.
fn secret_setting(line: &str) -> Option<&str> {
    let (key, value) = line
        .split_once(['=', ':'])
        .or(line.trim_start().split_once(' '))?;
    let is_secret = is_secret_key(key.trim().trim_matches(['"', '\'']), &USUAL_KEYS);
    let value = value.trim_start();
    (is_secret && value.trim().len() >= SHORTEST).then(|| &line[..line.len() - value.len()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn masks_a_secret_and_the_one_that_it_replaces() {
        let pillar = map! {
            "db" => vec![map! {"Password" => "new-\"plum\"", "password_file" => "/etc/db"}],
            "tls" => map! {"private_key" => "BEGIN KEY\nfresh-material\n"},
            "max_tokens" => 90,
        };
        remember_under_keys(&pillar, &USUAL_KEYS.map(String::from));
        let diff = "--- \n+++ \n@@ -1,6 +1,5 @@\n-port 80\n+port 90\n /etc/db\n-auth old-pear\n\
                    +auth new-\\\"plum\\\"\n BEGIN KEY\n-stale-material\n+fresh-material\n \n-token: gone-fig\n";
        let expected = "--- \n+++ \n@@ -1,6 +1,5 @@\n-port 80\n+port 90\n /etc/db\n-auth *\n\
                        +auth *\n *\n-*\n+*\n \n-token: *\n";
        assert_eq!(Masker::new().text(diff), expected.replace('*', MASK));
    }
}
