//! The bytes of a file as text, however an editor saved it.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value, yaml};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the byte 0x{byte:02X} is not UTF-8; the file may be Latin-1 or Windows-1252")]
    NotUtf8 { byte: u8, line: usize },
    #[error("the file starts as UTF-16, and is not valid UTF-16")]
    BrokenUtf16,
    #[error("the file is {0}")]
    Unsupported(&'static str),
}

impl Error {
    /// `shown` is the file's name.
    pub fn in_file(&self, shown: &str) -> Diagnostic {
        let line = match self {
            Self::NotUtf8 { line, .. } => Some(*line),
            _ => None,
        };
        Diagnostic::new(format!("cannot read {shown}"), self)
            .at_line(line)
            .hint("save it as UTF-8".to_owned())
            .discreet(true)
    }
}

/// Takes UTF-8, and UTF-16 that has a byte order mark. The mark is dropped; line ends stay.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(Error::Unsupported("UTF-32")),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            Err(Error::Unsupported("UTF-16 with no byte order mark"))
        }
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => utf8(rest),
    }
}

/// For OpenSSH's files, where a comment may be in any encoding and files are joined with `cat`.
pub fn decode_loosely(bytes: &[u8]) -> Result<String, Error> {
    let text = match decode(bytes) {
        Err(Error::NotUtf8 { .. }) => String::from_utf8_lossy(bytes).into(),
        decoded => decoded?,
    };
    Ok(text.replace('\u{feff}', ""))
}

fn utf8(bytes: &[u8]) -> Result<String, Error> {
    str::from_utf8(bytes).map(Into::into).map_err(|error| {
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        Error::NotUtf8 {
            byte: rest.first().copied().unwrap_or_default(),
            line: valid.split(|byte| *byte == b'\n').count(),
        }
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|_| odd_byte.is_empty())
        .ok_or(Error::BrokenUtf16)
}

/// The text of the file at `path`, which errors call `shown`.
pub fn read(path: &Path, shown: &str) -> Result<String, Diagnostic> {
    let bytes = std::fs::read(path).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        Diagnostic::new(format!("cannot read {shown}"), cause).discreet(true)
    })?;
    decode(&bytes).map_err(|error| error.in_file(shown))
}

/// A mapping, or nothing, in plain YAML. No error quotes a line, since one may hold a password.
pub fn yaml_mapping(text: &str, shown: &str) -> Result<Map, Diagnostic> {
    let fault = |cause: String| Diagnostic::new(format!("cannot read {shown}"), cause);
    match yaml::load(text).map_err(|error| fault(error.without_values()).at_line(error.line))? {
        Value::Map(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        other => Err(fault(format!("it holds {}, not a mapping", other.kind()))),
    }
}

pub fn read_yaml_mapping(path: &Path) -> Result<Map, Diagnostic> {
    let shown = path.display().to_string();
    yaml_mapping(&read(path, &shown)?, &shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_editors_save() {
        assert_eq!(decode(b"\xef\xbb\xbfa: 1\r\n").unwrap(), "a: 1\r\n");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert_eq!(decode(b"\xfe\xff\0a\0\xe9").unwrap(), "aé");
        assert_eq!(decode(b"").unwrap(), "");
    }

    #[test]
    fn names_what_it_cannot_read() {
        let latin_1 = Error::NotUtf8 {
            byte: 0xe9,
            line: 2,
        };
        assert_eq!(decode(b"a: 1\nb: caf\xe9\n"), Err(latin_1));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(Error::BrokenUtf16));
        assert!(
            decode(b"a\0:\0")
                .unwrap_err()
                .to_string()
                .contains("UTF-16")
        );
    }
}
