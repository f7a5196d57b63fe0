//! Digests, signatures and base64.

use super::parameters::parameters;
use super::{Function, entry};
use crate::render::Session;
use crate::render::error::Result;
use crate::render::filters::{hashes, secrecy};
use crate::render::object::{Args, Object};

/// A function of one text.
macro_rules! of_text {
    ($name:literal, $parameters:ty, $run:expr) => {
        Function {
            name: $name,
            signature: <$parameters>::SIGNATURE,
            run: |_, args| $run(<$parameters>::bind(args)?.instr.required()?),
        }
    };
}

pub const FUNCTIONS: &[Function] = &[
    entry!("hashutil.digest", digest: Digest),
    of_text!("hashutil.md5_digest", NamedDigest, |text| hashes::digest(
        "md5", text
    )),
    of_text!(
        "hashutil.sha256_digest",
        NamedDigest,
        |text| hashes::digest("sha256", text)
    ),
    of_text!(
        "hashutil.sha512_digest",
        NamedDigest,
        |text| hashes::digest("sha512", text)
    ),
    of_text!("hashutil.base64_b64encode", Encode, |text| hashes::encode(
        text,
        Args::default()
    )),
    of_text!("hashutil.base64_encodestring", Encode, encode_in_lines),
    of_text!("hashutil.base64_b64decode", Decode, |text| hashes::decode(
        text,
        Args::default()
    )),
    of_text!("hashutil.base64_decodestring", Decode, |text| {
        hashes::decode(text, Args::default())
    }),
    entry!("hashutil.hmac_compute", sign: Sign),
    entry!("hashutil.hmac_signature", verify: Verify),
];

parameters! {
    /// Returns the digest of a text, in hex.
    ///
    /// ```sh
    /// salina web1 hashutil.digest 'some text' sha256
    /// ```
    struct Digest {
        /// The text.
        instr,
        /// The algorithm.
        checksum = "md5",
    }
}

fn digest(_: &Session, digest: Digest) -> Result<Object> {
    hashes::digest(digest.checksum.string()?, digest.instr.required()?)
}

parameters! {
    /// Returns the digest of a text, in hex, by the algorithm that the function names.
    ///
    /// ```sh
    /// salina web1 hashutil.sha256_digest 'some text'
    /// ```
    struct NamedDigest {
        /// The text.
        instr,
    }
}

parameters! {
    /// Returns a text in base64: on one line, or from `base64_encodestring` in lines of 76.
    ///
    /// ```sh
    /// salina web1 hashutil.base64_b64encode 'some text'
    /// ```
    struct Encode {
        /// The text.
        instr,
    }
}

fn encode_in_lines(text: &Object) -> Result<Object> {
    let encoded = hashes::encode(text, Args::default())?;
    let lines = encoded
        .bytes()?
        .chunks(76)
        .map(|line| String::from_utf8_lossy(line) + "\n");
    secrecy::follow_whole(text, lines.collect::<String>().into())
}

parameters! {
    /// Returns what a text in base64 stands for.
    ///
    /// ```sh
    /// salina web1 hashutil.base64_b64decode c29tZSB0ZXh0
    /// ```
    struct Decode {
        /// The text in base64.
        instr,
    }
}

parameters! {
    /// Returns the HMAC-SHA256 of a text, in hex.
    ///
    /// ```sh
    /// salina web1 hashutil.hmac_compute 'some text' 'the key'
    /// ```
    struct Sign {
        /// The text.
        string,
        /// The key.
        shared_secret,
    }
}

fn sign(_: &Session, sign: Sign) -> Result<Object> {
    hashes::sign(sign.string.required()?, Args::of(sign.shared_secret.value))
}

parameters! {
    /// Tells whether a signature is the HMAC-SHA256 of a text.
    ///
    /// ```jinja
    /// {% if salt['hashutil.hmac_signature'](body, key, signature) %}
    /// ```
    struct Verify {
        /// The text.
        string,
        /// The key.
        shared_secret,
        /// The signature, in base64.
        challenge_hmac,
    }
}

fn verify(_: &Session, verify: Verify) -> Result<Object> {
    let args = Args::of([verify.shared_secret.or(()), verify.challenge_hmac.or(())]);
    hashes::verify(verify.string.required()?, args)
}
