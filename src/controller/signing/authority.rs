//! The CA's certificate and key. The key is read only to sign, so a preview does without it.

use std::fs;

use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::SignatureScheme as Tls;
use rustls::crypto::ring;
use rustls::pki_types::PrivateKeyDer;
use x509_cert::der::asn1::BitString;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::der::{Any, Decode, Encode, Tag};
use x509_cert::ext::pkix::BasicConstraints;
use x509_cert::{AlgorithmIdentifier, Certificate};

use super::policy::Policy;
use super::{Error, Result, refuse};
use crate::config::{Config, sdb};
use crate::modules::x509::key::{self, Kind};
use crate::modules::x509::{certificate, pem};
use crate::render::Session;

pub struct Authority {
    pub certificate: Certificate,
}

/// A way to sign.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub digest: &'static str,
    pub oid: ObjectIdentifier,
    tls: Tls,
    is_rsa: bool,
}

impl Scheme {
    pub fn identifier(self) -> AlgorithmIdentifier {
        AlgorithmIdentifier {
            oid: self.oid,
            parameters: self.is_rsa.then(Any::null),
        }
    }
}

fn read(config: &Config, field: &str, argument: &str) -> Result<Vec<u8>> {
    if pem::is_inline(argument) {
        return Ok(argument.into());
    }
    let path = config.resolve(argument);
    fs::read(&path).map_err(|why| {
        Error::NoFile(format!(
            "cannot read its `{field}`, {}, on the controller: {why}",
            path.display()
        ))
    })
}

impl Authority {
    pub fn load(config: &Config, policy: &Policy) -> Result<Self> {
        let found = certificate::all_in(&read(config, "signing_cert", &policy.signing_cert)?);
        let Some(der) = found.first() else {
            return refuse("its `signing_cert` is no certificate");
        };
        let certificate = Certificate::from_der(der)?;
        let constraints = certificate
            .tbs_certificate()
            .get_extension::<BasicConstraints>()?;
        if constraints.is_some_and(|(_, constraints)| !constraints.ca) {
            return refuse("its `signing_cert` is not that of a CA");
        }
        if certificate::expires_within(&certificate, 0) {
            let end = certificate.tbs_certificate().validity().not_after;
            return refuse(format!("its `signing_cert` expired at {end}"));
        }
        Ok(Self { certificate })
    }

    /// The first that the CA's key has, unless a digest is named.
    pub fn scheme(&self, digest: Option<&str>) -> Result<Scheme> {
        let kind = Kind::of(self.certificate.tbs_certificate().subject_public_key_info());
        let all: &[_] = match kind {
            Some(Kind::Rsa(2048..=4096)) => &[
                (
                    "sha256",
                    rfc5912::SHA_256_WITH_RSA_ENCRYPTION,
                    Tls::RSA_PKCS1_SHA256,
                ),
                (
                    "sha384",
                    rfc5912::SHA_384_WITH_RSA_ENCRYPTION,
                    Tls::RSA_PKCS1_SHA384,
                ),
                (
                    "sha512",
                    rfc5912::SHA_512_WITH_RSA_ENCRYPTION,
                    Tls::RSA_PKCS1_SHA512,
                ),
            ],
            Some(Kind::Ec(256)) => &[(
                "sha256",
                rfc5912::ECDSA_WITH_SHA_256,
                Tls::ECDSA_NISTP256_SHA256,
            )],
            Some(Kind::Ec(384)) => &[(
                "sha384",
                rfc5912::ECDSA_WITH_SHA_384,
                Tls::ECDSA_NISTP384_SHA384,
            )],
            Some(Kind::Ed25519) => &[("sha512", rfc8410::ID_ED_25519, Tls::ED25519)],
            _ => {
                return refuse(
                    "the CA's key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
                );
            }
        };
        match all
            .iter()
            .find(|(own, ..)| digest.is_none_or(|digest| digest.eq_ignore_ascii_case(own)))
        {
            Some(&(digest, oid, tls)) => Ok(Scheme {
                digest,
                oid,
                tls,
                is_rsa: matches!(kind, Some(Kind::Rsa(_))),
            }),
            None => {
                let own = Vec::from_iter(all.iter().map(|(own, ..)| *own));
                refuse(format!(
                    "with this CA's key, `digest` must be {}",
                    own.join(" or ")
                ))
            }
        }
    }

