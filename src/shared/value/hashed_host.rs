//! A host's name as `HashKnownHosts` writes it in a known_hosts file: `|1|SALT|DIGEST`.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

const PREFIX: &str = "|1|";

pub fn hash(name: &str, salt: &[u8]) -> Option<String> {
    let keyed = Hmac::<Sha1>::new_from_slice(salt).ok()?;
    let digest = keyed.chain_update(name).finalize().into_bytes();
    let [salt, digest] = [salt, &digest].map(|bytes| BASE64_STANDARD.encode(bytes));
    Some(format!("{PREFIX}{salt}|{digest}"))
}

/// Whether `field`, the first of a line, is the hash of `name`. Nothing if it is not hashed.
pub fn is_hash_of(field: &str, name: &str) -> Option<bool> {
    let salt = field.strip_prefix(PREFIX)?.split('|').next()?;
    let salt = BASE64_STANDARD.decode(salt).ok();
    Some(salt.and_then(|salt| hash(name, &salt)).as_deref() == Some(field))
}
