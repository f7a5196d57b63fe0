//! Host keys: those in a `known_hosts` file, and those that a server offers.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::{FingerprintHash, Key, KeyFile, account};
use crate::system::text::Word;
use crate::system::{Error, Observe, Result};
use crate::value::Value;
use crate::{map, refuse};

const HASHED: &str = "|1|";

/// A server, as `known_hosts` names it.
pub struct Server {
    pub host: Word,
    pub port: Option<u16>,
}

/// The file as comments name it.
pub fn file_name(user: Option<&str>, config: Option<&str>) -> Result<String> {
    match (user, config) {
        (None, Some(config)) if !config.starts_with('/') => {
            refuse!("If not specifying a \"user\", specify an absolute \"config\".")
        }
        (_, Some(config)) => Ok(config.into()),
        (Some(_), None) => Ok(".ssh/known_hosts".into()),
        (None, None) => Ok("/etc/ssh/ssh_known_hosts".into()),
    }
}

pub fn read(user: Option<&str>, file_name: &str) -> Result<KeyFile> {
    let user = user.map(account).transpose()?;
    let home = user
        .as_ref()
        .map_or_else(PathBuf::new, |user| user.home.clone());
    KeyFile::read(home.join(file_name), user)
}

fn hash(name: &str, salt: &[u8]) -> Option<String> {
    let digest = Hmac::<Sha1>::new_from_slice(salt)
        .ok()?
        .chain_update(name)
        .finalize();
    let [salt, digest] = [salt, &digest.into_bytes()].map(|bytes| BASE64_STANDARD.encode(bytes));
    Some(format!("{HASHED}{salt}|{digest}"))
}

impl Server {
    fn name(&self) -> String {
        match self.port {
            None | Some(22) => self.host.to_lowercase(),
            Some(port) => format!("[{}]:{port}", self.host.to_lowercase()),
        }
    }

    /// The key on a line that names this server outright. Patterns and marked lines, which speak
    /// of other hosts too, are never touched.
    pub fn key_on(&self, line: &str) -> Option<Key> {
        let key = Key::parse(line)?;
        let name = self.name();
        let is_named = match key.options.strip_prefix(HASHED) {
            Some(hashed) => {
                let salt = BASE64_STANDARD.decode(hashed.split('|').next()?).ok()?;
                hash(&name, &salt)? == key.options
            }
            None => {
                let names = key.options.to_lowercase();
                names == name || names.split(',').any(|listed| listed == name)
            }
        };
        is_named.then_some(key)
    }

    pub fn keys_in(&self, file: &KeyFile) -> Vec<Key> {
        file.lines
            .iter()
            .filter_map(|line| self.key_on(&line))
            .collect()
    }

    /// The entry that gives this server a key.
    pub fn entry(&self, kind: &str, blob: &str, hashed: bool) -> Result<Key> {
        let mut options = self.name();
        if hashed {
            let mut salt = [0; 20];
            let filled = getrandom::fill(&mut salt).ok();
            let hashed = filled.and_then(|()| hash(&options, &salt));
            options = hashed.ok_or(Error::Refused("cannot hash the host name".into()))?;
        }
        let (kind, blob, comment) = (kind.into(), blob.into(), String::new());
        Key {
            options,
            kind,
            blob,
            comment,
        }
        .checked()
    }

    /// Asks the server for its keys. One that does not answer has none.
    pub fn scan(
        &self,
        machine: &Observe,
        kind: Option<&str>,
        timeout: u32,
        hashed: bool,
    ) -> Result<Vec<Key>> {
        let port = self.port.unwrap_or(22).to_string();
        let scan = machine
            .command("ssh-keyscan")
            .args(["-T", &timeout.to_string(), "-p", &port]);
        let scan = scan.args(kind.iter().flat_map(|kind| ["-t", kind]));
        let listing = scan.arg(&self.host).output()?.text();
        let offered = listing.lines().filter_map(Key::parse);
        offered
            .map(|key| self.entry(&key.kind, &key.blob, hashed))
            .collect()
    }
}

/// Salt's list of entries, which is `None` when empty.
pub fn describe(keys: &[Key], hash: FingerprintHash) -> Result<Value> {
    let describe = |key: &Key| -> Result<_> {
        Ok(map! {
            "hostname" => &key.options,
            "key" => &key.blob,
            "enc" => &key.kind,
            "fingerprint" => key.fingerprint(hash)?,
        })
    };
    match keys {
        [] => Ok(Value::Null),
        keys => keys.iter().map(describe).collect(),
    }
}
