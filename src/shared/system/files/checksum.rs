//! Checksums of files and streams.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::Digest;

use crate::declare::FromValue;
use crate::system::{IoContext, Result};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Each algorithm's name, and the number of hex digits that it gives.
const ALGORITHMS: [(Algorithm, &str, usize); 6] = [
    (Algorithm::Md5, "md5", 32),
    (Algorithm::Sha1, "sha1", 40),
    (Algorithm::Sha224, "sha224", 56),
    (Algorithm::Sha256, "sha256", 64),
    (Algorithm::Sha384, "sha384", 96),
    (Algorithm::Sha512, "sha512", 128),
];

impl Algorithm {
    pub fn name(self) -> &'static str {
        ALGORITHMS[self as usize].1
    }

    pub fn of(self, content: impl Read) -> io::Result<Checksum> {
        let digits = match self {
            Self::Md5 => digits::<md5::Md5>(content),
            Self::Sha1 => digits::<sha1::Sha1>(content),
            Self::Sha224 => digits::<sha2::Sha224>(content),
            Self::Sha256 => digits::<sha2::Sha256>(content),
            Self::Sha384 => digits::<sha2::Sha384>(content),
            Self::Sha512 => digits::<sha2::Sha512>(content),
        }?;
        Ok(Checksum {
            algorithm: self,
            digits,
        })
    }

    pub fn of_file(self, path: &Path) -> Result<Checksum> {
        let read = File::open(path).and_then(|file| self.of(file));
        read.doing("read", path)
    }
}

fn digits<D: Digest>(mut content: impl Read) -> io::Result<String> {
    let mut digest = D::new();
    let mut buffer = [0; 32 * 1024];
    loop {
        match content.read(&mut buffer) {
            Ok(0) => return Ok(hex::encode(digest.finalize())),
            Ok(count) => digest.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl FromValue for Algorithm {
    fn from_value(value: Value) -> Result<Self, String> {
        let found = ALGORITHMS.iter().find(|(_, name, _)| value == **name);
        found.map(|found| found.0).ok_or_else(|| {
            let names = ALGORITHMS.map(|(_, name, _)| name).join(", ");
            format!("must be one of {names}, not {value}")
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub digits: String,
}

impl Checksum {
    /// Reads hex digits, whose number tells the algorithm, or `sha256=DIGITS` or `sha256:DIGITS`.
    pub fn parse(text: &str) -> Option<Self> {
        let (given, digits) = text.split_once(['=', ':']).unwrap_or(("", text));
        let (given, digits) = (given.trim(), digits.trim().to_ascii_lowercase());
        let &(algorithm, name, _) = ALGORITHMS.iter().find(|row| row.2 == digits.len())?;
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_hex && (given.is_empty() || given.eq_ignore_ascii_case(name)))
            .then_some(Self { algorithm, digits })
    }

    pub fn sha256(digest: &[u8; 32]) -> Self {
        Self {
            algorithm: Algorithm::Sha256,
            digits: hex::encode(digest),
        }
    }

    pub fn matches_file(&self, path: &Path) -> Result<bool> {
        Ok(self.algorithm.of_file(path)? == *self)
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.algorithm.name(), self.digits)
    }
}
