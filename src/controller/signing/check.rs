//! What would keep a certificate from being signed, found without a host or the CA's key.

use super::authority::Authority;
use super::draft::Draft;
use super::policy::{Policy, SETTING};
use super::{Error, Result, admit};
use crate::config::Config;
use crate::diagnostic::{Finding, Severity};
use crate::render::Session;
use crate::value::{Map, Value};

impl Error {
    fn severity(&self) -> Severity {
        match self {
            // A checkout in CI may well lack it.
            Self::NoFile(_) => Severity::Unchecked,
            // The name may come from a grain that was only guessed.
            Self::NotAllowed(_) => Severity::Warning,
            Self::Refused(_) | Self::Argument(_) | Self::Encoding(_) => Severity::Error,
        }
    }
}

/// Of every policy, used or not.
pub fn policies(config: &Config) -> Vec<Finding> {
    let all = match config.setting::<Map>(SETTING) {
        Ok(all) => all,
        Err(fault) => return vec![Severity::Error.of(fault)],
    };
    let check = |name: &str| -> Result<()> {
        let policy = Policy::read(config, name)?;
        let authority = Authority::load(config, &policy)?;
        Draft::new(&policy, &policy.profile, &authority)?
            .terms()
            .map(drop)
    };
    let finding = |name: String| {
        let why = check(&name).err()?;
        let fault = config.complaint(SETTING, format!("in the policy `{name}`, {why}"));
        Some(why.severity().of(fault))
    };
    all.keys()
        .map(Value::to_string)
        .filter_map(finding)
        .collect()
}

/// Of the state with these arguments, on the session's host.
pub fn state(session: &Session, arguments: &Map) -> Option<(Severity, String)> {
    let check = || -> Result<()> {
        let (state, policy) = admit(session, arguments)?;
        let authority = Authority::load(session.config(), &policy)?;
        Draft::new(&policy, &state.profile, &authority)?
            .terms()
            .map(drop)
    };
    let why = check().err()?;
    Some((why.severity(), why.explain(arguments)))
}
