//! Bytes as text, however an editor saved them. Only [`decode_loosely`] ever replaces a byte.

use std::borrow::Cow;

use encoding_rs::{Encoding, mem};
pub use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// The byte order mark, as text.
pub const MARK: &str = "\u{feff}";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the byte 0x{byte:02X} is not UTF-8; the file may be Latin-1 or Windows-1252")]
    NotUtf8 { byte: u8, line: usize },
    #[error("the file starts as UTF-16, and is not valid UTF-16")]
    BrokenUtf16,
    #[error("the file is {0}")]
    Unsupported(&'static str),
    #[error("its lines end in a carriage return alone, so to OpenSSH they are all one line")]
    BareReturns,
}

impl Error {
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::NotUtf8 { line, .. } => Some(*line),
            _ => None,
        }
    }
}

/// The encoding that a byte order mark at the start of `bytes` announces.
pub fn marked_as(bytes: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(bytes).map(|(encoding, _)| encoding)
}

/// Whether there is a byte order mark at the start, or one of UTF-8 anywhere.
pub fn has_mark(bytes: &[u8]) -> bool {
    marked_as(bytes).is_some() || memchr::memmem::find(bytes, MARK.as_bytes()).is_some()
}

/// For OpenSSH's files, where a comment may be in any encoding and `cat` leaves marks in the middle.
/// A byte that is not UTF-8 becomes U+FFFD, so a caller must refuse a value that holds one.
pub fn decode_loosely(bytes: &[u8]) -> Result<String, Error> {
    let text = match decode(bytes) {
        Err(Error::NotUtf8 { .. }) => String::from_utf8_lossy(bytes),
        decoded => decoded?,
    };
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.trim().contains('\r') {
        return Err(Error::BareReturns);
    }
    Ok(text.replace(MARK, ""))
}

/// Takes UTF-8, and UTF-16 that has a byte order mark. The mark is dropped; line ends stay.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match bytes {
        // Both would pass for text that is full of zeros.
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(Error::Unsupported("UTF-32")),
        [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            Err(Error::Unsupported("UTF-16 with no byte order mark"))
        }
        _ => {
            let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
            decode_as(encoding, &bytes[mark..])
        }
    }
}

/// For bytes that are known to be UTF-8, or UTF-16 in one order. A mark stays in the text.
///
/// encoding_rs's `Decoder` is avoided: it would link the tables of all other encodings into the
/// runner.
pub fn decode_as<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    if encoding == UTF_8 {
        return str::from_utf8(bytes).map(Cow::from).map_err(|error| {
            let (valid, rest) = bytes.split_at(error.valid_up_to());
            Error::NotUtf8 {
                byte: rest.first().copied().unwrap_or_default(),
                line: valid.split(|byte| *byte == b'\n').count(),
            }
        });
    }
    let unit = if encoding == UTF_16BE {
        u16::from_be_bytes
    } else {
        u16::from_le_bytes
    };
    let units = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit));
    if 2 * mem::utf16_valid_up_to(&units) < bytes.len() {
        return Err(Error::BrokenUtf16);
    }
    let mut text = "\0".repeat(3 * units.len());
    let length = mem::convert_utf16_to_str(&units, &mut text);
    text.truncate(length);
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;

    #[test]
    fn names_what_it_cannot_read() {
        let (byte, line) = (0xe9, 2);
        let latin_1 = Error::NotUtf8 { byte, line };
        assert_eq!(decode(b"a: 1\nb: caf\xe9\n"), Err(latin_1));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(Error::BrokenUtf16));
        assert_eq!(decode(b"\xfe\xff\xd8\x3d\0a"), Err(Error::BrokenUtf16));
        for unsupported in [&b"a\0:\0"[..], b"\xff\xfe\0\0a\0\0\0"] {
            assert!(matches!(decode(unsupported), Err(Error::Unsupported(_))));
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn reads_what_editors_save(text in "[a\r\né値😀\u{feff}]{0,20}") {
            let marked = [MARK, &text].concat();
            let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [marked.into_bytes(), little, big] {
                prop_assert_eq!(decode(&bytes), Ok(Cow::from(&text)));
            }
        }
    }
}
