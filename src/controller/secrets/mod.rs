//! The secrets that this run has met, and masking them in what it shows and stores.
//!
//! There is one set for the whole program, since one host's output may hold another's secret.

mod diffs;
mod escapes;
mod finder;
mod keys;
mod masker;
mod shapes;
pub mod tokens;
pub mod veil;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

pub use crate::protocol::MASK;
use crate::value::{Map, Value, json, yaml};
use finder::Needles;

pub use keys::key_patterns;
pub use masker::Masker;

/// Masking a shorter value, such as `no` or `90`, would garble all other text and give it away.
const SHORTEST: usize = 4;
/// A secret's single lines show in diffs. Short ones are mostly its punctuation.
const SHORTEST_LINE: usize = 8;
/// Each secret up to this length is looked for in base64 too, whoever encoded it.
const LONGEST_IN_BASE64: usize = 256;
/// Fewer digits of base64 would turn up by chance.
const SHORTEST_BASE64: usize = 6;

#[derive(Default)]
struct Known {
    /// Hosts share most of their secrets, whose forms are worked out once.
    added: HashSet<String>,
    /// Each secret, its lines, and what was made of it.
    literal: Needles,
    /// Those that quoting would change, as [`escapes::bare`] gives them.
    bare: Needles,
    /// What a decrypting renderer or a secret store gave.
    given: Needles,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Known {
    fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.chars().count() < SHORTEST || tokens::is_token(secret) {
            return;
        }
        if !self.added.insert(secret.into()) {
            return;
        }
        let lines = secret.lines().map(str::trim);
        let lines = lines.filter(|line| line.len() >= SHORTEST_LINE);
        for text in lines.chain([secret]) {
            self.literal.insert(text.as_bytes());
            if escapes::can_change(text) {
                let bare = escapes::bare(text);
                if bare.len() >= SHORTEST {
                    self.bare.insert(&bare);
                }
            }
        }
        // The bare form would leave a quote or a backslash at either end of it in view.
        let quoted = json::dump(&secret.into(), &json::Style::default());
        let escaped = quoted.get(1..quoted.len() - 1).unwrap_or(secret);
        self.literal.insert(escaped.as_bytes());
        if secret.len() <= LONGEST_IN_BASE64 {
            self.add_in_base64(secret.as_bytes());
        }
    }

    /// Within a longer text, a secret has one of three forms, by how many bytes come before it.
    fn add_in_base64(&mut self, secret: &[u8]) {
        for before in 0..3_usize {
            let padded = [&[0, 0][..before], secret].concat();
            let encoded = STANDARD_NO_PAD.encode(&padded);
            // The digits at each end depend on the secret's neighbours.
            let own = encoded.get((before * 8).div_ceil(6)..padded.len() * 8 / 6);
            if let Some(own) = own.filter(|own| own.len() >= SHORTEST_BASE64) {
                self.literal.insert(own.as_bytes());
            }
        }
    }
}

/// Notes all that a decrypting renderer or a secret store gave.
pub fn remember(given: &Value) {
    each_scalar(given, &mut |scalar| {
        remember_given(scalar);
        // A whole file may have been encrypted, and its values are then used one by one.
        if let Some(Ok(document @ (Value::Map(_) | Value::List(_)))) =
            scalar.as_str().map(yaml::load)
        {
            each_scalar(&document, &mut remember_given);
        }
    });
}

fn remember_given(scalar: &Value) {
    let mut known = known();
    if let Value::Bytes(bytes) = scalar {
        known.add_in_base64(bytes);
    } else if let Some(text) = text_of(scalar).filter(|text| !tokens::is_token(text)) {
        known.given.insert(text.as_bytes());
        known.add(&text);
    }
}

/// Notes the values under each key that matches one of `patterns`, and those of a secret's shape.
pub fn remember_under_keys(data: &Map, patterns: &[String]) {
    let mut found = BTreeSet::new();
    keys::collect(data, patterns, &mut found);
    let mut known = known();
    found.iter().for_each(|secret| known.add(secret));
}

/// Notes what a filter or a function made of a text that holds a secret.
pub fn remember_derived(made: &str) {
    known().add(made);
}

