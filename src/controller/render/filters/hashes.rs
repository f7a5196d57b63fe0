//! Filters for digests, signatures and base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::{Digest, Sha1};

use super::Table;
use super::secrecy::follow_whole;
use crate::declare::FromValue;
use crate::render::error::{Error, Result};
use crate::render::object::{Args, Object};
use crate::system::files::Algorithm;
use crate::value::Value;

pub const FILTERS: Table = &[
    ("base64_decode", decode),
    ("base64_encode", encode),
    ("hmac", verify),
    ("hmac_compute", sign),
    ("md5", |text, _| digest("md5", text)),
    ("sha1", |text, _| digest("sha1", text)),
    ("sha256", |text, _| digest("sha256", text)),
    ("sha512", |text, _| digest("sha512", text)),
    ("uuid", uuid),
];

/// The namespace of the UUIDs that Salt derives from names.
const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub fn digest(algorithm: &str, text: &Object) -> Result<Object> {
    let algorithm = Algorithm::from_value(algorithm.into());
    let algorithm = algorithm.map_err(|problem| Error::new(format!("the algorithm {problem}")))?;
    let digest = algorithm.of(text.bytes()?).map_err(Error::new)?;
    follow_whole(text, digest.digits.into())
}

pub fn encode(text: &Object, _: Args) -> Result<Object> {
    follow_whole(text, STANDARD.encode(text.bytes()?).into())
}

/// As in Python, characters outside the alphabet, such as newlines, are skipped.
pub fn decode(text: &Object, _: Args) -> Result<Object> {
    let mut encoded = text.bytes()?.to_vec();
    encoded.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    let decoded = STANDARD
        .decode(encoded)
        .map_err(|_| Error::new("the text is not base64"))?;
    follow_whole(text, Value::text_or_bytes(decoded).into())
}

fn signature(text: &Object, key: &Object) -> Result<Vec<u8>> {
    let hmac = Hmac::<sha2::Sha256>::new_from_slice(key.bytes()?).map_err(Error::new)?;
    Ok(hmac
        .chain_update(text.bytes()?)
        .finalize()
        .into_bytes()
        .to_vec())
}

pub fn sign(text: &Object, args: Args) -> Result<Object> {
    Ok(hex::encode(signature(text, &args.single("shared_secret")?)?).into())
}

pub fn verify(text: &Object, args: Args) -> Result<Object> {
    let [key, claimed] = args.bind(["shared_secret", "challenge_hmac"])?;
    Ok((STANDARD.encode(signature(text, key.required()?)?) == claimed.string()?).into())
}

fn uuid(name: &Object, _: Args) -> Result<Object> {
    let mut bytes = Sha1::digest([&NAMESPACE.to_be_bytes(), name.bytes()?].concat());
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&bytes[part]))
        .join("-")
        .into())
}
