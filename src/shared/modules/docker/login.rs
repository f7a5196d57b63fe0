//! The login that goes with a pull.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use super::Document;
use super::daemon::dump;
use crate::system::{Observe, Result, files};
use crate::value::{Map, Value, json};
use crate::{arguments, map, refuse};

pub const HUB: &str = "docker.io";

arguments! {
    /// Logins to registries.
    pub struct Logins {
        /// A `username` and a `password` for each registry, or for `hub`. By default the setting
        /// `docker-registries`. For any other registry, what `docker login` saved on the host is used.
        registries: Map as Setting("docker-registries"),
    }
}

impl Logins {
    /// The value of the header `X-Registry-Auth`.
    pub fn header(&self, machine: &Observe, registry: &str) -> Result<Option<String>> {
        let login = match entry_for(&self.registries, registry) {
            Some(entry) => Some(given(entry, registry)?),
            None => saved(machine, registry)?,
        };
        Ok(login.map(|mut login| {
            login.insert("serveraddress", registry);
            URL_SAFE.encode(dump(&login.into()))
        }))
    }
}

fn given(entry: &Value, registry: &str) -> Result<Map> {
    let [username, password] = ["username", "password"].map(|key| entry.at(key));
    if username.is_null() || password.is_null() {
        refuse!("the login for {registry} in `docker-registries` needs a username and a password");
    }
    Ok(map! {"username" => username.to_string(), "password" => password.to_string()})
}

fn saved(machine: &Observe, registry: &str) -> Result<Option<Map>> {
    let variables = machine.variables();
    let in_home = || Some(PathBuf::from(variables.get("HOME")?).join(".docker"));
    let folder = variables.get("DOCKER_CONFIG").map(PathBuf::from);
    let Some(path) = folder.or_else(in_home).map(|it| it.join("config.json")) else {
        return Ok(None);
    };
    let Some(content) = files::read_optional(&path)? else {
        return Ok(None);
    };
    let Ok(config) = json::load_bytes(&content) else {
        refuse!("{} is not JSON", path.display());
    };
    let login = || {
        let entry = entry_for(config.at("auths").as_map()?, registry)?;
        if let token @ Value::Str(_) = entry.at("identitytoken") {
            return Some(map! {"identitytoken" => token});
        }
        let pair = String::from_utf8(STANDARD.decode(entry.text("auth")).ok()?).ok()?;
        let (username, password) = pair.split_once(':')?;
        Some(map! {"username" => username, "password" => password})
    };
    Ok(login())
}

/// The keys are hosts or URLs.
fn entry_for<'a>(logins: &'a Map, registry: &str) -> Option<&'a Value> {
    let is_it = |key: &str| {
        let address = key.split_once("://").map_or(key, |(_, address)| address);
        match address.split('/').next().unwrap_or_default() {
            "hub" | "index.docker.io" | "registry-1.docker.io" => registry == HUB,
            host => host == registry,
        }
    };
    let found = logins.iter().find(|(key, _)| is_it(&key.to_string()));
    found.map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let logins = map! {"https://index.docker.io/v1/" => 1, "https://r.example:5000" => 2};
        assert_eq!(entry_for(&logins, HUB), Some(&1.into()));
        assert_eq!(entry_for(&logins, "r.example:5000"), Some(&2.into()));
        assert_eq!(entry_for(&logins, "r.example"), None);
        assert_eq!(entry_for(&map! {"hub" => 1}, "hub.example"), None);
    }
}
