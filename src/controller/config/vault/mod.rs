//! Secrets from the KV engines of Vault or OpenBao, versions 1 and 2.

mod client;
mod lease;
mod policies;

use std::sync::{Arc, OnceLock};

use super::Config;
use crate::diagnostic::Diagnostic;
use crate::secrets::{self, tokens};
use crate::system::http;
use crate::value::{Map, Value, json};
use client::Client;
pub use policies::Policy;

/// What a review calls the store that it has not read.
pub const NAME: &str = "Vault";

/// Shared, because every host that needs the same secret or login gets the same error.
type Result<T, E = Arc<Error>> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
enum Error {
    /// With the server's reasons, each on a line of its own.
    #[error("{0}{1}")]
    Http(http::Error, String),
    #[error(transparent)]
    Json(json::Error),
    #[error("there is no token in `vault` or VAULT_TOKEN")]
    NoToken,
    #[error("cannot log in: {0}")]
    Login(Arc<Error>),
    #[error("the login gave no token")]
    EmptyLogin,
    #[error("a path may not hold `..`")]
    Climbs,
    #[error("the server has no such path")]
    NoSuchPath,
}

/// One for the whole run, since a secret ID may be good for a single login.
fn client(config: &Config) -> Result<Arc<Client>, Diagnostic> {
    let shared = config
        .shared
        .get::<OnceLock<Result<Arc<Client>, Diagnostic>>>();
    shared
        .get_or_init(|| Client::new(config).map(Arc::new))
        .clone()
}

/// Finds a fault in the `vault` setting, and contacts nothing.
pub fn check(config: &Config) -> Result<(), Diagnostic> {
    if config.is_keyless {
        Ok(())
    } else {
        client(config).map(drop)
    }
}

/// The secret at `path`, if there is one, which is masked from now on. Where no secret is read, a
/// sealed mapping.
pub fn read(config: &Config, path: &str) -> Result<Option<Map>, Diagnostic> {
    let path = path.trim_matches('/');
    if config.is_keyless {
        return Ok(Some(tokens::for_mapping(
            NAME,
            &format!("{NAME}'s {path}"),
            path,
        )));
    }
    let client = client(config)?;
    let secret = client.secret(path).map_err(|cause| {
        let what = format!("{path} from the vault at {}", http::redacted(client.url()));
        Diagnostic::cannot("read", what, cause).discreet(true)
    })?;
    (secret.iter().flat_map(|it| it.values())).for_each(secrets::remember);
    Ok(secret)
}

/// One key of what [`read`] gave.
pub fn member(secret: &Map, key: &str) -> Option<Value> {
    let mut keys = secret.keys().filter_map(|key| key.as_str());
    match keys.find(|key| tokens::is_sealed(key)) {
        Some(sealed) => Some(tokens::for_member(sealed, key).into()),
        None => secret.get(key).cloned(),
    }
}
