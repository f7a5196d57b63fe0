//! Making a private key, and finding the public half of one.

use ed25519_dalek::pkcs8::KeypairBytes;
use getrandom::SysRng;
use rsa::Generate;
use rsa::pkcs1::{DecodeRsaPrivateKey, RsaPublicKeyRef};
use rsa::pkcs8::{DecodePrivateKey, EncodePrivateKey, EncodePublicKey};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc5912, rfc8410};

use super::pem;
use crate::system::{Error, Result};

pub const PKCS8: &str = "PRIVATE KEY";
pub const PKCS1: &str = "RSA PRIVATE KEY";
pub const SEC1: &str = "EC PRIVATE KEY";
pub const READABLE: &str = "an unencrypted RSA, P-256, P-384 or Ed25519 private key in PEM";

/// A kind of key, with its size in bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Rsa(u32),
    Ec(u32),
    Ed25519,
    Ed448,
}

impl Kind {
    pub fn of(key: &SubjectPublicKeyInfo) -> Option<Self> {
        match key.algorithm.oid {
            rfc5912::RSA_ENCRYPTION => {
                let key = RsaPublicKeyRef::from_der(key.subject_public_key.raw_bytes()).ok()?;
                let modulus = key.modulus.as_bytes();
                let bits = modulus.len() as u32 * 8 - modulus.first()?.leading_zeros();
                Some(Self::Rsa(bits))
            }
            rfc5912::ID_EC_PUBLIC_KEY => {
                let curve = key.algorithm.parameters.as_ref()?;
                match curve.decode_as::<ObjectIdentifier>().ok()? {
                    rfc5912::SECP_256_R_1 => Some(Self::Ec(256)),
                    rfc5912::SECP_384_R_1 => Some(Self::Ec(384)),
                    rfc5912::SECP_521_R_1 => Some(Self::Ec(521)),
                    _ => None,
                }
            }
            rfc8410::ID_ED_25519 => Some(Self::Ed25519),
            rfc8410::ID_ED_448 => Some(Self::Ed448),
            _ => None,
        }
    }

    pub fn algo(self) -> &'static str {
        match self {
            Self::Rsa(_) => "rsa",
            Self::Ec(_) => "ec",
            Self::Ed25519 => "ed25519",
            Self::Ed448 => "ed448",
        }
    }

    pub fn size(self) -> Option<u32> {
        match self {
            Self::Rsa(bits) | Self::Ec(bits) => Some(bits),
            Self::Ed25519 | Self::Ed448 => None,
        }
    }

    /// A new private key, as PEM.
    pub fn generate(self) -> Result<String> {
        fn failed(cause: impl std::fmt::Display) -> Error {
            Error::Refused(format!("cannot make the key: {cause}"))
        }
        let document = match self {
            Self::Rsa(bits) => rsa::PrivateKey::new(&mut SysRng, bits as usize)
                .map_err(failed)?
                .to_pkcs8_der(),
            Self::Ec(256) => p256::SecretKey::try_generate()
                .map_err(failed)?
                .to_pkcs8_der(),
            Self::Ec(384) => p384::SecretKey::try_generate()
                .map_err(failed)?
                .to_pkcs8_der(),
            Self::Ed25519 => {
                // OpenSSL 3.0 cannot read the form that holds the public key too.
                let mut pair = KeypairBytes {
                    secret_key: [0; 32],
                    public_key: None,
                };
                getrandom::fill(&mut pair.secret_key).map_err(failed)?;
                pair.to_pkcs8_der()
            }
            Self::Ec(_) | Self::Ed448 => return Err(failed("salina does not support its kind")),
        };
        Ok(pem::encode(PKCS8, document.map_err(failed)?.as_bytes()))
    }
}

/// `None` unless the text holds a key that is [`READABLE`].
pub fn public_half(text: &[u8]) -> Option<SubjectPublicKeyInfo> {
    let mut blocks = [PKCS8, PKCS1, SEC1]
        .into_iter()
        .flat_map(|label| pem::blocks(text, label));
    let der = blocks.next()?;
    let as_rsa = rsa::PrivateKey::from_pkcs8_der(&der).ok();
    let public = if let Some(key) = as_rsa.or_else(|| rsa::PrivateKey::from_pkcs1_der(&der).ok()) {
        key.as_public_key().to_public_key_der()
    } else if let Ok(key) = p256::SecretKey::from_der(&der) {
        key.public_key().to_public_key_der()
    } else if let Ok(key) = p384::SecretKey::from_der(&der) {
        key.public_key().to_public_key_der()
    } else {
        let key = ed25519_dalek::SigningKey::from_pkcs8_der(&der).ok()?;
        key.verifying_key().to_public_key_der()
    };
    public.ok()?.decode_msg().ok()
}
