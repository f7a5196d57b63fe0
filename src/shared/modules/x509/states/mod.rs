//! The `x509` states, and the file that each of them keeps.

pub mod certificate;
mod private_key;

use serde::Serialize;

use crate::declare::ArgumentError;
use crate::modules::file::{Access, Installation, effects};
use crate::modules::{Plan, State, Traits};
use crate::protocol::Outcome;
use crate::system::files::{self, FilePath, Mode};
use crate::system::source::Content;
use crate::system::{Act, Error, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, state};

const TRAITS: Traits = Traits {
    names_path: true,
    yields_to_salt: true,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("x509.certificate_managed", certificate::managed: certificate::Managed, validate = certificate::validate),
    state!("x509.private_key_managed", private_key::managed: private_key::Managed, validate = private_key::validate),
]);

arguments! {
    /// The file of a key or a certificate.
    struct PemFile {
        /// The file's path.
        name: FilePath,
        /// Its owner.
        user: Option<Value>,
        /// Its group.
        group: Option<Value>,
        /// Its mode. That of a key is `0400`, unless given.
        mode: Option<Mode>,
        /// Makes the folders above it.
        makedirs: bool = false,
        /// Their mode.
        dir_mode: Option<Mode>,
        /// `True` or `minion` keeps a copy of a file that is replaced, as `file.managed` does.
        backup: Option<String>,
        /// Must be `pem`.
        encoding: String = "pem",
        /// Must be `True`.
        create: bool = true,
        /// Must be `True`.
        follow_symlinks: bool = true,
    }
    ignores ["show_changes"]
    lacks ["attrs", "check_cmd", "tmp_dir", "tmp_ext", "selinux", "file_encoding", "encoding_errors", "pkcs12_encryption_compat"]
}

fn unsupported(setting: String) -> Error {
    ArgumentError::Unsupported(setting).into()
}

impl PemFile {
    fn validate(&self) -> Result<()> {
        if self.encoding != "pem" {
            Err(unsupported(format!("encoding: {}", self.encoding)))
        } else if !self.create {
            Err(unsupported("create: False".into()))
        } else if !self.follow_symlinks {
            Err(unsupported("follow_symlinks: False".into()))
        } else {
            self.name.require_absolute()
        }
    }

    fn access(&self) -> Access {
        Access::new(self.user.clone(), self.group.clone(), self.mode)
    }

    fn installation(&self, content: Option<String>) -> Installation {
        let access = self.access();
        // The owner of a read-only key must still be able to write in its new folder.
        let usual = access
            .for_folders(None)
            .mode
            .map(|mode| Mode(mode.0 | 0o700));
        Installation {
            name: self.name.clone(),
            content: content.map(|text| Content::Memory(text.into())),
            access,
            makedirs: self.makedirs,
            dir_mode: self.dir_mode.or(usual),
            hides_changes: true,
            backup: self
                .backup
                .as_ref()
                .map(|backup| backup.replace("True", "minion")),
            ..Installation::default()
        }
    }

    /// The content stays, and the owner or the mode may not.
    fn keep(&self, machine: &Observe, what: &str) -> Result<Plan> {
        let plan = self.installation(None).plan(machine)?;
        Ok(match plan.acts() {
            true => plan,
            false => Plan::unchanged(format!("The {what} is in the correct state")),
        })
    }

    /// The file gets what `make` gives, which no preview can know. `terms` stands for it.
    fn write(
        self,
        what: &'static str,
        changes: Map,
        terms: &impl Serialize,
        make: impl FnOnce(&Act) -> Result<String> + 'static,
    ) -> Result<Plan> {
        let path = files::follow(&self.name)?;
        let effect = effects::replacing(&path, &(terms, self.access().fingerprint()));
        let verb = if path.exists() {
            "recreated"
        } else {
            "created"
        };
        let preview = Outcome::pending(format!("The {what} would have been {verb}"));
        let plan = Plan::change(preview.with_changes(changes.clone()), move |machine| {
            self.installation(Some(make(machine)?))
                .plan(machine)?
                .apply(machine)?;
            Ok(Outcome::succeeded(format!("The {what} has been {verb}")).with_changes(changes))
        });
        Ok(plan.touching([effect]))
    }
}
