//! What a state and its policy say that a certificate is to be.

use std::time::{Duration, SystemTime};

use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::{Any, Decode, Encode, Tag, TagNumber};
use x509_cert::ext::Extension;
use x509_cert::name::RdnSequence;
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::Validity;
use x509_cert::{Certificate, SubjectPublicKeyInfo, Version};

use super::authority::{Authority, Scheme};
use super::extensions::Words;
use super::policy::Policy;
use super::{Result, refuse};
use crate::map;
use crate::modules::x509::certificate::{self, ATTRIBUTES, extension_name, name_as_text};
use crate::modules::x509::request::Profile;
use crate::protocol::Fingerprint;
use crate::value::{Map, Value};

/// A new certificate must be valid at once, also to a peer whose clock is a little behind.
const BACKDATING: Duration = Duration::from_mins(5);

pub struct Draft<'a> {
    authority: &'a Authority,
    pub scheme: Scheme,
    subject: x509_cert::name::Name,
    /// Without the one that depends on the host's key.
    extensions: Vec<Extension>,
    key_identifier: Option<Words>,
    days_valid: u16,
}

impl<'a> Draft<'a> {
    /// The names are taken as they are: [`Policy::admit`] judges them.
    pub fn new(policy: &Policy, state: &Profile, authority: &'a Authority) -> Result<Self> {
        let fixed = &policy.profile;
        let words = |pick: fn(&Profile) -> &Option<Value>| {
            pick(fixed).as_ref().or(pick(state).as_ref()).map(Words::of)
        };
        let alternatives = words(|it| &it.subjectAltName);

        let ca = authority.certificate.tbs_certificate();
        let may_be_ca = fixed.basicConstraints.is_some();
        let extensions = [
            words(|it| &it.basicConstraints).map(|words| words.basic_constraints(may_be_ca)),
            words(|it| &it.keyUsage).map(|words| words.key_usage()),
            words(|it| &it.extendedKeyUsage).map(|words| words.extended_key_usage()),
            words(|it| &it.authorityKeyIdentifier).map(|words| words.authority_key_identifier(ca)),
            alternatives.map(|words| words.subject_alt_name()),
        ];
        let days_valid = fixed.days_valid.or(state.days_valid).unwrap_or(365);
        if days_valid == 0 {
            return refuse("`days_valid` must be at least 1");
        }
        Ok(Self {
            authority,
            scheme: authority.scheme(fixed.digest.as_deref().or(state.digest.as_deref()))?,
            subject: subject(fixed, state)?,
            extensions: extensions.into_iter().flatten().collect::<Result<_>>()?,
            key_identifier: words(|it| &it.subjectKeyIdentifier),
            days_valid,
        })
    }

    fn extensions_for(&self, key: &SubjectPublicKeyInfo) -> Result<Vec<Extension>> {
        let own = self
            .key_identifier
            .as_ref()
            .map(|words| words.subject_key_identifier(key));
        Ok(self
            .extensions
            .iter()
            .cloned()
            .chain(own.transpose()?)
            .collect())
    }

    pub fn terms(&self) -> Result<Fingerprint> {
        let ca = &self.authority.certificate;
        let extensions = self.extensions_for(ca.tbs_certificate().subject_public_key_info())?;
        let parts = [ca.to_der()?, self.subject.to_der()?, extensions.to_der()?];
        Ok(Fingerprint::of(&(
            parts,
            self.days_valid,
            self.scheme.digest,
        )))
    }

