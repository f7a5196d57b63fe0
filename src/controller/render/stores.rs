//! What a template reads from Vault or through `sdb://`.

use super::Session;
use crate::config::sdb::{Driver, Uri};
use crate::config::vault;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::matcher::{Known, Subject};
use crate::protocol::python::Kind;
use crate::value::{Map, Value};

impl Session {
    /// A variable that is not set is null, as in Salt. What Vault lacks is an error.
    pub fn read_sdb(&self, text: &str) -> Result<Value, Diagnostic> {
        self.admit(text)?;
        let profile = text.split('/').nth(2).unwrap_or_default();
        let of_pillar = match Subject::pillar(self, profile) {
            Known::Is(declared) => map! {profile => declared},
            _ => Map::new(),
        };
        let uri = Uri::parse(text, self.config(), &of_pillar)?;
        if uri.driver == Driver::Env {
            return Ok(uri.read(self.config())?.unwrap_or_default());
        }
        self.note_vault();
        uri.read(self.config())?.ok_or_else(|| uri.missing())
    }

    /// The secret at `path`, or one key of it.
    pub fn read_vault(&self, path: &str, key: Option<&str>) -> Result<Option<Value>, Diagnostic> {
        self.admit(path)?;
        self.note_vault();
        let secret = vault::read(self.config(), path)?;
        Ok(match key {
            Some(key) => secret.and_then(|secret| vault::member(&secret, key)),
            None => {
                // Python finds none of its keys in a sealed mapping.
                if self.config().is_keyless {
                    self.note_guess();
                }
                secret.map(Value::from)
            }
        })
    }

    /// A host's Python that passes on such a text has not chosen it.
    fn is_in_plug_in(&self, text: &str) -> bool {
        let quoted = ['"', '\''].map(|quote| format!("{quote}{text}{quote}"));
        let has_it = |bytes: &[u8]| {
            quoted
                .iter()
                .any(|it| String::from_utf8_lossy(bytes).contains(it))
        };
        Kind::ALL
            .into_iter()
            .filter(|(kind, _)| kind.runs_on_hosts())
            .any(|(kind, _)| {
                let index = self.plugins().of_tree(&self.view(false), kind);
                index.files.values().any(|file| has_it(&file.bytes))
            })
    }

    /// The controller's variables and its Vault login are for the tree alone.
    fn admit(&self, address: &str) -> Result<(), Diagnostic> {
        let is_uri = |text: &str| text.contains(':');
        let cause = match self.host_text().wrote(&address.into(), is_uri) {
            _ if self.is_foreign() => {
                "only the tree's own templates may read a secret store".into()
            }
            Some(origin) if !self.is_in_plug_in(address) => {
                format!("{origin} names it, and only the tree may")
            }
            _ => {
                self.note_decryption();
                return Ok(());
            }
        };
        Err(Diagnostic::cannot("read", address, cause))
    }
}
