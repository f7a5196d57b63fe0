//! Decrypts what SOPS encrypted with the user's own `sops`. Its ciphertext is never taken for the secret.

use std::process::Command;
use std::sync::Arc;

use super::error::{Error, Result};
use super::{Session, gpg};
use crate::diagnostic::Diagnostic;
use crate::memo::Memo;
use crate::secrets::{self, tokens};
use crate::value::{Map, Value, json};

const METADATA: &str = "sops";
const START: &str = "ENC[AES256_GCM,data:";
/// The exit code for a file whose values are not those that were encrypted.
const MAC_MISMATCH: i32 = 51;

/// Hosts share their secrets, so each file is decrypted once in a run and kept in memory.
type Answers = Memo<String, Result<Arc<Value>, String>>;

pub(super) enum Clear {
    Data(Value),
    /// A file that SOPS took for one value, as it does with a name such as `db.sls`.
    Text(String),
    /// The same where no secret is read: its ciphertext.
    Unread(String),
}

pub(super) fn has_encrypted(document: &Value) -> bool {
    (document.get(METADATA)).is_some_and(|metadata| metadata.get("mac").is_some())
}

/// `document` is what `text` reads as, and [`has_encrypted`] holds for it.
pub(super) fn decrypt(session: &Session, text: &str, mut document: Value) -> Result<Clear> {
    let refusal = |cause: String| Error::new(cause).discreet(true).certain();
    // Otherwise a host could have any file of the tree's history read out to it.
    if let Some(origin) = session.host_text().wrote(&text.into(), |_| true) {
        return Err(refusal(format!(
            "{origin} is part of a SOPS file, and salina decrypts only the tree's"
        )));
    }
    session.note_decryption();
    let text = match text.split_once('\n') {
        Some((first, rest)) if first.starts_with("#!") => rest,
        _ => text,
    };
    let is_json = text.trim_start().starts_with('{');
    let mut whole = None;
    if let Value::Map(entries) = &mut document {
        entries.remove(METADATA);
        whole =
            (entries.get_str("data").map(String::from)).filter(|_| is_json && entries.len() == 1);
    }
    if session.config().is_keyless {
        substitute(&mut document, None).map_err(refusal)?;
        return Ok(whole.map_or(Clear::Data(document), Clear::Unread));
    }
    let answers = session.config().shared.get::<Answers>();
    let clear = answers.get(text.into(), || run_sops(text, is_json).map(Arc::new));
    substitute(&mut document, Some(&*clear.map_err(refusal)?)).map_err(refusal)?;
    Ok(match whole.and(document.get("data")) {
        Some(text) => Clear::Text(text.to_string()),
        None => Clear::Data(document),
    })
}

/// Replaces each encrypted value by its place in `clear`, or by a token. What SOPS left as plain
/// text stays as Salt reads it, and is not masked.
fn substitute(value: &mut Value, clear: Option<&Value>) -> Result<(), String> {
    let lacking = || "what sops gave does not fit the file".to_owned();
    match value {
        Value::Str(text) if text.starts_with(START) => {
            *value = match clear {
                Some(clear) => clear.clone(),
                None => tokens::for_value("a SOPS value", text).into(),
            };
            secrets::remember(value);
        }
        Value::List(items) => {
            // A comment in a list is encrypted as one of its members.
            let is_comment =
                |text: &str| text.starts_with(START) && text.ends_with(",type:comment]");
            items.retain(|item| !item.as_str().is_some_and(is_comment));
            for (at, item) in items.iter_mut().enumerate() {
                let own = clear.map(|clear| clear.as_items().get(at).ok_or_else(lacking));
                substitute(item, own.transpose()?)?;
            }
        }
        Value::Map(map) => {
            for (key, item) in map.iter_mut().filter(|(_, item)| is_encrypted(item)) {
                let own = clear.map(|clear| clear.get(&key.to_string()).ok_or_else(lacking));
                substitute(item, own.transpose()?)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// As JSON, in which each value keeps the type that it was encrypted with.
fn run_sops(text: &str, is_json: bool) -> Result<Value, String> {
    let mut sops = Command::new("sops");
    let format = if is_json { "json" } else { "yaml" };
    sops.args([
        "--decrypt",
        "--input-type",
        format,
        "--output-type",
        "json",
        "/dev/stdin",
    ]);
    let output =
        gpg::filter(&mut sops, text).map_err(|error| format!("cannot run sops: {error}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => json::load_bytes(&output.stdout).map_err(|_| "sops printed no JSON".into()),
        // Its own message has a digest of the secrets.
        Some(MAC_MISMATCH) => {
            Err("the file was changed without sops, so its MAC does not match".into())
        }
        _ => Err(format!("sops cannot decrypt it: {}", complaint.trim())),
    }
}

/// What stands for a file that was not read.
pub(super) fn sealed(file: &str, identity: &str) -> Map {
    let name = format!("the encrypted file {file}");
    tokens::for_mapping(&name, &name, identity)
}

fn is_encrypted(value: &Value) -> bool {
    let mut is_found = false;
    value.each_text(&mut |text| is_found |= text.starts_with(START));
    is_found
}

pub(super) fn refuse_ciphertext(value: &Value) -> Result<()> {
    const CAUSE: &str =
        "it holds values that SOPS encrypted, and not the `sops` key that decrypts them";
    const HINT: &str = "use the whole file, as an SLS file or through `import_yaml`";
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
