//! Signatures on a source or on its list of checksums. The host's GnuPG checks those of OpenPGP.

use std::fs::File;
use std::os::fd::AsRawFd;

use super::content::scratch_file;
use super::{Content, Source};
use crate::system::files::FilePath;
use crate::system::handover::{Handover, own_user};
use crate::system::text::Limit;
use crate::system::{Error, Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct Signatures {
        /// The URL or path of the source's detached signature, or `True` for an inline one.
        signature: Limit<Value> as FileUrl = None,
        /// The same for the list of checksums that `source_hash` names.
        source_hash_sig: Limit<Value> as FileUrl = None,
        /// Keys, of which one must have signed. By default, any key that GnuPG knows will do.
        pub(super) signed_by_any: Limit<Vec<String>> as FileUrl = None,
        /// Keys that must all have signed.
        pub(super) signed_by_all: Limit<Vec<String>> as FileUrl = None,
        /// The path or `salt://` URL of a keyring, whose keys are then the only known ones.
        keyring: Limit<String> as FileUrl = None,
        /// GnuPG's home directory.
        gnupghome: Option<FilePath>,
        /// With `gpg`, keys are fingerprints. With `asymmetric`, public keys or their paths or URLs.
        sig_backend: String = "gpg",
    }
}

const ASYMMETRIC: &str = "asymmetric";

/// A path for a file that has no name. No other user can open it.
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

fn wanted(signature: &Limit<Value>) -> Option<&Value> {
    signature.get().filter(|value| value.is_truthy())
}

impl Signatures {
    pub fn are_wanted(&self) -> bool {
        wanted(&self.signature).is_some() || self.covers_list()
    }

    pub fn covers_list(&self) -> bool {
        wanted(&self.source_hash_sig).is_some()
    }

    pub fn validate(&self) -> Result<()> {
        for (name, signature) in [
            ("signature", &self.signature),
            ("source_hash_sig", &self.source_hash_sig),
        ] {
            signature.forbid_blank(name, "no signature would be checked")?;
        }
        if !self.are_wanted() {
            let mut signers = self
                .signed_by_any
                .get()
                .into_iter()
                .chain(self.signed_by_all.get());
            if signers.any(|keys| !keys.is_empty()) {
                refuse!(
                    "`signed_by_any` and `signed_by_all` need `signature` or `source_hash_sig`"
                );
            }
            return Ok(());
        }
        for (name, keys) in [
            ("signed_by_any", &self.signed_by_any),
            ("signed_by_all", &self.signed_by_all),
        ] {
            let is_empty = keys.get().is_some_and(Vec::is_empty);
            let keys = if is_empty { &Limit::Blank } else { keys };
            keys.forbid_blank(name, "any known key would do")?;
        }
        self.keyring
            .forbid_blank("keyring", "the user's own keys would do")?;
        match &*self.sig_backend {
            "gpg" => Ok(()),
            ASYMMETRIC => self.validate_asymmetric(),
            other => refuse!("`sig_backend` must be gpg or asymmetric, not {other}"),
        }
    }

    fn validate_asymmetric(&self) -> Result<()> {
        let mut signatures = [&self.signature, &self.source_hash_sig].into_iter();
        if signatures.any(|signature| signature.get() == Some(&Value::Bool(true))) {
            refuse!(
                "`sig_backend: asymmetric` has no inline signatures: name the signature's file"
            );
        }
        if self
            .signed_by_any
            .get()
            .or(self.signed_by_all.get())
            .is_none()
        {
            refuse!("`sig_backend: asymmetric` needs keys in `signed_by_any` or `signed_by_all`");
        }
        if self.keyring.get().is_some() || self.gnupghome.is_some() {
            refuse!("`keyring` and `gnupghome` are for `sig_backend: gpg`");
        }
        Ok(())
    }

    /// Why GnuPG's status lines do not show the signatures that are asked for, if they do not.
    fn shortfall(&self, status: &str) -> Option<String> {
        let (mut signers, mut is_good) = (Vec::new(), false);
        for line in status.lines().filter_map(|l| l.strip_prefix("[GNUPG:] ")) {
            let words = Vec::from_iter(line.split(' '));
            match words[0] {
                "BADSIG" => return Some("the content is not what was signed".into()),
                "GOODSIG" => is_good = true,
                // This follows the signature of an expired or revoked key too. It names the key
                // that signed, and last that key's primary key.
                "VALIDSIG" if std::mem::take(&mut is_good) => {
                    signers.extend([words.get(1), words.get(10)].into_iter().flatten().copied());
                }
                "NEWSIG" | "EXPSIG" | "EXPKEYSIG" | "REVKEYSIG" | "ERRSIG" => is_good = false,
                _ => {}
            }
        }
        let has_signed = |key: &String| signers.contains(&&*key.replace(' ', "").to_uppercase());
        let mut all = self.signed_by_all.get().into_iter().flatten();
        if signers.is_empty() {
            Some("no known and valid key has signed it".into())
        } else if self
            .signed_by_any
            .get()
            .is_some_and(|any| !any.iter().any(has_signed))
        {
            Some("no key of `signed_by_any` has signed it".into())
        } else {
            let missing = all.find(|key| !has_signed(key))?;
            Some(format!(
                "the key {missing} of `signed_by_all` has not signed it"
            ))
        }
    }
}

