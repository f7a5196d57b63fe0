//! What a template may see when a host or the web wrote it, and not the tree.

use super::error::{Error, Result};

/// The state's argument that opens the pillar, the tree and the functions to such a template.
pub const TRUST_TEMPLATE: &str = "trust_template";

/// The settings that even a trusted one sees. Any other may hold a credential.
pub(super) const SETTINGS: [&str; 10] = [
    "__cli",
    "allow_undefined",
    "file_client",
    "hash_type",
    "id",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillarenv",
    "saltenv",
    "test",
];

pub(super) fn explain(wanted: &str) -> String {
    format!(
        "a template that comes from a host or the web cannot use {wanted}: it sees the grains and \
         its state's `context` and `defaults`\nhint: pass what it needs in `context`, or set \
         `{TRUST_TEMPLATE}: True` if whoever can write it may read the pillar and the tree"
    )
}

pub(super) fn refuse<T>(wanted: &str) -> Result<T> {
    Err(Error::new(explain(wanted)).discreet(true))
}
