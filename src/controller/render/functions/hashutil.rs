//! Digests, signatures and base64.

use super::Sees::Grains;
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::filters::{hashes, secrecy};
use crate::render::object::{Args, Object};

pub fn functions() -> Vec<DataFunction> {
    let by =
        |algorithm| move |_: &Session, text: NamedDigest| hashes::digest(algorithm, &text.instr);
    vec![
        data("hashutil.digest", Grains, digest),
        data("hashutil.md5_digest", Grains, by("md5")),
        data("hashutil.sha256_digest", Grains, by("sha256")),
        data("hashutil.sha512_digest", Grains, by("sha512")),
        data("hashutil.base64_b64encode", Grains, encode),
        data("hashutil.base64_encodestring", Grains, encode_in_lines),
        data("hashutil.base64_b64decode", Grains, decode),
        data("hashutil.base64_decodestring", Grains, decode),
        data("hashutil.hmac_compute", Grains, sign),
        data("hashutil.hmac_signature", Grains, verify),
    ]
}

arguments! {
    /// Returns the digest of a text, in hex.
    ///
    /// ```sh
    /// salina web1 hashutil.digest 'some text' sha256
    /// ```
    struct Digest for Object {
        /// The text.
        instr: Object,
        /// The algorithm.
        checksum: String = "md5",
    }
}

fn digest(_: &Session, digest: Digest) -> Result<Object> {
    hashes::digest(&digest.checksum, &digest.instr)
}

arguments! {
    /// Returns the digest of a text, in hex, by the algorithm that the function names.
    ///
    /// ```sh
    /// salina web1 hashutil.sha256_digest 'some text'
    /// ```
    struct NamedDigest for Object {
        /// The text.
        instr: Object,
    }
}

arguments! {
    /// Returns a text in base64: on one line, or from `base64_encodestring` in lines of 76.
    ///
    /// ```sh
    /// salina web1 hashutil.base64_b64encode 'some text'
    /// ```
    struct Encode for Object {
        /// The text.
        instr: Object,
    }
}

fn encode(_: &Session, text: Encode) -> Result<Object> {
    hashes::encode(&text.instr, Args::default())
}

fn encode_in_lines(_: &Session, text: Encode) -> Result<Object> {
    let encoded = hashes::encode(&text.instr, Args::default())?;
    let lines = encoded.bytes()?.chunks(76).flat_map(|line| [line, b"\n"]);
    secrecy::follow_whole(
        &text.instr,
        String::from_iter(lines.flatten().copied().map(char::from)).into(),
    )
}

arguments! {
    /// Returns what a text in base64 stands for.
    ///
    /// ```sh
    /// salina web1 hashutil.base64_b64decode c29tZSB0ZXh0
    /// ```
    struct Decode for Object {
        /// The text in base64.
        instr: Object,
    }
}

fn decode(_: &Session, text: Decode) -> Result<Object> {
    hashes::decode(&text.instr, Args::default())
}

arguments! {
    /// Returns the HMAC-SHA256 of a text, in hex.
    ///
    /// ```sh
    /// salina web1 hashutil.hmac_compute 'some text' 'the key'
    /// ```
    struct Sign for Object {
        /// The text.
        string: Object,
        /// The key.
        shared_secret: Object,
    }
}

fn sign(_: &Session, sign: Sign) -> Result<Object> {
    hashes::sign(&sign.string, Args::of([sign.shared_secret]))
}

arguments! {
    /// Tells whether a signature is the HMAC-SHA256 of a text.
    ///
    /// ```jinja
    /// {% if salt['hashutil.hmac_signature'](body, key, signature) %}
    /// ```
    struct Verify for Object {
        /// The text.
        string: Object,
        /// The key.
        shared_secret: Object,
        /// The signature, in base64.
        challenge_hmac: Object,
    }
}

fn verify(_: &Session, verify: Verify) -> Result<Object> {
    let args = Args::of([verify.shared_secret, verify.challenge_hmac]);
    hashes::verify(&verify.string, args)
}
