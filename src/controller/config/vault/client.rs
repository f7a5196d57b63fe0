//! Logging in to Vault, and reading secrets.

use std::sync::Mutex;

use super::lease::Lease;
use super::{Error, Result};
use crate::config::Config;
use crate::config::web::{encode, exchange};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::memo::{Memo, lock};
use crate::system::http::{self, Request};
use crate::value::traverse::traverse;
use crate::value::{Map, Value, json};

pub struct Client {
    /// The server's address and the settings of every request.
    template: Request,
    login: Login,
    token: Mutex<Option<Result<Token>>>,
    /// A secret that all hosts share is read once.
    read: Memo<String, Result<Option<Map>>>,
}

enum Login {
    Token(Option<String>),
    AppRole { mount: String, credentials: Map },
}

struct Token {
    text: String,
    /// Nothing for a token that never expires, or whose terms cannot be learnt.
    lease: Option<Lease>,
}

impl Client {
    /// Takes both layouts of the `vault` setting, and then the variables of Vault's own client.
    pub fn new(config: &Config) -> Result<Self, Diagnostic> {
        let settings = Value::from(config.setting::<Map>("vault")?);
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let server = |name| {
            settings
                .get("server")
                .and_then(|server| server.get(name))
                .or(settings.get(name))
        };
        let text = |value: Option<&Value>| Some(value.filter(|it| !it.is_null())?.to_string());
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
        let namespace = text(server("namespace")).or_else(|| variable("VAULT_NAMESPACE"));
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
            token: Mutex::default(),
            read: Memo::default(),
        })
    }

    pub fn url(&self) -> &str {
        &self.template.url
    }

    pub fn secret(&self, path: &str) -> Result<Option<Map>> {
        self.read.get(path.into(), || self.read_secret(path))
    }

    fn request(&self, path: &str) -> Request {
        Request {
            url: format!("{}/v1/{}", self.template.url, encode(path)),
            ..self.template.clone()
        }
    }

    fn request_with(&self, token: &str, path: &str) -> Request {
        let mut request = self.request(path);
        request.headers.push(("X-Vault-Token".into(), token.into()));
        request
    }

    fn log_in(&self) -> Result<Token> {
        let (text, terms) = match &self.login {
            Login::Token(token) => {
                let text = token.clone().ok_or(Error::NoToken)?;
                // A token may read secrets without being allowed to look itself up.
                let found = answer(&self.request_with(&text, "auth/token/lookup-self"));
                let terms = found
                    .ok()
                    .flatten()
                    .and_then(|found| found.get("data").cloned());
                (text, terms.unwrap_or_default())
            }
            Login::AppRole { mount, credentials } => {
                let request = self.request(&format!("auth/{mount}/login"));
                let granted =
                    answer(&posting(request, credentials.clone())).map_err(Error::Login)?;
                let terms = granted.and_then(|granted| granted.get("auth").cloned());
                let terms = terms.unwrap_or_default();
                let text = terms.get("client_token").ok_or(Error::EmptyLogin)?;
                (text.to_string(), terms)
            }
        };
        let renewal = posting(
            self.request_with(&text, "auth/token/renew-self"),
            Map::new(),
        );
        let lease = Lease::keep(&terms, renewal);
        Ok(Token { text, lease })
    }

    /// Logs in again when the token has reached the end of its life, if there is a way to.
    fn token(&self) -> Result<String> {
        let mut held = lock(&self.token);
        if let (Some(Ok(token)), Login::AppRole { .. }) = (&*held, &self.login)
            && token.lease.as_ref().is_some_and(Lease::is_over)
        {
            *held = None;
        }
        match held.get_or_insert_with(|| self.log_in()) {
            Ok(token) => Ok(token.text.clone()),
            Err(error) => Err(error.clone()),
        }
    }

    pub fn post(&self, path: &str, fields: Map) -> Result<Option<Value>> {
        answer(&posting(self.request_with(&self.token()?, path), fields))
    }

    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        let request = self.request_with(&self.token()?, path);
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
pub fn answer(request: &Request) -> Result<Option<Value>> {
    let (response, body) = exchange(request).map_err(|error| Error::Http(error, String::new()))?;
    match (response.check(), body) {
        (Err(http::Error::Status(404)), Ok(_)) => Ok(None),
        (Ok(()), _) if response.status == 204 => Ok(Some(Value::Null)),
        (Ok(()), body) => Ok(Some(body.map_err(Error::Json)?)),
        (Err(error), body) => {
            let body = body.unwrap_or_default();
            let reasons = body.get("errors").into_iter().flat_map(Value::as_items);
            let reasons = reasons.map(|reason| format!("\n{}", reason.to_string().trim()));
            Err(Error::Http(error, reasons.collect()).into())
        }
    }
}

fn posting(mut request: Request, fields: Map) -> Request {
    request.method = "POST".into();
    request
        .headers
        .push(("Content-Type".into(), "application/json".into()));
    request.body = Some(json::dump(&fields.into(), &json::Style::default()).into());
    request
}