impl Source {
    /// Does nothing unless the state has a `signature`.
    pub fn check_signature(&self, machine: &Observe, content: &mut Content) -> Result<()> {
        let Some(signature) = wanted(&self.signatures.signature) else {
            return Ok(());
        };
        // The file is kept whole, so nothing may stand outside what the signature covers.
        if *signature == Value::Bool(true) && has_unsigned_text(&content.bytes(machine)?) {
            return Err(self.unsigned("it has text outside the signed message"));
        }
        let unverified = std::mem::replace(content, Content::Memory(Vec::new()));
        let file = unverified.into_file(machine, &self.destination)?;
        self.verify_signed(machine, &file, signature)?;
        *content = Content::File(file);
        Ok(())
    }

    /// As much of a list of checksums, from this source, as `source_hash_sig` vouches for.
    pub(super) fn signed_part(&self, machine: &Observe, list: Content) -> Result<Content> {
        let Some(signature) = wanted(&self.signatures.source_hash_sig) else {
            return Ok(list);
        };
        let file = list.into_file(machine, &self.destination)?;
        let message = self.verify_signed(machine, &file, signature)?;
        Ok(Content::File(message.unwrap_or(file)))
    }

    /// Returns the signed message, if the signature is an inline one.
    fn verify_signed(&self, machine: &Observe, file: &File, given: &Value) -> Result<Option<File>> {
        match &*self.signatures.sig_backend {
            ASYMMETRIC => self.run_openssl(machine, file, given).map(|()| None),
            _ => self.run_gnupg(machine, file, given),
        }
    }

    fn run_gnupg(&self, machine: &Observe, file: &File, signature: &Value) -> Result<Option<File>> {
        let settings = &self.signatures;
        let user = own_user(machine);
        let mut copies = Handover::default();
        let program = match settings.keyring.text() {
            // gpg passes over `--keyring` where the user's keys are in keyboxd.
            Some(keyring) => {
                let keyring = copies.path(machine, keyring, user.as_deref())?;
                machine.command("gpgv").arg("--keyring").arg(keyring)
            }
            None => machine.command("gpg").args(GPG_OPTIONS),
        };
        let home = settings.gnupghome.iter();
        let program = program.args(home.flat_map(|home| ["--homedir".as_ref(), home.as_os_str()]));
        let program = program.user(user.as_deref()).args(["--status-fd", "1"]);
        let (program, message) = match signature {
            Value::Bool(true) => {
                let message = scratch_file(&self.destination)?;
                (
                    program.args(["--output", &path_of(&message), "--"]),
                    Some(message),
                )
            }
            urls => {
                let mut detached = Vec::new();
                for url in urls.as_items() {
                    let found = self.sibling(&url.to_string()).open(machine)?;
                    found.copy_to(machine, &mut detached)?;
                }
                (program.stdin(detached).args(["--", "-"]), None)
            }
        };
        let output = program.arg(path_of(file)).output()?;
        match settings.shortfall(&output.text()) {
            Some(why) => Err(self.unsigned(&format!("{why}\n{}", output.error_text()))),
            None => Ok(message),
        }
    }

    pub(super) fn unsigned(&self, why: &str) -> Error {
        let shown = self.shown();
        Error::Refused(format!(
            "{shown}: its signature could not be verified: {why}"
        ))
    }
}

/// A key counts because the host has it, and none is fetched for the occasion.
const GPG_OPTIONS: [&str; 7] = [
    "--verify",
    "--batch",
    "--yes",
    "--no-auto-key-retrieve",
    "--no-auto-check-trustdb",
    "--no-random-seed-file",
    "--trust-model=always",
];

fn has_unsigned_text(bytes: &[u8]) -> bool {
    let text = crate::system::files::text_of(bytes);
    let lines = Vec::from_iter(text.trim().lines());
    let start = lines
        .iter()
        .position(|line| line.starts_with("-----BEGIN PGP "));
    let end = lines
        .iter()
        .position(|line| line.starts_with("-----END PGP "));
    start.is_some_and(|start| start > 0 || end != Some(lines.len() - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(verdict: &str) -> String {
        format!(
            "[GNUPG:] NEWSIG\n[GNUPG:] {verdict} 1 A\n[GNUPG:] VALIDSIG AB d t 0 4 0 22 8 00 CD\n"
        )
    }

    #[test]
    fn an_expired_or_revoked_key_vouches_for_nothing() {
        let any_key = Signatures::default();
        assert_eq!(any_key.shortfall(&status("GOODSIG")), None);
        for verdict in ["EXPSIG", "EXPKEYSIG", "REVKEYSIG", "BADSIG", "ERRSIG"] {
            assert!(any_key.shortfall(&status(verdict)).is_some(), "{verdict}");
        }
    }

    #[test]
    fn a_subkey_signs_for_its_primary_key() {
        let by = |key: &str| Signatures {
            signed_by_all: Limit::Given(vec![key.into()]),
            ..Signatures::default()
        };
        assert_eq!(by("c d").shortfall(&status("GOODSIG")), None);
        assert!(by("EF").shortfall(&status("GOODSIG")).is_some());
    }
}
