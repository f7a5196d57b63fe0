//! Recognising what SOPS encrypted, so that its ciphertext is never taken for the secret.

use super::error::{Error, Result};
use crate::diagnostic::Diagnostic;
use crate::value::Value;

const CAUSE: &str = "it holds values that SOPS encrypted, and salina does not decrypt those";
const HINT: &str = "give the file through ext_pillar, as `cmd_yaml: sops decrypt FILE`";

fn is_encrypted(value: &Value) -> bool {
    let mut is_found = false;
    value.each_text(&mut |text| is_found |= text.starts_with("ENC[AES256_GCM,data:"));
    is_found
}

pub(super) fn refuse_ciphertext(value: &Value) -> Result<()> {
    match is_encrypted(value) {
        true => Err(Error::new(CAUSE).hint(HINT.to_owned()).discreet(true)),
        false => Ok(()),
    }
}

/// The same for what an external source gave under a pillar's `key`.
pub fn refuse_in_pillar(key: &Value, value: &Value) -> Result<(), Diagnostic> {
    refuse_ciphertext(value)
        .map_err(|error| error.into_diagnostic(&format!("the pillar key `{key}`")))
}