/// The secrets in one pillar: by their key, by their shape, or because they were decrypted or came
/// from a secret store. It notes nothing.
pub fn found_in(pillar: &Map, patterns: &[String]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    keys::collect(pillar, patterns, &mut found);
    let given = known().given.finder();
    let mut look_at = |scalar: &Value| {
        if let Some(text) = text_of(scalar) {
            let parts = given.in_text(&text).into_iter();
            found.extend(parts.filter_map(|part| text.get(part)).map(String::from));
        }
    };
    for value in pillar.values() {
        each_scalar(value, &mut look_at);
    }
    found
}

/// Whether `data` holds anything that was decrypted or came from a secret store.
pub fn holds_given(data: &Map) -> bool {
    let (given, mut is_found) = (known().given.finder(), false);
    let mut look_at = |scalar: &Value| {
        is_found |= text_of(scalar).is_some_and(|text| !given.in_text(&text).is_empty());
    };
    data.values()
        .for_each(|value| each_scalar(value, &mut look_at));
    is_found
}

/// Visits every text within `value` but the keys.
pub fn rewrite_texts(value: &mut Value, rewrite: &mut impl FnMut(&mut String)) {
    match value {
        Value::Str(text) => rewrite(text),
        Value::List(items) => items.iter_mut().for_each(|it| rewrite_texts(it, rewrite)),
        Value::Map(map) => map.values_mut().for_each(|it| rewrite_texts(it, rewrite)),
        _ => {}
    }
}

fn each_scalar(value: &Value, visit: &mut dyn FnMut(&Value)) {
    match value {
        Value::List(items) => items.iter().for_each(|item| each_scalar(item, visit)),
        Value::Map(map) => map.values().for_each(|item| each_scalar(item, visit)),
        scalar => visit(scalar),
    }
}

/// Nothing for a value that cannot be masked.
fn text_of(scalar: &Value) -> Option<String> {
    let text = match scalar {
        Value::Str(text) => text.trim().to_owned(),
        Value::Int(_) | Value::Float(_) => scalar.to_string(),
        _ => return None,
    };
    (text.chars().count() >= SHORTEST).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn finds_the_secrets_of_one_pillar_and_notes_none() {
        remember(&"from-the-store".into());
        let pillar = map! {
            "db" => vec![map! {"pwd" => "by-its-key", "url" => "db://ann:by-its-shape@db1"}],
            "motd" => "says from-the-store",
            "port" => 5432,
        };
        let found = Vec::from_iter(found_in(&pillar, &key_patterns(None)));
        assert_eq!(found, ["by-its-key", "by-its-shape", "from-the-store"]);
        assert_eq!(Masker::new().text("by-its-key"), "by-its-key");
    }

    proptest::proptest! {
        #![proptest_config(crate::value::arbitrary::seeded(256))]

        #[test]
        fn any_text_can_be_masked(
            text in r"(\\u[d0]8?[0-9a-f]{2,3}|\\|%[cC3a]{2}|&amp;|é|://|[:@/\n+ ]|-----(BEGIN|END) PRIVATE KEY-----|quince){0,24}",
        ) {
            remember_derived("é:é'quince");
            let masked = Masker::new().text(&format!("{text} é:é''quince"));
            proptest::prop_assert!(masked.ends_with(MASK));
        }
    }

    #[test]
    fn masks_a_secret_and_the_one_that_it_replaces() {
        let pillar = map! {
            "db" => vec![map! {"Password" => "new-\"plum\"", "password_file" => "/etc/db"}],
            "tls" => map! {"private_key" => "BEGIN KEY\nfresh-material\n"},
            "max_tokens" => 90,
        };
        remember_under_keys(&pillar, &key_patterns(None));
        let diff = "--- \n+++ \n@@ -1,6 +1,5 @@\n-port 80\n+port 90\n /etc/db\n-auth old-pear\n\
                    +auth new-\\\"plum\\\"\n BEGIN KEY\n-stale-material\n+fresh-material\n \n-token: gone-fig\n";
        let expected = "--- \n+++ \n@@ -1,6 +1,5 @@\n-port 80\n+port 90\n /etc/db\n-auth *\n\
                        +auth *\n *\n-*\n+*\n \n-token: *\n";
        assert_eq!(Masker::new().text(diff), expected.replace('*', MASK));

        // The line that a secret's resembles may stand in another block. The shortest likeness counts.
        let diff = "\n@@ -1 +1 @@\n-b c gone\n-bb kept\n-a kept\n \n+b c *\n+b *\n+ab *\n";
        let expected = diff.replace("-b c gone", "-b *").replace('*', MASK);
        assert_eq!(Masker::new().text(&diff.replace('*', MASK)), expected);
    }
}
