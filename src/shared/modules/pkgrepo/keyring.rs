//! As much of OpenPGP (RFC 9580) as it takes to tell which keys a file holds.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::refuse;
use crate::system::Result;
use crate::system::files::text_of;

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

const PRIMARY_KEY: u8 = 6;
/// gpg's own notes, which are no part of a key.
const TRUST: u8 = 12;
const SUBKEY: u8 = 14;

struct Packet {
    tag: u8,
    /// With its header.
    bytes: Vec<u8>,
    header_length: usize,
}

impl Packet {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let number = |range| {
            let digits: &[u8] = bytes.get::<std::ops::Range<_>>(range)?;
            Some(digits.iter().fold(0, |sum, &b| sum << 8 | usize::from(b)))
        };
        let (first, second) = (*bytes.first()?, *bytes.get(1)?);
        let (tag, header_length, length) = match (first >> 6, second) {
            (2, _) if first & 3 != 3 => {
                let end = 1 + (1 << (first & 3));
                (first >> 2 & 15, end, number(1..end)?)
            }
            (3, ..192) => (first & 63, 2, number(1..2)?),
            (3, 192..224) => (first & 63, 3, number(1..3)? - (192 << 8) + 192),
            (3, 255) => (first & 63, 6, number(2..6)?),
            _ => return None,
        };
        let bytes = bytes.get(..length.checked_add(header_length)?)?.into();
        Some(Self {
            tag,
            bytes,
            header_length,
        })
    }

    fn body(&self) -> &[u8] {
        &self.bytes[self.header_length..]
    }

    /// `id` is a fingerprint or a key ID, in small letters.
    fn is_key(&self, id: &str) -> bool {
        let body = self.body();
        let length = (body.len() as u32).to_be_bytes();
        match (self.tag, body.first()) {
            (PRIMARY_KEY | SUBKEY, Some(4)) => {
                hex::encode(Sha1::digest([&[0x99], &length[2..], body].concat())).ends_with(id)
            }
            (PRIMARY_KEY | SUBKEY, Some(6)) => {
                hex::encode(Sha256::digest([&[0x9b], &length[..], body].concat())).starts_with(id)
            }
            _ => false,
        }
    }
}

pub struct Keyring {
    packets: Vec<Packet>,
    pub is_armoured: bool,
}

/// A fingerprint or a key ID as [`Keyring`] takes it.
pub fn key_id(text: &str) -> Result<String> {
    let id = text.replace(' ', "").to_lowercase();
    let id = id.trim_start_matches("0x");
    if id.len() < 8 || !id.chars().all(|c| c.is_ascii_hexdigit()) {
        refuse!("`keyid` must be a fingerprint or a key ID in hex digits, not {text}");
    }
    Ok(id.into())
}

impl Keyring {
    pub fn parse(content: &[u8]) -> Result<Self> {
        let text = text_of(content);
        let is_armoured = text.contains(ARMOUR);
        let binary = if is_armoured {
            &dearmor(&text)?
        } else {
            content
        };
        let (mut rest, mut packets) = (binary, Vec::new());
        while let Some(packet) = Packet::parse(rest) {
            rest = &rest[packet.bytes.len()..];
            packets.extend((packet.tag != TRUST).then_some(packet));
        }
        if !rest.is_empty() || packets.iter().all(|packet| packet.tag != PRIMARY_KEY) {
            refuse!("what is given as the key is no OpenPGP key");
        }
        Ok(Self {
            packets,
            is_armoured,
        })
    }

    pub fn has(&self, id: &str) -> bool {
        self.packets.iter().any(|packet| packet.is_key(id))
    }

    /// Signatures count too, since a new one is how a key's life is extended.
    pub fn includes(&self, other: &Self) -> bool {
        let has = |wanted: &Packet| self.packets.iter().any(|own| own.body() == wanted.body());
        other.packets.iter().all(has)
    }

    /// The keys in binary form, but for any with this ID.
    pub fn binary(&self, without: Option<&str>) -> Vec<u8> {
        let keys = self.packets.chunk_by(|_, next| next.tag != PRIMARY_KEY);
        let is_unwanted = |packet: &Packet| without.is_some_and(|id| packet.is_key(id));
        let kept = keys.filter(|key| !key.iter().any(is_unwanted)).flatten();
        kept.flat_map(|packet| &packet.bytes).copied().collect()
    }
}

fn dearmor(text: &str) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    for block in text.split(ARMOUR).skip(1) {
        let lines = block.lines().map(str::trim);
        // Headers hold a colon, and the checksum starts with an equals sign.
        let data: String = lines
            .take_while(|line| !line.starts_with("-----END"))
            .filter(|line| !(line.contains(':') || line.len() == 5 && line.starts_with('=')))
            .collect();
        if let Err(error) = BASE64_STANDARD.decode_vec(data, &mut key) {
            refuse!("the key's ASCII armour is damaged: {error}");
        }
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_is_no_whole_key() {
        let key = [0xc6, 3, 4, 0, 0];
        assert_eq!(Keyring::parse(&key).unwrap().binary(None), key);
        for content in [&b"<html>"[..], b"", &key[..4], b"\xc6\xff\xff\xff\xff\xff"] {
            assert!(Keyring::parse(content).is_err());
        }
    }
}
