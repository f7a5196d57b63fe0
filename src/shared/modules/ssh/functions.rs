//! The `ssh` functions.

use super::known_hosts::Server;
use super::{FingerprintHash, Key, authorized_keys, full_kind, known_hosts};
use crate::modules::Function;
use crate::protocol::Returned;
use crate::system::lines::Edit;
use crate::system::passwd::{Entry, User};
use crate::system::text::{Line, Word, given};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("ssh.auth_keys", auth_keys: AuthKeys),
    function!("ssh.set_auth_key", set_auth_key: SetAuthKey),
    function!("ssh.get_known_host_entries", get_known_host_entries: GetKnownHostEntries),
    function!("ssh.recv_known_host_entries", recv_known_host_entries: RecvKnownHostEntries),
];

arguments! {
    /// Returns a user's authorized keys, or those of each user who has any.
    ///
    /// ```sh
    /// salina '*' ssh.auth_keys root
    /// ```
    struct AuthKeys {
        /// The user. By default, all.
        user: Option<String>,
        /// The file, below the user's home unless absolute.
        config: String = ".ssh/authorized_keys",
        /// The hash for fingerprints. By default, `sha256`.
        fingerprint_hash_type: FingerprintHash,
    }
}

fn auth_keys(_: &Observe, call: AuthKeys) -> Result<Map> {
    let keys_of = |user: User| -> Result<Map> {
        let file = authorized_keys(user, &call.config)?;
        let mut keys = Map::new();
        for key in file.lines.iter().filter_map(|line| Key::parse(&line)) {
            let options = key.options.split(',').filter(|option| !option.is_empty());
            let details = map! {
                "enc" => &key.kind,
                "comment" => &key.comment,
                "options" => options.collect::<Value>(),
                "fingerprint" => key.fingerprint(call.fingerprint_hash_type)?,
            };
            keys.insert(key.blob, details);
        }
        Ok(keys)
    };
    if let Some(user) = given(&call.user) {
        return User::by_name(user).map_or(Ok(Map::new()), keys_of);
    }
    let mut all = Map::new();
    for user in User::all().into_iter().filter(|user| user.home.is_dir()) {
        all.insert(user.name.clone(), keys_of(user)?);
    }
    all.retain(|_, keys| keys.is_truthy());
    Ok(all)
}

arguments! {
    /// Returns the keys that a `known_hosts` file has for a host, or `None`.
    ///
    /// ```sh
    /// salina '*' ssh.get_known_host_entries deploy git.example.com
    /// ```
    struct GetKnownHostEntries {
        /// Whose file. `None` means the system's.
        user: Option<String>,
        /// The host.
        hostname: Word,
        /// The file, below the user's home unless absolute.
        config: Option<String>,
        /// The host's SSH port.
        port: Option<u16>,
        /// The hash for fingerprints. By default, `sha256`.
        fingerprint_hash_type: FingerprintHash,
    }
}

fn get_known_host_entries(_: &Observe, call: GetKnownHostEntries) -> Result<Value> {
    let user = given(&call.user);
    let file = known_hosts::read(user, &known_hosts::file_name(user, given(&call.config))?)?;
    let server = Server {
        host: call.hostname,
        port: call.port,
    };
    known_hosts::describe(&server.keys_in(&file), call.fingerprint_hash_type)
}

arguments! {
    /// Returns the keys that an SSH server offers, or `None` if it does not answer.
    ///
    /// ```sh
    /// salina '*' ssh.recv_known_host_entries git.example.com enc=ed25519
    /// ```
    struct RecvKnownHostEntries {
        /// The server.
        hostname: Word,
        /// The one kind of key to ask for.
        enc: Option<String>,
        /// Its SSH port.
        port: Option<u16>,
        /// Hashes the host name in the answer.
        hash_known_hosts: bool = true,
        /// Seconds to wait for it.
        timeout: u32 = 5,
        /// The hash for fingerprints. By default, `sha256`.
        fingerprint_hash_type: FingerprintHash,
    }
}

fn recv_known_host_entries(machine: &Observe, call: RecvKnownHostEntries) -> Result<Value> {
    let server = Server {
        host: call.hostname,
        port: call.port,
    };
    let keys = server.scan(
        machine,
        given(&call.enc),
        call.timeout,
        call.hash_known_hosts,
    )?;
    known_hosts::describe(&keys, call.fingerprint_hash_type)
}

arguments! {
    /// Lets a key log in as a user, and returns `new`, `replace` or `no change`. The call fails with
    /// `fail` for an unknown user, and with `invalid` or `Invalid public key` for a bad key.
    ///
    /// ```sh
    /// salina '*' ssh.set_auth_key deploy AAAAC3Nz... enc=ed25519 comment=laptop
    /// ```
    struct SetAuthKey {
        /// The user.
        user: String,
        /// The key's Base64 text.
        key: String,
        /// Its kind.
        enc: String = "ssh-rsa",
        /// Its comment.
        comment: Line = "",
        /// Options such as `no-pty`.
        options: Vec<Line>,
        /// The file, below the user's home unless absolute.
        config: String = ".ssh/authorized_keys",
    }
    ignores ["cache_keys", "fingerprint_hash_type"]
}

fn set_auth_key(machine: &Act, call: SetAuthKey) -> Result<Returned> {
    let failure = |word: &str| {
        Ok(Returned {
            value: word.into(),
            retcode: 1,
        })
    };
    if call.key.trim().contains(char::is_whitespace) {
        return failure("invalid");
    }
    let Some(user) = User::by_name(&call.user) else {
        return failure("fail");
    };
    let key = Key {
        options: Vec::from_iter(call.options.iter().map(|option| &**option)).join(","),
        kind: full_kind(&call.enc)?.into(),
        blob: call.key.trim().into(),
        comment: call.comment.to_string(),
    };
    // Every kind of key begins so, and a stray word can pass for Base64.
    let Some(key) = key
        .checked()
        .ok()
        .filter(|key| key.blob.starts_with("AAAA"))
    else {
        return failure("Invalid public key");
    };
    let mut file = authorized_keys(user, &call.config)?;
    let is_stale =
        |line: &str| Key::parse(line).is_some_and(|old| old.blob == key.blob && old != key);
    let is_there = file
        .lines
        .iter()
        .any(|line| Key::parse(&line).as_ref() == Some(&key));
    let edit = match is_there {
        true => Edit::Unchanged,
        false => file.lines.set(is_stale, &key.to_string())?,
    };
    let word = match (file.lines.remove(is_stale), edit) {
        (false, Edit::Unchanged) => return Ok("no change".into()),
        (false, Edit::Added) => "new",
        _ => "replace",
    };
    file.save(machine)?;
    Ok(word.into())
}