    pub fn has_signed(&self, certificate: &Certificate) -> Result<bool> {
        let key = self.certificate.tbs_certificate().subject_public_key_info();
        let (message, signature) = (
            certificate.tbs_certificate().to_der()?,
            certificate.signature().raw_bytes(),
        );
        let (of_key, of_signature) = (
            Any::encode_from(&key.algorithm)?,
            Any::encode_from(certificate.signature_algorithm())?,
        );
        #[allow(
            deprecated,
            reason = "that is about key exchange, and only signatures are checked"
        )]
        let known = ring::default_provider()
            .signature_verification_algorithms
            .all;
        Ok(known.iter().any(|one| {
            *one.public_key_alg_id() == *of_key.value()
                && *one.signature_alg_id() == *of_signature.value()
                && one
                    .verify_signature(key.subject_public_key.raw_bytes(), &message, signature)
                    .is_ok()
        }))
    }

    /// The certificate's DER.
    pub fn sign(
        &self,
        session: &Session,
        policy: &Policy,
        scheme: Scheme,
        unsigned: &[u8],
    ) -> Result<Vec<u8>> {
        let mismatch = "its `signing_private_key` is not the key of its `signing_cert`";
        let key = ring::sign::any_supported_type(&private_key(session, policy)?);
        let Some(signer) = key.ok().and_then(|key| key.choose_scheme(&[scheme.tls])) else {
            return refuse(mismatch);
        };
        let signature = signer
            .sign(unsigned)
            .or_else(|why| refuse(why.to_string()))?;
        let fields = [
            unsigned.to_vec(),
            scheme.identifier().to_der()?,
            BitString::from_bytes(&signature)?.to_der()?,
        ];
        let der = Any::new(Tag::Sequence, fields.concat())?.to_der()?;
        match self.has_signed(&Certificate::from_der(&der)?)? {
            true => Ok(der),
            false => refuse(mismatch),
        }
    }
}

fn private_key(session: &Session, policy: &Policy) -> Result<PrivateKeyDer<'static>> {
    let secret = |written: &String| match sdb::is_uri(&written.into()) {
        true => match session
            .read_sdb(written)
            .or_else(|why| refuse(why.to_string()))?
        {
            value if value.is_truthy() => Ok(value.to_string()),
            _ => refuse(format!("there is nothing at {written}")),
        },
        false => Ok(written.clone()),
    };
    let argument = secret(&policy.signing_private_key)?;
    // Taken for a path, the secret would stand in an error.
    if argument != policy.signing_private_key && !pem::is_inline(&argument) {
        return refuse(format!("{} is no PEM text", policy.signing_private_key));
    }
    let text = read(session.config(), "signing_private_key", &argument)?;
    if let Some(sealed) = pem::blocks(&text, "ENCRYPTED PRIVATE KEY").first() {
        let Some(passphrase) = &policy.signing_private_key_passphrase else {
            return refuse("its `signing_private_key` needs a `signing_private_key_passphrase`");
        };
        return match EncryptedPrivateKeyInfoRef::from_der(sealed)?.decrypt(secret(passphrase)?) {
            Ok(opened) => Ok(PrivateKeyDer::Pkcs8(opened.as_bytes().to_vec().into())),
            Err(_) => refuse(
                "its `signing_private_key_passphrase` does not open the key, or the cipher is not AES",
            ),
        };
    }
    let mut blocks = [key::PKCS8, key::PKCS1, key::SEC1]
        .into_iter()
        .flat_map(|label| pem::blocks(&text, label));
    match blocks.next().and_then(|der| der.try_into().ok()) {
        Some(key) => Ok(key),
        None => refuse(
            "its `signing_private_key` is no private key in PEM, or is encrypted and not PKCS #8",
        ),
    }
}
