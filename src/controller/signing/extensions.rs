//! Extensions, from the words that OpenSSL's and Salt's settings have for them.

use sha1::{Digest, Sha1};
use x509_cert::der::Encode;
use x509_cert::der::asn1::OctetString;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::{Extension, pkix};
use x509_cert::{SubjectPublicKeyInfo, TbsCertificate};

use super::names::Name;
use super::{Result, refuse};
use crate::modules::x509::certificate::{KEY_USAGES, PURPOSES};
use crate::value::Value;

/// One extension's setting: text with commas, a list, or a mapping.
pub struct Words {
    is_critical: bool,
    words: Vec<String>,
}

fn unknown<T>(extension: &str, word: &str) -> Result<T> {
    refuse(format!("`{extension}` cannot have {word:?}"))
}

fn key_id(key: &SubjectPublicKeyInfo) -> Result<OctetString> {
    Ok(OctetString::new(
        Sha1::digest(key.subject_public_key.raw_bytes()).to_vec(),
    )?)
}

impl Words {
    pub fn of(setting: &Value) -> Self {
        let of_item = |item: &Value| match item {
            Value::Map(map) => map
                .iter()
                .map(|(key, value)| format!("{key}:{value}"))
                .collect(),
            other => vec![other.to_string()],
        };
        let mut words: Vec<String> = match setting {
            Value::Str(text) => text.split(',').map(|word| word.trim().into()).collect(),
            other => other.as_items().iter().flat_map(of_item).collect(),
        };
        let is_critical = words
            .iter()
            .any(|word| word == "critical" || word == "critical:True");
        words.retain(|word| {
            !["critical", "critical:True", "critical:False"].contains(&word.as_str())
        });
        Self { is_critical, words }
    }

    fn encode<T: AssociatedOid + Encode>(&self, value: T) -> Result<Extension> {
        if self.words.is_empty() {
            let name = crate::modules::x509::certificate::extension_name(T::OID);
            return refuse(format!("`{name}` is empty"));
        }
        Ok(Extension {
            extn_id: T::OID,
            critical: self.is_critical,
            extn_value: OctetString::new(value.to_der()?)?,
        })
    }

    pub fn names(&self) -> Result<Vec<Name>> {
        self.words
            .iter()
            .map(|word| Name::alternative(word))
            .collect()
    }

    pub fn subject_alt_name(&self) -> Result<Extension> {
        let names = self
            .names()?
            .iter()
            .map(Name::encode)
            .collect::<Result<_>>()?;
        self.encode(pkix::SubjectAltName(names))
    }

    pub fn basic_constraints(&self, may_be_ca: bool) -> Result<Extension> {
        let mut wanted = pkix::BasicConstraints {
            ca: false,
            path_len_constraint: None,
        };
        for word in &self.words {
            let plain = word.to_lowercase().replace(' ', "");
            match plain.split_once(':').unwrap_or_default() {
                ("ca", "false") => wanted.ca = false,
                ("ca", "true") if may_be_ca => wanted.ca = true,
                ("ca", "true") => {
                    return refuse(
                        "only the policy may say `CA:true`, since a CA can sign any name",
                    );
                }
                ("pathlen", length) => {
                    wanted.path_len_constraint = Some(
                        length
                            .parse()
                            .or_else(|_| unknown("basicConstraints", word))?,
                    );
                }
                _ => return unknown("basicConstraints", word),
            }
        }
        if !wanted.ca && wanted.path_len_constraint.is_some() {
            return refuse("`pathlen` needs `CA:true`");
        }
        self.encode(wanted)
    }

    pub fn key_usage(&self) -> Result<Extension> {
        let mut wanted = pkix::KeyUsage(Default::default());
        // Salt's own example has only a space after `critical`.
        let (mut is_critical, words) = (self.is_critical, self.words.clone());
        for word in self.words.iter().flat_map(|words| words.split_whitespace()) {
            match KEY_USAGES.iter().find(|(name, _)| *name == word) {
                Some((_, usage)) => wanted.0 |= *usage,
                None if word == "critical" => is_critical = true,
                None => return unknown("keyUsage", word),
            }
        }
        let words = if wanted.0.is_empty() {
            Vec::new()
        } else {
            words
        };
        Self { is_critical, words }.encode(wanted)
    }

    pub fn extended_key_usage(&self) -> Result<Extension> {
        let purpose = |word: &String| match PURPOSES.iter().find(|(name, _)| name == word) {
            Some((_, oid)) => Ok(*oid),
            None => word.parse().or_else(|_| unknown("extendedKeyUsage", word)),
        };
        self.encode(pkix::ExtendedKeyUsage(
            self.words.iter().map(purpose).collect::<Result<_>>()?,
        ))
    }

    pub fn subject_key_identifier(&self, key: &SubjectPublicKeyInfo) -> Result<Extension> {
        match self.words == ["hash"] && !self.is_critical {
            true => self.encode(pkix::SubjectKeyIdentifier(key_id(key)?)),
            false => refuse("`subjectKeyIdentifier` must be `hash`"),
        }
    }

    pub fn authority_key_identifier(&self, ca: &TbsCertificate) -> Result<Extension> {
        let mut wanted = pkix::AuthorityKeyIdentifier::default();
        let has_key_id = self.words.iter().any(|word| word.starts_with("keyid"));
        for word in &self.words {
            match word.replace(' ', "").as_str() {
                "keyid" | "keyid:always" => {
                    wanted.key_identifier =
                        Some(match ca.get_extension::<pkix::SubjectKeyIdentifier>()? {
                            Some((_, own)) => own.0,
                            None => key_id(ca.subject_public_key_info())?,
                        });
                }
                "issuer" if has_key_id => {}
                "issuer" | "issuer:always" => {
                    wanted.authority_cert_issuer =
                        Some(vec![GeneralName::DirectoryName(ca.issuer().clone())]);
                    wanted.authority_cert_serial_number = Some(ca.serial_number().clone());
                }
                _ => return unknown("authorityKeyIdentifier", word),
            }
        }
        self.encode(wanted)
    }
}
