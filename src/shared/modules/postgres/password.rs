//! Roles' passwords, hashed here so that the server's log never sees them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};

use crate::declare::FromValue;
use crate::system::{Error, Result};
use crate::value::Value;

const SCRAM: &str = "SCRAM-SHA-256$";
const SCRAM_ROUNDS: u32 = 4096;

/// The argument `encrypted`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hashing {
    /// As the server's `password_encryption` says. Where that is MD5, either kind will do.
    #[default]
    Usual,
    Md5,
    Scram,
    /// The server hashes it, as its settings say.
    Server,
}

impl FromValue for Hashing {
    fn from_value(value: Value) -> Result<Self, String> {
        match value.to_string().as_str() {
            "True" => Ok(Self::Usual),
            "md5" => Ok(Self::Md5),
            "scram-sha-256" => Ok(Self::Scram),
            "False" => Ok(Self::Server),
            other => Err(format!("must be md5, scram-sha-256 or False, not {other}")),
        }
    }
}

pub struct Password<'a> {
    pub role: &'a str,
    /// The password, or a hash of it.
    pub text: &'a str,
    pub hashing: Hashing,
}

impl Password<'_> {
    fn is_hash(&self) -> bool {
        let digits = self.text.strip_prefix("md5").unwrap_or_default();
        self.text.starts_with(SCRAM) || (digits.len() == 32 && hex::decode(digits).is_ok())
    }

    fn md5(&self) -> String {
        format!(
            "md5{}",
            hex::encode(Md5::digest(format!("{}{}", self.text, self.role)))
        )
    }

    /// The verifier of RFC 5802.
    fn scram(&self, salt: &[u8], rounds: u32) -> Option<String> {
        let keyed = |key: &[u8]| Hmac::<Sha256>::new_from_slice(key).ok();
        let sign = |key: &Hmac<Sha256>, message: &[u8]| {
            key.clone().chain_update(message).finalize().into_bytes()
        };
        // Like the server and its clients, this takes a password as it is if SASLprep refuses it.
        let prepared = stringprep::saslprep(self.text).unwrap_or_default();
        let prepared = if prepared.is_empty() {
            self.text
        } else {
            &prepared
        };
        let password = keyed(prepared.as_bytes())?;
        let mut block = sign(&password, &[salt, &[0, 0, 0, 1]].concat());
        let mut salted = block;
        for _ in 1..rounds {
            block = sign(&password, &block);
            salted
                .iter_mut()
                .zip(block)
                .for_each(|(sum, byte)| *sum ^= byte);
        }
        let salted = keyed(&salted)?;
        let (stored, server) = (
            Sha256::digest(sign(&salted, b"Client Key")),
            sign(&salted, b"Server Key"),
        );
        let [salt, stored, server] =
            [salt, &stored, &server].map(|bytes| BASE64_STANDARD.encode(bytes));
        Some(format!("{SCRAM}{rounds}:{salt}${stored}:{server}"))
    }

    /// What goes in the SQL.
    pub fn to_store(&self) -> Result<String> {
        match self.hashing {
            _ if self.is_hash() => Ok(self.text.into()),
            Hashing::Server => Ok(self.text.into()),
            Hashing::Md5 | Hashing::Usual => Ok(self.md5()),
            Hashing::Scram => {
                let mut salt = [0; 16];
                let verifier = getrandom::fill(&mut salt)
                    .ok()
                    .and_then(|()| self.scram(&salt, SCRAM_ROUNDS));
                verifier.ok_or(Error::Refused("cannot hash the password".into()))
            }
        }
    }

    pub fn is_stored_as(&self, stored: &str) -> bool {
        let with_same_salt = || {
            let (rounds, salt) = stored
                .strip_prefix(SCRAM)?
                .split('$')
                .next()?
                .split_once(':')?;
            self.scram(&BASE64_STANDARD.decode(salt).ok()?, rounds.parse().ok()?)
        };
        stored == self.text
            || (self.hashing != Hashing::Scram && stored == self.md5())
            || (self.hashing != Hashing::Md5 && with_same_salt().as_deref() == Some(stored))
    }
}
