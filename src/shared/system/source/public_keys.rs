//! Bare signatures by RSA, ECDSA and EdDSA keys, checked by the host's OpenSSL.

use std::fs::File;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::signatures::path_of;
use super::{Content, Location, Source};
use crate::refuse;
use crate::system::handover::own_user;
use crate::system::{Error, Observe, Result};
use crate::value::Value;

const PEM_START: &str = "-----BEGIN ";

/// The object identifier that names a key's algorithm, in DER, and how `openssl` verifies with it.
const SCHEMES: [(&[u8], &str); 4] = [
    (
        b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01",
        "dgst -sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:-2 -keyform DER \
         -verify KEY -signature SIGNATURE FILE",
    ),
    (
        b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01",
        "dgst -sha256 -keyform DER -verify KEY -signature SIGNATURE FILE",
    ),
    (b"\x06\x03\x2b\x65\x70", EDDSA),
    (b"\x06\x03\x2b\x65\x71", EDDSA),
];
const EDDSA: &str =
    "pkeyutl -verify -rawin -pubin -keyform DER -inkey KEY -sigfile SIGNATURE -in FILE";
/// The algorithm's identifier ends within so many bytes of a key's start.
const HEADER: usize = 20;

impl Source {
    /// Fails unless the keys of `signed_by_any` and `signed_by_all` made some of `given` for `file`.
    pub(super) fn run_openssl(&self, machine: &Observe, file: &File, given: &Value) -> Result<()> {
        let read = |given: &Value| self.bare_signature(machine, &given.to_string());
        let signatures = given.as_items().iter().map(read);
        let signatures = signatures.collect::<Result<Vec<_>>>()?;
        // A key that cannot be read has signed nothing, and another of `signed_by_any` still may have.
        let objection = |argument: &str, (key, number): (&String, usize)| match self.require_signed(
            machine,
            file,
            key,
            &signatures,
        ) {
            Ok(()) => Ok(None),
            Err(Error::Unlinked) => Err(Error::Unlinked),
            Err(why) => Ok(Some(format!("key {number} of `{argument}`: {why}"))),
        };
        let objections = |argument, keys: Option<&Vec<String>>| {
            let keys = keys.into_iter().flatten().zip(1..);
            let each = keys.map(|key| objection(argument, key));
            each.collect::<Result<Vec<_>>>()
        };
        let mut found = objections("signed_by_any", self.signatures.signed_by_any.get())?;
        if found.contains(&None) {
            found.clear();
        }
        found.extend(objections(
            "signed_by_all",
            self.signatures.signed_by_all.get(),
        )?);
        match Vec::from_iter(found.into_iter().flatten()).join("\n") {
            why if why.is_empty() => Ok(()),
            why => Err(self.unsigned(&why)),
        }
    }

    fn require_signed(
        &self,
        machine: &Observe,
        file: &File,
        key: &str,
        signatures: &[File],
    ) -> Result<()> {
        let key = self.public_key(machine, key)?;
        let header = key.get(..HEADER).unwrap_or_default();
        let is_named = |(name, _): &(&[u8], &str)| memchr::memmem::find(header, name).is_some();
        let Some((_, words)) = SCHEMES.into_iter().find(is_named) else {
            refuse!("it is no RSA, ECDSA, Ed25519 or Ed448 key");
        };
        let key = Content::Memory(key).into_file(machine, &self.destination)?;
        let mut complaint = String::new();
        for signature in signatures {
            let words = words.split(' ').map(|word| match word {
                "KEY" => path_of(&key),
                "SIGNATURE" => path_of(signature),
                "FILE" => path_of(file),
                word => word.into(),
            });
            let openssl = machine.command("openssl").args(words);
            let output = openssl.user(own_user(machine).as_deref()).output()?;
            if output.succeeded() {
                return Ok(());
            }
            complaint = output.complaint();
        }
        let said = complaint.lines().next().unwrap_or_default();
        refuse!("it has not signed this content (openssl: {said})")
    }

    /// In DER.
    fn public_key(&self, machine: &Observe, given: &str) -> Result<Vec<u8>> {
        let source = self.sibling(given);
        let key = if given.contains(PEM_START) {
            given.into()
        } else if !given.starts_with('/') && !given.contains("://") {
            let decoded = hex::decode(given).ok();
            let base64 = || from_base64(given.trim_start_matches("b64:").as_bytes());
            decoded.or_else(base64).unwrap_or_default()
        } else if source.location()? == Location::Web
            && (self.skip_ssl_check || !given.starts_with("https://"))
        {
            refuse!("whoever can alter the download could alter this key: keep it in the tree");
        } else {
            source.open(machine)?.bytes(machine)?
        };
        let is_pem = memchr::memmem::find(&key, PEM_START.as_bytes()).is_some();
        let form = if is_pem { "PEM" } else { "DER" };
        let words = ["pkey", "-pubin", "-inform", form, "-outform", "DER"];
        let output = machine.command("openssl").args(words).stdin(key).output()?;
        if !output.succeeded() {
            refuse!("it is no public key, nor the path or URL of one");
        }
        Ok(output.stdout)
    }

    /// `given` is a signature in base64, or the URL or path of one in base64 or raw.
    fn bare_signature(&self, machine: &Observe, given: &str) -> Result<File> {
        // A path, too, may be valid base64.
        let inline =
            from_base64(given.as_bytes()).filter(|_| !std::path::Path::new(given).is_file());
        let bytes = match inline {
            Some(bytes) => bytes,
            None => {
                let bytes = self.sibling(given).open(machine)?.bytes(machine)?;
                from_base64(&bytes).unwrap_or(bytes)
            }
        };
        Content::Memory(bytes).into_file(machine, &self.destination)
    }
}

fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let joined = Vec::from_iter(text.iter().copied().filter(|c| !c.is_ascii_whitespace()));
    BASE64_STANDARD.decode(joined).ok()
}
