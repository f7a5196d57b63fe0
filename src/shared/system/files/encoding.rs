//! The text encodings that a state's `encoding` can name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use encoding_rs::mem::decode_latin1;

use crate::declare::FromValue;
use crate::refuse;
use crate::system::Result;
use crate::value::Value;
use crate::value::text::{MARK, UTF_16BE, UTF_16LE, decode_as, marked_as};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    /// Bytes that are not UTF-8 pass through an edit unchanged.
    #[default]
    Utf8,
    Utf8WithMark,
    Ascii,
    Latin1,
    Utf16WithMark,
    Utf16Little,
    Utf16Big,
    Utf32WithMark,
    Utf32Little,
    Utf32Big,
}

/// What becomes of a character that an encoding lacks: the argument `encoding_errors`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Unencodable {
    #[default]
    Strict,
    Ignore,
    Replace,
}

/// A stray byte is held as the private-use character this far above it.
const STRAY_BYTES: u32 = 0x10_ff00;

/// encoding_rs has no UTF-32.
const UTF_32LE_MARK: &[u8] = b"\xff\xfe\0\0";
const UTF_32BE_MARK: &[u8] = b"\0\0\xfe\xff";

impl Encoding {
    /// The form of Unicode that a file's byte order mark announces, with the mark left to the text.
    pub fn as_marked_in(self, bytes: &[u8]) -> Self {
        match marked_as(bytes) {
            _ if matches!(self, Self::Ascii | Self::Latin1) => self,
            _ if bytes.starts_with(UTF_32LE_MARK) => Self::Utf32Little,
            _ if bytes.starts_with(UTF_32BE_MARK) => Self::Utf32Big,
            None => self,
            Some(order) if order == UTF_16BE => Self::Utf16Big,
            Some(order) if order == UTF_16LE => Self::Utf16Little,
            Some(_) => Self::Utf8,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        let utf16 = |order| decode_as(order, bytes).ok().map(String::from);
        let text = match self {
            Self::Utf8 | Self::Utf8WithMark => Some(text_of(bytes)),
            Self::Ascii | Self::Latin1 => Some(decode_latin1(bytes).into()),
            Self::Utf16WithMark if marked_as(bytes) == Some(UTF_16BE) => utf16(UTF_16BE),
            Self::Utf16WithMark | Self::Utf16Little => utf16(UTF_16LE),
            Self::Utf16Big => utf16(UTF_16BE),
            Self::Utf32WithMark if bytes.starts_with(UTF_32BE_MARK) => {
                decode_utf32(bytes, u32::from_be_bytes)
            }
            Self::Utf32WithMark | Self::Utf32Little => decode_utf32(bytes, u32::from_le_bytes),
            Self::Utf32Big => decode_utf32(bytes, u32::from_be_bytes),
        };
        let Some(text) = text else {
            let is_wide = matches!(
                self,
                Self::Utf32WithMark | Self::Utf32Little | Self::Utf32Big
            );
            refuse!(
                "the file is not valid UTF-{}",
                if is_wide { 32 } else { 16 }
            );
        };
        let unmarked = text.strip_prefix(self.mark()).map(String::from);
        Ok(unmarked.unwrap_or(text))
    }

    pub fn encode(self, text: &str, unencodable: Unencodable) -> Result<Vec<u8>> {
        let text = [self.mark(), text].concat();
        let (units, points) = (text.encode_utf16(), text.chars().map(u32::from));
        Ok(match self {
            Self::Utf8 | Self::Utf8WithMark => bytes_of(&text),
            Self::Ascii => encode_narrow(&text, 0x7f, unencodable)?,
            Self::Latin1 => encode_narrow(&text, 0xff, unencodable)?,
            Self::Utf16WithMark | Self::Utf16Little => units.flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Big => units.flat_map(u16::to_be_bytes).collect(),
            Self::Utf32WithMark | Self::Utf32Little => points.flat_map(u32::to_le_bytes).collect(),
            Self::Utf32Big => points.flat_map(u32::to_be_bytes).collect(),
        })
    }

    fn mark(self) -> &'static str {
        match self {
            Self::Utf8WithMark | Self::Utf16WithMark | Self::Utf32WithMark => MARK,
            _ => "",
        }
    }
}

