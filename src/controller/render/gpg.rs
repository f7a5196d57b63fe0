//! Decrypts PGP messages with the user's own gpg.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use super::HostText;
use crate::config::Config;
use crate::secrets::{self, tokens};
use crate::value::Value;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";
const DECRYPTED: &[u8] = b"[GNUPG:] DECRYPTION_OKAY";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} holds a PGP message, and salina decrypts only the tree's")]
    FromHost(String),
    #[error("a PGP message has no last line")]
    Unfinished,
    #[error("cannot run gpg: {0}")]
    NotRun(Arc<io::Error>),
    #[error("cannot decrypt a value with the keys in {} ({complaint})", keys.display())]
    Refused { keys: PathBuf, complaint: String },
}

/// Replaces every PGP message in the texts of `value`. One that cannot be decrypted is an error,
/// so that ciphertext is never deployed. Where no key is used, each becomes a token.
pub fn decrypt(config: &Config, host_text: &HostText, value: &mut Value) -> Result<(), Error> {
    // Otherwise a host could have any message in the tree's history read out to it.
    if let Some(origin) = host_text.wrote(value, |text| text.contains("PGP MESSAGE")) {
        return Err(Error::FromHost(origin.to_string()));
    }
    decrypt_all(config, value)
}

fn decrypt_all(config: &Config, value: &mut Value) -> Result<(), Error> {
    match value {
        Value::Str(text) if text.contains(BEGIN) => *value = decrypt_text(config, text)?,
        Value::List(items) => items
            .iter_mut()
            .try_for_each(|item| decrypt_all(config, item))?,
        Value::Map(map) => map
            .values_mut()
            .try_for_each(|item| decrypt_all(config, item))?,
        _ => {}
    }
    Ok(())
}

fn key_folder(config: &Config) -> PathBuf {
    let named = config
        .opts
        .get_str("gpg_keydir")
        .filter(|folder| !folder.is_empty());
    named.map_or_else(
        || config.config_dir.join("gpgkeys"),
        |folder| config.resolve(folder),
    )
}

fn decrypt_text(config: &Config, mut rest: &str) -> Result<Value, Error> {
    let mut clear = Vec::new();
    while let Some((plain, message)) = rest.split_once(BEGIN) {
        let (body, after) = message.split_once(END).ok_or(Error::Unfinished)?;
        clear.extend(plain.bytes());
        // A message pasted on one line has its newlines spelled out.
        let body = body.replace("\\n", "\n");
        clear.extend(if config.is_keyless {
            let ciphertext = String::from_iter(body.split_whitespace());
            tokens::for_value("a gpg value", &ciphertext).into_bytes()
        } else {
            decrypt_message(&key_folder(config), [BEGIN, &body, END].concat())?
        });
        rest = after;
    }
    clear.extend(rest.bytes());
    while clear.pop_if(|last| *last == b'\n').is_some() {}
    Ok(Value::text_or_bytes(clear))
}

/// Hosts share their secrets, so each message is decrypted once in a run and kept in memory.
fn decrypt_message(keys: &Path, message: String) -> Result<Vec<u8>, Error> {
    type Answers = BTreeMap<(PathBuf, String), Result<Vec<u8>, Error>>;
    static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    let answer = answers
        .entry((keys.into(), message))
        .or_insert_with_key(|(_, message)| {
            let output = run_gpg(keys, message).map_err(|error| Error::NotRun(error.into()))?;
            let mut lines = output.stderr.split(|byte| *byte == b'\n');
            // gpg also exits with an error when it merely cannot check a signature.
            if output.status.success() || lines.clone().any(|line| line == DECRYPTED) {
                secrets::remember(&Value::text_or_bytes(output.stdout.clone()));
                return Ok(output.stdout);
            }
            let complaint = lines.rfind(|line| line.starts_with(b"gpg: "));
            let complaint = String::from_utf8_lossy(complaint.unwrap_or_default()).into();
            let keys = keys.into();
            Err(Error::Refused { keys, complaint })
        });
    answer.clone()
}

fn run_gpg(keys: &Path, message: &str) -> io::Result<Output> {
    let mut gpg = Command::new("gpg");
    gpg.arg("--homedir").arg(keys);
    filter(
        gpg.args(["--status-fd", "2", "--no-tty", "--decrypt"]),
        message,
    )
}

/// Runs a program on `message`, through pipes.
pub(super) fn filter(program: &mut Command, message: &str) -> io::Result<Output> {
    let mut child = program
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let input = child.stdin.take();
    std::thread::scope(|scope| {
        // If it stops reading, its status says why.
        scope.spawn(|| input.map(|mut input| input.write_all(message.as_bytes())));
        child.wait_with_output()
    })
}
