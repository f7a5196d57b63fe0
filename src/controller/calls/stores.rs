//! The secret stores, which only the controller reaches.

use super::{Context, Function};
use crate::arguments;
use crate::config::{sdb, vault};
use crate::matcher::Subject;
use crate::modules::functions::Impact;
use crate::modules::vault::{FETCH, WRITE};
use crate::protocol::CallError;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::on_controller(FETCH, policy_fetch).with_effect(Impact::Reads),
        Function::on_controller(WRITE, policy_write),
        // No state changes their answers: each secret is read once in a run.
        Function::on_controller("sdb.get", get).with_effect(Impact::Pure),
        Function::on_controller("vault.read_secret", read_secret).with_effect(Impact::Pure),
    ]
}

arguments! {
    /// Returns the value at an `sdb://PROFILE/KEY` address, whose profile has the driver `env` or
    /// `vault`. A variable that is not set gives `None`. What Vault lacks is an error.
    ///
    /// ```jinja
    /// password: {{ salt['sdb.get']('sdb://vault/secret/db/password') | json }}
    /// ```
    struct Get {
        /// The address. Any other value is returned as it is.
        uri: Value,
        /// Makes any other value an error.
        strict: bool = false,
    }
}

fn get(context: &Context, get: Get) -> Result<Value, CallError> {
    if !get.strict && !sdb::is_uri(&get.uri) {
        return Ok(get.uri);
    }
    (context.session.read_sdb(&get.uri.to_string())).map_err(CallError::failed)
}

arguments! {
    /// Returns a secret from Vault as a mapping, or one key of it. The controller reads it, with
    /// the login of the master file's `vault`.
    ///
    /// ```jinja
    /// password: {{ salt['vault.read_secret']('secret/db', 'password') | json }}
    /// ```
    struct ReadSecret {
        /// The secret's path, in a KV engine of version 1 or 2.
        path: String,
        /// The key.
        key: Option<String>,
        /// Must be `False`.
        metadata: bool = false,
        /// For a secret or a key that is not there. A server that refuses is an error all the same.
        default: Option<Value>,
    }
    lacks ["version"]
}

fn read_secret(context: &Context, read: ReadSecret) -> Result<Value, CallError> {
    let ReadSecret {
        path,
        key,
        metadata,
        default,
    } = read;
    if metadata && key.is_none() {
        return Err(CallError::Lacks(
            "salina does not read a secret's `metadata`".into(),
        ));
    }
    let found = context.session.read_vault(&path, key.as_deref());
    found
        .map_err(CallError::failed)?
        .or(default)
        .ok_or_else(|| {
            let key = key
                .map(|key| format!(" with the key `{key}`"))
                .unwrap_or_default();
            CallError::Failed(format!("Vault has no secret at {path}{key}"))
        })
}

fn policy<'a>(context: &Context<'a>, name: &'a str) -> Result<vault::Policy<'a>, CallError> {
    let session = context.session;
    if !context.has_host {
        return Err(CallError::NeedsHost("a Vault policy".into()));
    }
    vault::Policy::for_host(session.config(), &Subject::id(session), name)
        .map_err(CallError::failed)
}

arguments! {
    /// Returns the text of a Vault policy, or `None`. The master file's `vault_policy_writers` has to
    /// name the host.
    ///
    /// ```sh
    /// salina vault1 vault.policy_fetch web-servers
    /// ```
    struct PolicyFetch {
        /// The policy's name.
        policy: String,
    }
}

fn policy_fetch(context: &Context, fetch: PolicyFetch) -> Result<Option<String>, CallError> {
    policy(context, &fetch.policy)?
        .read()
        .map_err(CallError::failed)
}

arguments! {
    /// Makes or replaces a Vault policy. The master file's `vault_policy_writers` has to name the host.
    ///
    /// ```sh
    /// salina vault1 vault.policy_write web-servers 'path "secret/*" { capabilities = ["list"] }'
    /// ```
    struct PolicyWrite {
        /// The policy's name.
        policy: String,
        /// Its text, in HCL.
        rules: String,
    }
}

fn policy_write(context: &Context, write: PolicyWrite) -> Result<bool, CallError> {
    let policy = policy(context, &write.policy)?;
    if context.session.is_test() {
        return Err(CallError::failed("no Vault policy is written in a preview"));
    }
    policy.write(&write.rules).map_err(CallError::failed)?;
    Ok(true)
}
