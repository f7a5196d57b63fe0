//! The `ssh_known_hosts` states.

use crate::modules::file::effects;
use crate::modules::ssh::known_hosts::{self, Server, describe};
use crate::modules::ssh::{FingerprintHash, Key, account, full_kind};
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::text::{Limit, Word, given};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("ssh_known_hosts.present", present: Present),
    state!("ssh_known_hosts.absent", absent: Absent),
];

arguments! {
    /// Trusts a host's key: the one given, or else what the host offers when asked.
    ///
    /// ```yaml
    /// git.example.com:
    ///   ssh_known_hosts.present:
    ///     - user: deploy
    ///     - fingerprint: SHA256:p2QAMXNIC1TJYWeIOttrVc98/R1BUFWu3/LiyKgUfQM
    /// ```
    struct Present {
        /// The host.
        name: Word,
        /// Whose file. By default, the system's.
        user: Limit<String> = None,
        /// The fingerprint that one of the offered keys must have.
        fingerprint: Limit<String> = None,
        /// The key's Base64 text, so that the host need not be asked. It needs `enc`.
        key: Limit<String> = None,
        /// The host's SSH port.
        port: Option<u16>,
        /// The kind of key.
        enc: Option<String>,
        /// The file, below the user's home unless absolute.
        config: Option<String>,
        /// Hashes the host name in the new entry.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the host.
        timeout: u32 = 5,
        /// The hash of a `fingerprint` in hex digits. By default, `sha256`.
        fingerprint_hash_type: FingerprintHash,
    }
}

impl Present {
    /// The key with the wanted fingerprint, if one is wanted.
    fn fingerprinted<'a>(&self, keys: &'a [Key]) -> Result<Option<&'a Key>> {
        for key in keys {
            if let Some(wanted) = self.fingerprint.text()
                && key.has_fingerprint(wanted, self.fingerprint_hash_type)?
            {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    /// A fingerprint vouches for one key, so the server's others are left out.
    fn offered(&self, machine: &Observe, server: &Server) -> Result<Vec<Key>> {
        let keys = server.scan(
            machine,
            given(&self.enc),
            self.timeout,
            self.hash_known_hosts,
        )?;
        match self.fingerprinted(&keys)? {
            _ if keys.is_empty() => refuse!("Unable to receive remote host keys"),
            Some(key) => Ok(vec![key.clone()]),
            None if self.fingerprint.text().is_none() => Ok(keys),
            None => refuse!(
                "Remote host public keys found but none of their fingerprints match the one you \
                 have provided"
            ),
        }
    }

    fn saved(&self, config: &str, first: &Key) -> String {
        let (name, blob) = (&self.name, &first.blob);
        match (self.key.text(), self.fingerprint.text(), given(&self.enc)) {
            (Some(_), ..) => format!("{name}'s key saved to {config} (key: {blob})"),
            (_, Some(print), _) => format!("{name}'s key saved to {config} (fingerprint: {print})"),
            (.., Some(kind)) => format!("{name}'s {kind} key saved to {config} (key: {blob})"),
            _ => format!("{name}'s key(s) saved to {config}"),
        }
    }
}

/// A user whose variable is missing must not become all users.
fn check_scope(user: &Limit<String>, config: &Option<String>) -> Result<()> {
    match given(config) {
        Some(_) => Ok(()),
        None => user.forbid_blank("user", "the whole system's file would change"),
    }
}

fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, user) = (&state.name, state.user.text());
    let config = known_hosts::file_name(user, given(&state.config))?;
    let server = Server {
        host: name.clone(),
        port: state.port,
    };
    let kind = given(&state.enc).map(full_kind).transpose()?;
    let given_key = match (state.key.text(), kind) {
        (Some(_), None) => refuse!("Required argument \"enc\" if using \"key\" argument."),
        (Some(blob), Some(kind)) => {
            Some(server.entry(kind, blob.trim(), state.hash_known_hosts)?)
        }
        (None, _) => None,
    };
    let to_add = format!("Key for {name} is set to be added to {config}");
    observed!(user.map(account).transpose(), "{to_add}");
    let mut file = known_hosts::read(user, &config)?;
    let old = server.keys_in(&file);
    let preview = match old.is_empty() {
        true => to_add,
        false => format!("Key for {name} is set to be updated in {config}"),
    };
    let new = match given_key.or(state.fingerprinted(&old)?.cloned()) {
        Some(key) => vec![key],
        None => observed!(state.offered(machine, &server), "{preview}"),
    };
    let is_known = |key: &Key| old.iter().any(|known| known.blob == key.blob);
    let Some(first) = new.first().filter(|_| !new.iter().all(is_known)) else {
        let comment = format!("{name} already exists in {config}");
        let preview = format!("Host {name} is already in {config}");
        return Ok(Plan::unchanged_with_preview(comment, preview));
    };

    check_scope(&state.user, &state.config)?;
    if state.key.get().or(state.fingerprint.get()).is_none() {
        let result = "any key that the host offers would be trusted";
        state.fingerprint.forbid_blank("fingerprint", result)?;
        state.key.forbid_blank("key", result)?;
    }

    let is_replaced = |known: Key| kind.is_none() || new.iter().any(|key| key.kind == known.kind);
    file.lines
        .remove(|line| server.key_on(line).is_some_and(is_replaced));
    for key in &new {
        file.lines.push(key.to_string().trim_end())?;
    }
    let hash = state.fingerprint_hash_type;
    let changes = map! {"old" => describe(&old, hash)?, "new" => describe(&new, hash)?};
    let done = Outcome::succeeded(state.saved(&config, first)).with_changes(changes);
    let keys: Vec<_> = new.iter().map(|key| &key.blob).collect();
    let effect = effects::replacing(file.real_path(), &keys);
    let plan = Plan::change(Outcome::pending(preview), |machine| {
        file.save(machine).map(|()| done)
    });
    Ok(plan.touching([effect]))
}

arguments! {
    /// Forgets a host's keys.
    ///
    /// ```yaml
    /// old.example.com:
    ///   ssh_known_hosts.absent:
    ///     - user: deploy
    /// ```
    struct Absent {
        /// The host, as `[host]:port` if its port is not 22.
        name: Word,
        /// Whose file. By default, the system's.
        user: Limit<String> = None,
        /// The file, below the user's home unless absolute.
        config: Option<String>,
        /// The hash for the fingerprints in the changes. By default, `sha256`.
        fingerprint_hash_type: FingerprintHash,
    }
}

fn absent(_: &Observe, state: Absent) -> Result<Plan> {
    let (name, user) = (&state.name, state.user.text());
    let config = known_hosts::file_name(user, given(&state.config))?;
    let already = Plan::unchanged("Host is already absent");
    if user.map(account).transpose().is_err() {
        return Ok(already);
    }
    let server = Server {
        host: name.clone(),
        port: None,
    };
    let mut file = known_hosts::read(user, &config)?;
    let old = describe(&server.keys_in(&file), state.fingerprint_hash_type)?;
    if !file.lines.remove(|line| server.key_on(line).is_some()) {
        return Ok(already);
    }
    check_scope(&state.user, &state.config)?;
    let preview = Outcome::pending(format!("Key for {name} is set to be removed from {config}"));
    let done = Outcome::succeeded(format!("Key for {name} was removed from {config}"));
    let done = done.with_changes(map! {"old" => old, "new" => ()});
    Ok(Plan::change(preview, |machine| {
        file.save(machine).map(|()| done)
    }))
}