    /// Salt's changes. `key` is `None` if the host has none yet.
    pub fn compare(
        &self,
        current: &Certificate,
        key: Option<&SubjectPublicKeyInfo>,
        days_remaining: Option<u16>,
    ) -> Result<Map> {
        let (found, mut changes) = (current.tbs_certificate(), Map::new());
        let days_remaining = days_remaining.unwrap_or((self.days_valid / 3).min(90));
        if certificate::expires_within(current, days_remaining.into()) {
            changes.insert("expiration", true);
        }
        if key != Some(found.subject_public_key_info()) {
            changes.insert("private_key", true);
        }
        if !self.authority.has_signed(current)? {
            changes.insert("signing_private_key", true);
        } else if current.signature_algorithm().oid != self.scheme.oid {
            changes.insert("digest", self.scheme.digest);
        }
        let issuer = self.authority.certificate.tbs_certificate().subject();
        for (role, wanted, found) in [
            ("subject_name", &self.subject, found.subject()),
            ("issuer_name", issuer, found.issuer()),
        ] {
            if name_as_text(wanted) != name_as_text(found) {
                changes.insert(role, name_as_text(wanted));
            }
        }

        let wanted = self.extensions_for(key.unwrap_or(found.subject_public_key_info()))?;
        let found = found.extensions().map_or(&[][..], Vec::as_slice);
        let is_in =
            |all: &[Extension], one: &Extension| all.iter().any(|it| it.extn_id == one.extn_id);
        let names = |all: &[Extension], test: &dyn Fn(&Extension) -> bool| {
            Value::from_iter(
                all.iter()
                    .filter(|one| test(one))
                    .map(|one| extension_name(one.extn_id)),
            )
        };
        let extensions = map! {
            "added" => names(&wanted, &|one| !is_in(found, one)),
            "changed" => names(&wanted, &|one| is_in(found, one) && !found.contains(one)),
            "removed" => names(found, &|one| !is_in(&wanted, one)),
        };
        if extensions.values().any(Value::is_truthy) {
            changes.insert("extensions", extensions);
        }
        Ok(changes)
    }

    /// RFC 5280's `TBSCertificate`, for this key and from now on.
    pub fn encode(&self, key: &SubjectPublicKeyInfo) -> Result<Vec<u8>> {
        let mut serial = [0; 19];
        getrandom::fill(&mut serial)
            .or_else(|why| refuse(format!("there is no randomness: {why}")))?;
        let serial: SerialNumber = SerialNumber::new(&serial)?;
        let now = SystemTime::now();
        let end = now + Duration::from_hours(24) * self.days_valid.into();
        let validity: Validity = Validity::new((now - BACKDATING).try_into()?, end.try_into()?);
        let explicit = |number, der: Vec<u8>| {
            Any::new(
                Tag::ContextSpecific {
                    constructed: true,
                    number: TagNumber(number),
                },
                der,
            )?
            .to_der()
        };
        let mut fields = vec![
            explicit(0, Version::V3.to_der()?)?,
            serial.to_der()?,
            self.scheme.identifier().to_der()?,
            self.authority
                .certificate
                .tbs_certificate()
                .subject()
                .to_der()?,
            validity.to_der()?,
            self.subject.to_der()?,
            key.to_der()?,
        ];
        let extensions = self.extensions_for(key)?;
        if !extensions.is_empty() {
            fields.push(explicit(3, extensions.to_der()?)?);
        }
        Ok(Any::new(Tag::Sequence, fields.concat())?.to_der()?)
    }
}

fn subject(fixed: &Profile, state: &Profile) -> Result<x509_cert::name::Name> {
    let mut parts = RdnSequence::default();
    for (key, oid) in ATTRIBUTES {
        let given = |profile: &Profile| match key {
            "C" => profile.C.clone(),
            "ST" => profile.ST.clone(),
            "L" => profile.L.clone(),
            "O" => profile.O.clone(),
            "OU" => profile.OU.clone(),
            "CN" => profile.CN.clone(),
            _ => None,
        };
        let Some(text) = given(fixed).or(given(state)) else {
            continue;
        };
        let (length, is_control) = (text.chars().count(), text.contains(char::is_control));
        let tag = match key {
            "C" if length == 2 && text.chars().all(|c| c.is_ascii_alphabetic()) => {
                Tag::PrintableString
            }
            "C" => return refuse(format!("`C` must be two letters, not {text:?}")),
            "CN" if length > 64 => return refuse("`CN` is longer than 64 characters"),
            _ if length == 0 || is_control => {
                return refuse(format!("`{key}` is empty or has a control character"));
            }
            _ => Tag::Utf8String,
        };
        let value = Any::new(tag, text.into_bytes())?;
        parts.push(vec![AttributeTypeAndValue { oid, value }].try_into()?);
    }
    Ok(Decode::from_der(&parts.to_der()?)?)
}
