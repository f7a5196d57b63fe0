//! Public keys as OpenSSH writes them.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use crate::declare::{FromValue, Role};
use crate::refuse;
use crate::system::files::Algorithm;
use crate::system::text::split_word;
use crate::system::{IoContext, Result};
use crate::value::Value;

/// A line of `authorized_keys`. In `known_hosts`, the host names stand where the options do.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub options: String,
    pub kind: String,
    /// In Base64.
    pub blob: String,
    pub comment: String,
}

fn is_kind(word: &str) -> bool {
    let starts = ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-", "rsa-sha2-"];
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-@.".contains(c);
    starts.iter().any(|start| word.starts_with(start)) && word.chars().all(is_allowed)
}

/// OpenSSH's name for a kind of key, given that or one of Salt's short forms.
pub fn full_kind(kind: &str) -> Result<&str> {
    Ok(match kind {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_kind(full) => full,
        _ => refuse!("Incorrect encryption key type '{kind}'."),
    })
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        if line.starts_with('#') {
            return None;
        }
        let (mut is_quoted, mut is_escaped) = (false, false);
        let ends_options = |c: char| {
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = c == '\\';
            c.is_whitespace() && !is_quoted
        };
        let (first, rest) = line.split_once(ends_options)?;
        let (options, rest) = match is_kind(split_word(rest).0) {
            true => (first, rest),
            false => ("", line),
        };
        let (kind, rest) = split_word(rest);
        let (blob, comment) = split_word(rest);
        (is_kind(kind) && !blob.is_empty()).then(|| Self {
            options: options.into(),
            kind: kind.into(),
            blob: blob.into(),
            comment: comment.into(),
        })
    }

    /// Refuses a key whose line would not read back as the same key.
    pub fn checked(self) -> Result<Self> {
        let read_back = Self::parse(&self.to_string());
        if read_back.is_none_or(|read| read != self) || BASE64_STANDARD.decode(&self.blob).is_err()
        {
            refuse!("Invalid public ssh key, most likely has spaces or invalid syntax");
        }
        Ok(self)
    }

    fn digest(&self, algorithm: Algorithm) -> Result<Vec<u8>> {
        let bytes = BASE64_STANDARD.decode(&self.blob).unwrap_or_default();
        let checksum = algorithm.of(bytes.as_slice()).doing("hash", "a key")?;
        Ok(hex::decode(checksum.digits).unwrap_or_default())
    }

    /// Salt's form: pairs of hex digits with colons between them.
    pub fn fingerprint(&self, hash: FingerprintHash) -> Result<String> {
        let pairs: Vec<_> = self
            .digest(hash.0)?
            .iter()
            .map(|b| format!("{b:02x}"))
            .collect();
        Ok(pairs.join(":"))
    }

    /// Takes Salt's form and OpenSSH's `SHA256:...`.
    pub fn has_fingerprint(&self, wanted: &str, hash: FingerprintHash) -> Result<bool> {
        Ok(match wanted.strip_prefix("SHA256:") {
            Some(wanted) => {
                BASE64_STANDARD_NO_PAD.encode(self.digest(Algorithm::Sha256)?) == wanted
            }
            None => self.fingerprint(hash)?.eq_ignore_ascii_case(wanted),
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.options.is_empty() {
            write!(out, "{} ", self.options)?;
        }
        write!(out, "{} {} {}", self.kind, self.blob, self.comment)
    }
}

/// The argument `fingerprint_hash_type`.
#[derive(Clone, Copy)]
pub struct FingerprintHash(Algorithm);

impl FromValue for FingerprintHash {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        match value.to_string().to_lowercase().as_str() {
            "" | "sha256" => Ok(Self(Algorithm::Sha256)),
            "md5" => Ok(Self(Algorithm::Md5)),
            "sha1" => Ok(Self(Algorithm::Sha1)),
            "sha512" => Ok(Self(Algorithm::Sha512)),
            other => Err(format!("must be md5, sha1, sha256 or sha512, not {other}")),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self(Algorithm::Sha256))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_option_may_hold_what_looks_like_a_key() {
        let options = r#"command="echo \" ssh-rsa AAAA",no-pty"#;
        let key = Key::parse(&format!("{options} ssh-ed25519 BBBB at  home")).unwrap();
        assert_eq!((&*key.options, &*key.blob), (options, "BBBB"));
        assert_eq!(key.comment, "at  home");
    }

    #[test]
    fn options_cannot_smuggle_in_another_key() {
        let mut key = Key::parse("ssh-ed25519 BBBB").unwrap();
        key.options = "ssh-rsa AAAA".into();
        assert!(key.checked().is_err());
    }
}
