//! Keeping a secret masked after a filter has rewritten it.

use crate::render::error::Result;
use crate::render::object::Object;
use crate::secrets::{self, Masker};

/// These write each part of a text on its own, so a secret comes out alike wherever it stands.
pub const REWRITING: &[&str] = &[
    "capitalize",
    "e",
    "escape",
    "forceescape",
    "json",
    "lower",
    "quote",
    "regex_escape",
    "regex_replace",
    "replace",
    "reverse",
    "title",
    "tojson",
    "upper",
    "urlencode",
    "yaml",
    "yaml_dquote",
    "yaml_encode",
    "yaml_squote",
];

/// Remembers what `rewrite` makes of each secret in `input`.
pub fn follow_parts(input: &Object, rewrite: impl Fn(&Object) -> Result<Object>) {
    let Some(text) = input.as_str() else {
        return;
    };
    for secret in Masker::new().secrets_in(text) {
        if let Ok(Object::Str(made)) = rewrite(&secret.into()) {
            secrets::remember_derived(made.trim_matches(['\'', '"']));
        }
    }
}

/// For an encoding or a digest, in which no part can be told from another: all of `made` is a
/// secret if `input` holds one.
pub fn follow_whole(input: &Object, made: Object) -> Result<Object> {
    if let Some(text) = made.as_str() {
        let input = String::from_utf8_lossy(input.bytes()?);
        if !Masker::new().secrets_in(&input).is_empty() {
            secrets::remember_derived(text);
        }
    }
    Ok(made)
}
