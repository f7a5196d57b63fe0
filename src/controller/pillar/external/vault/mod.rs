//! `vault`: secrets from the KV engines of Vault or OpenBao, versions 1 and 2.

mod client;
mod lease;

use std::sync::{Arc, OnceLock};

use super::{Compilation, Layer, SETTING, Source, failure};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::secrets::tokens;
use crate::system::http;
use crate::value::merge::Strategy;
use crate::value::traverse::step;
use crate::value::{Map, Value, json};
use crate::{arguments, map};
use client::Client;

arguments! {
    /// Secrets to read.
    pub struct Secrets {
        /// `path=secret/{minion}`. `{pillar[a][b]}` stands for a pillar value, or each in a list.
        conf | "path": String,
        /// The key to put the secrets under.
        nesting_key: Option<String>,
        /// How the secrets of several paths are merged, if not as the pillar is.
        merge_strategy: Option<String>,
        /// Whether their lists are joined.
        merge_lists: bool = false,
    }
}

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
    #[error("a `{{` in the path is not closed")]
    OpenBrace,
    #[error("the path may hold {{minion}} and {{pillar[key]}}, not {{{0}}}")]
    UnknownField(String),
    #[error("a path may not hold `..`")]
    Climbs,
    #[error("there is no secret at {0}")]
    NoSecret(String),
    #[error("{0}: {1}")]
    At(String, Arc<Error>),
}

pub struct Vault {
    secrets: Secrets,
    strategy: Option<Strategy>,
    /// None where no secret is read.
    client: Option<Arc<Client>>,
}

impl Vault {
    pub fn new(config: &Config, secrets: Secrets) -> Result<Self, Diagnostic> {
        let strategy = secrets.merge_strategy.as_deref().map(|name| {
            let unknown = || {
                config.complaint(
                    SETTING,
                    format!("vault: there is no merge strategy `{name}`"),
                )
            };
            Strategy::named(name).ok_or_else(unknown)
        });
        // One for all sources, since a secret ID may be good for a single login.
        let shared = config
            .shared
            .get::<OnceLock<Result<Arc<Client>, Diagnostic>>>();
        let client = || {
            shared
                .get_or_init(|| Client::new(config).map(Arc::new))
                .clone()
        };
        Ok(Self {
            strategy: strategy.transpose()?,
            secrets,
            client: (!config.is_keyless).then(client).transpose()?,
        })
    }

    fn collect(&self, host: &Compilation) -> Result<Map> {
        let mut merging = host.pillars.settings.merging;
        merging.strategy = self.strategy.unwrap_or(merging.strategy);
        merging.lists |= self.secrets.merge_lists;
        let conf = &self.secrets.conf;
        let pattern = conf
            .split_whitespace()
            .find_map(|word| word.strip_prefix("path="));
        let pattern = pattern.unwrap_or(conf).trim_matches('/');

        let mut data = Map::new();
        let known =
            Value::from(map! {"minion" => &host.facts.id, "pillar" => host.facts.pillar.clone()});
        for path in expand(pattern, &known)? {
            let secret = match &self.client {
                Some(client) => client.secret(&path),
                None => Ok(Some(tokens::for_mapping(
                    "Vault",
                    &format!("Vault's {path}"),
                    &path,
                ))),
            };
            match secret.map_err(|cause| Error::At(path.clone(), cause))? {
                Some(secret) => data = merging.apply(data, secret),
                // Not every host or role has secrets, but a fixed path was meant to be there.
                None if path == pattern => return Err(Error::NoSecret(path).into()),
                None => {}
            }
        }
        Ok(match &self.secrets.nesting_key {
            Some(key) => map! {key => data},
            None => data,
        })
    }
}

impl Source for Vault {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let at = |client: &Arc<Client>| format!("the vault at {}", http::redacted(client.url()));
        let source = self.client.as_ref().map_or("Vault".into(), at);
        let data = self
            .collect(host)
            .map_err(|cause| failure(&source, cause))?;
        data.values().for_each(crate::secrets::remember);
        let is_secret = true;
        Ok(Layer {
            rewritten: None,
            data,
            is_secret,
        })
    }
}

/// The paths that a pattern stands for: none if the host lacks a value that it names.
fn expand(mut pattern: &str, known: &Value) -> Result<Vec<String>> {
    let mut paths = vec![String::new()];
    while let Some((before, rest)) = pattern.split_once('{') {
        let (field, after) = rest.split_once('}').ok_or(Error::OpenBrace)?;
        let mut keys = field.split('[').map(|key| key.trim_end_matches(']'));
        let top = keys.next().and_then(|name| known.get(name));
        let top = top.ok_or_else(|| Error::UnknownField(field.into()))?;
        let choices: Vec<_> = match keys.try_fold(top, |value, key| step(&value, key)) {
            Some(Value::Map(map)) => map.keys().collect(),
            other => other.map_or(&[][..], Value::as_items).iter().collect(),
        };
        let extend = |path: &String| {
            choices
                .iter()
                .map(|choice| format!("{path}{before}{choice}"))
                .collect::<Vec<_>>()
        };
        paths = paths.iter().flat_map(extend).collect();
        pattern = after;
    }
    Ok(paths.into_iter().map(|path| path + pattern).collect())
}
