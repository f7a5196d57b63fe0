//! The master file's `x509_signing_policies`. No pillar holds one, since hosts have a say in that.

use super::{Result, refuse};
use crate::arguments;
use crate::config::Config;
use crate::declare::{Arguments, Call};
use crate::matcher::{Kind, Known, Matcher, Subject};
use crate::modules::x509::request::Profile;
use crate::render::Session;
use crate::value::{Map, Value};

const SETTING: &str = "x509_signing_policies";

arguments! {
    /// One signing policy.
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
    /// Fails unless the session's host may use it.
    pub fn for_host(session: &Session, name: &str) -> Result<Self> {
        let config = session.config();
        let Some(written) = config.opts.get(SETTING).and_then(|all| all.get(name)) else {
            return refuse(format!("the master file's `{SETTING}` has no such policy"));
        };
        let complaint = |cause: String| config.complaint(SETTING, cause).to_string();
        let mut fields = Map::new();
        for item in written.as_items() {
            match item {
                Value::Map(more) => fields.extend(more),
                other => {
                    return refuse(complaint(format!(
                        "a policy is a mapping, not {}",
                        other.kind()
                    )));
                }
            }
        }
        // An empty variable must not open the policy to every host.
        if fields
            .get("minions")
            .is_some_and(|minions| !minions.is_truthy())
        {
            return refuse(complaint("`minions` is empty".into()));
        }
        let policy =
            Self::parse(Call::named(fields)).or_else(|why| refuse(complaint(why.to_string())))?;

        let (id, minions) = (Subject::id(session), &policy.minions);
        let matcher = Matcher::new(Kind::Compound, minions, config)
            .or_else(|why| refuse(complaint(format!("`minions` is malformed: {why}"))))?;
        match matcher.judge(&OnlyId(id.clone())) {
            Some(true) => Ok(policy),
            Some(false) => refuse(format!("its `minions` does not match {id}")),
            None => refuse(
                "its `minions` depends on grains or pillar, which a host can sway: match IDs",
            ),
        }
    }
}
