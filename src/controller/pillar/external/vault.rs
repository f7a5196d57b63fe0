//! `vault`: secrets from the KV engines of Vault or OpenBao, versions 1 and 2.

use std::sync::{Arc, OnceLock};

use super::http_json::{encode, exchange};
use super::{Compilation, Layer, SETTING, Source, failure};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::memo::Memo;
use crate::system::http::{self, Request};
use crate::value::merge::Strategy;
use crate::value::traverse::{step, traverse};
use crate::value::{Map, Value, json};
use crate::{arguments, map};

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
    client: Client,
}

struct Client {
    /// The server's address and the settings of every request.
    template: Request,
    login: Login,
    token: OnceLock<Result<String>>,
    /// A secret that all hosts share is read once.
    read: Memo<String, Result<Option<Map>>>,
}

enum Login {
    Token(Option<String>),
    AppRole { mount: String, credentials: Map },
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
        Ok(Self {
            strategy: strategy.transpose()?,
            secrets,
            client: Client::new(config)?,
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
            let secret = self
                .client
                .read
                .get(path.clone(), || self.client.read_secret(&path));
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
        let source = format!("the vault at {}", http::redacted(&self.client.template.url));
        let data = self
            .collect(host)
            .map_err(|cause| failure(&source, cause))?;
        data.values().for_each(crate::secrets::remember);
        let is_secret = true;
        Ok(Layer { data, is_secret })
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

impl Client {
    /// Takes both layouts of the `vault` setting, and then the variables of Vault's own client.
    fn new(config: &Config) -> Result<Self, Diagnostic> {
        let settings = Value::from(config.setting::<Map>("vault")?);
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let server = |name| {
            settings
                .get("server")
                .and_then(|server| server.get(name))
                .or(settings.get(name))
        };
        let text = |value: Option<&Value>| {
            let text = value.filter(|value| !value.is_null())?.to_string();
            text.strip_prefix("sdb://osenv/")
                .map_or(Some(text.clone()), variable)
        };
        let auth = |name: &str| text(settings.get("auth")?.get(name));

        let url = text(server("url")).or_else(|| variable("VAULT_ADDR"));
        let url = url.ok_or_else(|| {
            config.complaint("vault", "it needs a `url`, or VAULT_ADDR must be set")
        })?;
        let mut template = Request::get(url.trim_end_matches('/'));
        match server("verify") {
            Some(Value::Str(path)) => template.ca_bundle = Some(path.clone()),
            Some(Value::Bool(verify)) => template.verify_ssl = *verify,
            _ => template.ca_bundle = variable("VAULT_CACERT"),
        }
        let namespace = text(server("namespace"));
        template
            .headers
            .extend(namespace.map(|name| ("X-Vault-Namespace".into(), name)));

        let login = match auth("method").as_deref() {
            None | Some("token") => Login::Token(auth("token").or_else(|| variable("VAULT_TOKEN"))),
            Some("approle") => Login::AppRole {
                mount: auth("approle_mount").unwrap_or("approle".into()),
                credentials: map! {"role_id" => auth("role_id"), "secret_id" => auth("secret_id")},
            },
            Some(other) => {
                let cause = format!("salina logs in by `token` or `approle`, not by `{other}`");
                return Err(config.complaint("vault", cause));
            }
        };
        Ok(Self {
            template,
            login,
            token: OnceLock::new(),
            read: Memo::default(),
        })
    }

    fn request(&self, path: &str) -> Request {
        Request {
            url: format!("{}/v1/{}", self.template.url, encode(path)),
            ..self.template.clone()
        }
    }

    fn log_in(&self) -> Result<String> {
        let (mount, credentials) = match &self.login {
            Login::Token(token) => return Ok(token.clone().ok_or(Error::NoToken)?),
            Login::AppRole { mount, credentials } => (mount, credentials.clone().into()),
        };
        let mut request = self.request(&format!("auth/{mount}/login"));
        request.method = "POST".into();
        request
            .headers
            .push(("Content-Type".into(), "application/json".into()));
        request.body = Some(json::dump(&credentials, &json::Style::default()).into());
        let answer = answer(&request).map_err(Error::Login)?;
        let token = answer
            .as_ref()
            .and_then(|answer| traverse(answer, "auth:client_token", ":"));
        Ok(token.ok_or(Error::EmptyLogin)?.to_string())
    }

    fn get(&self, path: &str) -> Result<Option<Value>> {
        let token = self.token.get_or_init(|| self.log_in()).clone()?;
        let mut request = self.request(path);
        request.headers.push(("X-Vault-Token".into(), token));
        Ok(answer(&request)?.and_then(|answer| answer.get("data").cloned()))
    }

    fn read_secret(&self, path: &str) -> Result<Option<Map>> {
        if path.split('/').any(|part| part == "..") {
            return Err(Error::Climbs.into());
        }
        let engine = self
            .get(&format!("sys/internal/ui/mounts/{path}"))?
            .unwrap_or_default();
        let version = traverse(&engine, "options:version", ":").map(Value::to_string);
        let mount = engine
            .get("path")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let secret = match path
            .strip_prefix(mount)
            .filter(|_| version.as_deref() == Some("2"))
        {
            Some(below) => {
                let below = below.strip_prefix("data/").unwrap_or(below);
                self.get(&format!("{mount}data/{below}"))?
                    .and_then(|latest| latest.get("data").cloned())
            }
            None => self.get(path)?,
        };
        Ok(secret.and_then(|secret| secret.as_map().cloned()))
    }
}

/// Nothing for a 404.
fn answer(request: &Request) -> Result<Option<Value>> {
    let (response, body) = exchange(request).map_err(|error| Error::Http(error, String::new()))?;
    match (response.check(), body) {
        (Err(http::Error::Status(404)), Ok(_)) => Ok(None),
        (Ok(()), body) => Ok(Some(body.map_err(Error::Json)?)),
        (Err(error), body) => {
            let body = body.unwrap_or_default();
            let reasons = body.get("errors").into_iter().flat_map(Value::as_items);
            let reasons = reasons.map(|reason| format!("\n{}", reason.to_string().trim()));
            Err(Error::Http(error, reasons.collect()).into())
        }
    }
}
