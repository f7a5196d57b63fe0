//! `x509.private_key_managed`.

use super::{PemFile, unsupported};
use crate::modules::Plan;
use crate::modules::x509::key::{self, Kind};
use crate::system::files::{self, Mode};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

arguments! {
    /// Makes a private key on the host. One of another kind or size is replaced. With an argument
    /// that salina does not support, Salt's own module runs, if the controller has Salt.
    ///
    /// ```yaml
    /// /etc/pki/www.key:
    ///   x509.private_key_managed:
    ///     - algo: ec
    /// ```
    pub(super) struct Managed {
        file: PemFile as Included,
        /// `rsa`, `ec` or `ed25519`.
        algo: String = "rsa",
        /// From 2048, the default, to 8192 for `rsa`. 256, the default, or 384 for `ec`.
        keysize | "bits": Option<u32>,
        /// Makes a new key whenever the state runs. It is meant for a state with `prereq`.
        new: bool = false,
        /// Replaces a file that cannot be read as a key.
        overwrite: bool = false,
    }
    ignores ["cipher", "verbose", "text"]
    lacks ["passphrase"]
}

impl Managed {
    fn kind(&self) -> Result<Kind> {
        Ok(match (self.algo.as_str(), self.keysize) {
            ("rsa", None) => Kind::Rsa(2048),
            ("rsa", Some(bits @ 2048..=8192)) if bits % 8 == 0 => Kind::Rsa(bits),
            ("ec", None) => Kind::Ec(256),
            ("ec", Some(bits @ (256 | 384))) => Kind::Ec(bits),
            ("ed25519", None) => Kind::Ed25519,
            ("ed448", _) => return Err(unsupported("algo: ed448".into())),
            ("rsa" | "ec", Some(bits)) => return Err(unsupported(format!("keysize: {bits}"))),
            ("ed25519", Some(_)) => refuse!("`keysize` does not apply to ed25519"),
            (other, _) => refuse!("`algo` must be rsa, ec or ed25519, not `{other}`"),
        })
    }
}

pub(super) fn validate(state: &Managed) -> Result<()> {
    state.kind()?;
    state.file.validate()
}

pub(super) fn managed(machine: &Observe, state: Managed) -> Result<Plan> {
    let (wanted, mut file) = (state.kind()?, state.file);
    file.mode.get_or_insert(Mode(0o400));
    let name = &file.name;
    let changes = match files::read_optional(&name.0)? {
        None => map! {"created" => name},
        Some(_) if state.new => map! {"replaced" => name},
        Some(text) => match key::public_half(&text).as_ref().and_then(Kind::of) {
            Some(found) if found == wanted => return file.keep(machine, "private key"),
            Some(found) if found.algo() == wanted.algo() => map! {"keysize" => wanted.size()},
            Some(_) => map! {"algo" => wanted.algo()},
            None if state.overwrite => map! {"replaced" => name},
            None => refuse!(
                "{name} is not {}: set `overwrite: True` to replace it",
                key::READABLE
            ),
        },
    };
    let terms = (wanted.algo(), wanted.size());
    file.write("private key", changes, &terms, move |_| wanted.generate())
}
