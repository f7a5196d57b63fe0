//! Reading and writing access policies. Whoever may write one can give themselves every secret.

use super::{Error, client};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::value::pattern::glob;

const WRITERS: &str = "vault_policy_writers";

/// One policy, on behalf of a host that may manage it.
pub struct Policy<'a> {
    config: &'a Config,
    name: &'a str,
}

impl<'a> Policy<'a> {
    pub fn for_host(config: &'a Config, id: &str, name: &'a str) -> Result<Self, Diagnostic> {
        let policy = Self { config, name };
        let writers = config.setting::<Option<Vec<String>>>(WRITERS)?;
        if !writers.iter().flatten().any(|pattern| glob(pattern, id)) {
            let cause = format!("the master file's `{WRITERS}` does not name {id}");
            let hint = "add the host there, if it may be trusted with all that is in Vault";
            return Err(policy.cannot("manage", cause).hint(hint.to_owned()));
        }
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(policy.cannot("manage", "a part of its name is empty, `.` or `..`"));
        }
        Ok(policy)
    }

    fn cannot(&self, verb: &str, cause: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::cannot(verb, format!("the Vault policy `{}`", self.name), cause)
    }

    fn path(&self) -> String {
        format!("sys/policies/acl/{}", self.name)
    }

    pub fn read(&self) -> Result<Option<String>, Diagnostic> {
        let found = client(self.config)?.get(&self.path());
        let found = found.map_err(|why| self.cannot("read", why))?;
        Ok(found.and_then(|found| Some(found.get("policy")?.to_string())))
    }

    pub fn write(&self, rules: &str) -> Result<(), Diagnostic> {
        match client(self.config)?.post(&self.path(), map! {"policy" => rules}) {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(self.cannot("write", Error::NoSuchPath)),
            Err(why) => Err(self.cannot("write", why)),
        }
    }
}
