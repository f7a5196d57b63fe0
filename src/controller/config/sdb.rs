//! `sdb://PROFILE/KEY`: a value that is kept in the environment or in Vault.

use std::env;

use super::{Config, unhonoured, vault};
use crate::diagnostic::Diagnostic;
use crate::secrets::{self, tokens};
use crate::value::{Map, Value};

const SCHEME: &str = "sdb://";
/// The name that Salt's own examples give the `env` driver's profile. It need not be declared.
const OF_ENVIRONMENT: &str = "osenv";
/// The roster fields that a token cannot stand in for, and that no review needs.
const TYPED_FIELDS: [&str; 3] = ["port", "sudo", "timeout"];

type Result<T> = std::result::Result<T, Diagnostic>;

pub fn is_uri(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(SCHEME))
}

pub struct Uri<'a> {
    text: &'a str,
    key: &'a str,
    pub driver: Driver,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Env,
    Vault,
}

impl<'a> Uri<'a> {
    /// The profile is the master file's, or else the one in `nearby`.
    pub fn parse(text: &'a str, config: &Config, nearby: &Map) -> Result<Self> {
        let fault = |cause: String| Diagnostic::cannot("read", text, cause).discreet(true);
        let parts = text
            .strip_prefix(SCHEME)
            .and_then(|rest| rest.split_once('/'));
        let Some((profile, key)) = parts.filter(|(_, key)| !key.is_empty()) else {
            return Err(fault(format!("it must be {SCHEME}PROFILE/KEY")));
        };
        let mut declared = [&config.opts, nearby].into_iter();
        let driver = declared.find_map(|all| all.get(profile)?.get("driver"));
        let driver = match driver.map(Value::to_string).as_deref() {
            Some("env") => Driver::Env,
            None if profile == OF_ENVIRONMENT => Driver::Env,
            Some("vault") => Driver::Vault,
            Some(other) => {
                let cause = format!("salina has the sdb drivers `env` and `vault`, not `{other}`");
                return Err(fault(cause));
            }
            None => {
                let hint =
                    format!("write `{profile}: {{driver: env}}`, or `vault`, in the master file");
                return Err(fault(format!("there is no sdb profile `{profile}`")).hint(hint));
            }
        };
        Ok(Self { text, key, driver })
    }

    /// The value, if there is one, which is masked from now on. Where no secret is read, a token.
    pub fn read(&self, config: &Config) -> Result<Option<Value>> {
        if self.driver == Driver::Env {
            let token =
                || tokens::for_value(&format!("the variable {}", self.key), self.key).into();
            return Ok(if config.is_keyless {
                Some(token())
            } else {
                self.variable()
            });
        }
        let parts = self.key.split_once('?').or(self.key.rsplit_once('/'));
        let (path, key) =
            parts.ok_or_else(|| self.fault("it must name a path, and a key in it"))?;
        Ok(match vault::read(config, path)? {
            Some(secret) => vault::member(&secret, key),
            // With no key, it names a whole secret.
            None => vault::read(config, self.key)?.map(Value::from),
        })
    }

    fn variable(&self) -> Option<Value> {
        let bytes = env::var_os(self.key)?.into_encoded_bytes();
        Some(Value::text_or_bytes(bytes)).inspect(secrets::remember)
    }

    fn fault(&self, cause: &str) -> Diagnostic {
        Diagnostic::cannot("read", self.text, cause).discreet(true)
    }

    pub fn missing(&self) -> Diagnostic {
        self.fault(match self.driver {
            Driver::Env => "the variable is not set",
            Driver::Vault => "Vault has no such secret, or no such key in it",
        })
    }
}

/// Puts what `read` gives in place of each URI within `value`.
fn replace(value: &mut Value, read: &impl Fn(&str) -> Result<Value>) -> Result<()> {
    match value {
        Value::Str(text) if text.starts_with(SCHEME) => *value = read(text)?,
        Value::List(items) => items.iter_mut().try_for_each(|it| replace(it, read))?,
        Value::Map(map) => map.values_mut().try_for_each(|it| replace(it, read))?,
        _ => {}
    }
    Ok(())
}

/// `vault` comes first, since the other settings may need its login.
pub(super) fn resolve_settings(config: &mut Config) -> Result<()> {
    let mut names = Vec::from_iter(
        config
            .opts
            .keys()
            .filter_map(|it| it.as_str().map(String::from)),
    );
    names.sort_by_key(|name| name != "vault");
    for name in names {
        let mut value = config.opts.get(&name).cloned().unwrap_or_default();
        let resolved = replace(&mut value, &|text| read_setting(config, &name, text));
        resolved.map_err(|fault| config.complaint(&name, fault))?;
        config.opts.insert(name, value);
    }
    Ok(())
}

fn read_setting(config: &Config, name: &str, text: &str) -> Result<Value> {
    let uri = Uri::parse(text, config, &Map::new())?;
    let is_needed = unhonoured::is_decisive(name);
    let found = match uri.driver {
        Driver::Vault if name == "vault" => {
            return Err(uri.fault("Vault cannot hold its own login"));
        }
        // A review too has to find the tree and fetch its remotes.
        Driver::Env if is_needed && config.is_keyless => uri.variable().or(uri.read(config)?),
        _ => uri.read(config)?,
    };
    match found {
        Some(value) => Ok(value),
        // The setting's default would take its place, and be another user, tree or source.
        None if is_needed => Err(uri.missing()),
        None => {
            if name != "vault" {
                log::warn!("{}", config.complaint(name, uri.missing()));
            }
            Ok(Value::Null)
        }
    }
}

/// As in Salt, an entry of the roster may hold its own profile.
pub fn resolve_roster(config: &Config, roster: &mut Value) -> Result<()> {
    let Value::Map(entries) = roster else {
        return Ok(());
    };
    // A file of the `dir` roster is one entry, whose fields are visited here as entries are.
    let whole = entries.clone();
    for entry in entries.values_mut() {
        let own = entry.as_map().cloned().unwrap_or_default();
        replace(entry, &|text| {
            let uri =
                Uri::parse(text, config, &own).or_else(|_| Uri::parse(text, config, &whole))?;
            uri.read(config)?.ok_or_else(|| uri.missing())
        })?;
        if let Value::Map(fields) = entry {
            drop_typed_tokens(fields);
        }
    }
    drop_typed_tokens(entries);
    Ok(())
}

fn drop_typed_tokens(fields: &mut Map) {
    for name in TYPED_FIELDS {
        if fields.get_str(name).is_some_and(tokens::is_token) {
            fields.remove(name);
        }
    }
}
