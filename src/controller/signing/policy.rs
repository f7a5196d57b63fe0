//! The master file's `x509_signing_policies`. No pillar holds one, since hosts have a say in that.

use super::extensions::Words;
use super::names::Name;
use super::{Result, refuse};
use crate::arguments;
use crate::config::Config;
use crate::declare::{Arguments, Call};
use crate::matcher::{Kind, Known, Matcher, Subject};
use crate::modules::x509::request::Profile;
use crate::value::{Map, Value};

pub(super) const SETTING: &str = "x509_signing_policies";

arguments! {
    /// Maps a name to a policy, under which the controller signs [certificates](../certificates.md).
    ///
    /// ```yaml
    /// x509_signing_policies:
    ///   web: {signing_cert: ca.crt, signing_private_key: ca.key, allowed_names: ['{id}.example.com']}
    /// ```
    pub(super) struct Policy {
        /// The CA's certificate: a path on the controller, or PEM text.
        pub signing_cert: String,
        /// Its key: the same, or an `sdb://` address of PEM text.
        pub signing_private_key: String,
        /// The passphrase, or an `sdb://` address of it.
        pub signing_private_key_passphrase: Option<String>,
        /// The hosts that may use it, as a target that goes by IDs.
        minions: String = "*",
        /// The names that a state may ask for.
        pub allowed_names: Vec<String> = vec!["{id}".to_owned()],
        pub profile: Profile as Included,
    }
}

#[cfg(test)]
pub const REFERENCE: (&str, &crate::declare::Signature) =
    (SETTING, <Policy as Arguments>::SIGNATURE);

pub fn has_policies(config: &Config) -> bool {
    config.opts.is_set(SETTING)
}

/// A host, with nothing that it could have claimed.
struct OnlyId(String);

impl Subject for OnlyId {
    fn id(&self) -> String {
        self.0.clone()
    }

    fn grain(&self, _: &str) -> Known {
        Known::Unknown
    }

    fn pillar(&self, _: &str) -> Known {
        Known::Unknown
    }
}

impl Policy {
    pub fn read(config: &Config, name: &str) -> Result<Self> {
        let Some(written) = config.opts.get(SETTING).and_then(|all| all.get(name)) else {
            return refuse(format!("the master file's `{SETTING}` has no such policy"));
        };
        let mut fields = Map::new();
        for item in written.as_items() {
            match item {
                Value::Map(more) => fields.extend(more),
                other => return refuse(format!("a policy is a mapping, not {}", other.kind())),
            }
        }
        // An empty variable must not open the policy to every host.
        if fields
            .get("minions")
            .is_some_and(|minions| !minions.is_truthy())
        {
            return refuse("its `minions` is empty");
        }
        let policy = Self::parse(Call::named(fields))
            .or_else(|why| refuse(format!("its settings in the master file are wrong: {why}")))?;
        policy.matcher(config)?;
        Ok(policy)
    }

    fn matcher(&self, config: &Config) -> Result<Matcher> {
        Matcher::new(Kind::Compound, &self.minions, config)
            .or_else(|why| refuse(format!("its `minions` is malformed: {why}")))
    }

    /// Fails unless this host may have a certificate with the names in `state`.
    pub fn admit(&self, config: &Config, id: &str, state: &Profile) -> Result<()> {
        match self.matcher(config)?.judge(&OnlyId(id.into())) {
            Some(true) => {}
            Some(false) => return refuse(format!("its `minions` does not match {id}")),
            None => {
                return refuse(
                    "its `minions` depends on grains or pillar, which a host can sway: match IDs",
                );
            }
        }
        let fixed = &self.profile;
        let common = state.CN.as_deref().filter(|_| fixed.CN.is_none());
        let mut asked = Vec::from_iter(common.map(Name::common));
        if let (Some(alternatives), None) = (&state.subjectAltName, &fixed.subjectAltName) {
            asked.extend(Words::of(alternatives).names()?);
        }
        if asked.is_empty() && fixed.CN.is_none() && fixed.subjectAltName.is_none() {
            return refuse("the certificate names nobody: give `CN` or `subjectAltName`");
        }
        let allowed = &self.allowed_names;
        asked
            .iter()
            .try_for_each(|name| name.require_allowed(allowed, id))
    }
}