fn decode_utf32(bytes: &[u8], point: fn([u8; 4]) -> u32) -> Option<String> {
    let (points, []) = bytes.as_chunks() else {
        return None;
    };
    points.iter().map(|&it| char::from_u32(point(it))).collect()
}

fn stray_byte(character: char) -> Option<u8> {
    let byte = u32::from(character).checked_sub(STRAY_BYTES)?;
    u8::try_from(byte).ok().filter(|byte| !byte.is_ascii())
}

/// Whether text from [`text_of`] stands for bytes that are not UTF-8.
pub fn has_stray_bytes(text: &str) -> bool {
    str::from_utf8(&bytes_of(text)).is_err()
}

/// Text from [`text_of`] for a reader, with the bytes that are not UTF-8 taken as Latin-1.
pub fn legible(text: &str) -> String {
    let bytes = bytes_of(text);
    let chunks = bytes.utf8_chunks();
    let parts = chunks.flat_map(|chunk| [chunk.valid().into(), decode_latin1(chunk.invalid())]);
    parts.collect()
}

/// As [`bytes_of`], for a file's name.
pub fn path_of(text: &str) -> PathBuf {
    OsString::from_vec(bytes_of(text)).into()
}

/// Any bytes as text, with none lost.
pub fn text_of(bytes: &[u8]) -> String {
    if bytes.is_ascii()
        && let Ok(text) = str::from_utf8(bytes)
    {
        return text.into();
    }
    let hold = |byte: u8| char::from_u32(STRAY_BYTES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match stray_byte(character) {
                Some(_) => text.extend(character.to_string().bytes().filter_map(hold)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(hold));
    }
    text
}

/// The reverse of [`text_of`].
pub fn bytes_of(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match stray_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

fn encode_narrow(text: &str, highest: u8, unencodable: Unencodable) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        let byte = u8::try_from(character).ok().filter(|&byte| byte <= highest);
        match (byte, unencodable) {
            (Some(byte), _) => bytes.push(byte),
            (None, Unencodable::Replace) => bytes.push(b'?'),
            (None, Unencodable::Ignore) => {}
            (None, Unencodable::Strict) => refuse!("the encoding has no character {character:?}"),
        }
    }
    Ok(bytes)
}

impl FromValue for Encoding {
    fn from_value(value: Value) -> Result<Self, String> {
        let name = value.to_string().to_lowercase().replace(['-', '_'], "");
        Ok(match name.as_str() {
            "utf8" => Self::Utf8,
            "utf8sig" => Self::Utf8WithMark,
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "iso88591" => Self::Latin1,
            "utf16" => Self::Utf16WithMark,
            "utf16le" => Self::Utf16Little,
            "utf16be" => Self::Utf16Big,
            "utf32" => Self::Utf32WithMark,
            "utf32le" => Self::Utf32Little,
            "utf32be" => Self::Utf32Big,
            _ => {
                let known = "utf-8, utf-8-sig, ascii, latin-1, or utf-16 or utf-32 with or without -le or -be";
                return Err(format!("must be {known}, not {value}"));
            }
        })
    }
}

impl FromValue for Unencodable {
    fn from_value(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some("strict") => Ok(Self::Strict),
            Some("ignore") => Ok(Self::Ignore),
            Some("replace") => Ok(Self::Replace),
            _ => Err(format!("must be strict, ignore or replace, not {value}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_a_round_trip_as_utf8() {
        let bytes = [b"caf\xe9 \xff", "é\u{10ff80}".as_bytes()].concat();
        let text = Encoding::Utf8.decode(&bytes).unwrap();
        let again = Encoding::Utf8.encode(&text, Unencodable::Strict);
        assert_eq!(again.unwrap(), bytes);
    }
}
