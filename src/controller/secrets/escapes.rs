//! Seeing through quoting.
//!
//! A shell, a URL, HTML, JSON, YAML, TOML and Python each write a secret in their own way, often one
//! within another, and some of that happens on the host. So both the secret and the text to search
//! are made bare: their escapes are undone, and what quoting and folding add is dropped.

use std::ops::Range;

const ENTITIES: [(&str, char); 8] = [
    ("&amp;", '&'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&apos;", '\''),
    ("&#34;", '"'),
    ("&#39;", '\''),
    ("&#x27;", '\''),
];

/// Whether any quoting writes `secret` differently.
pub fn can_change(secret: &str) -> bool {
    secret.contains(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
}

pub fn bare(text: &str) -> Vec<u8> {
    Bare::of(text).bytes
}

/// The places in `text` of what `find` finds in its bare form.
pub fn search(text: &str, find: impl Fn(&[u8]) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
    let Bare { bytes, places } = Bare::of(text);
    let in_text = |found: Range<usize>| {
        let (first, last) = (places.get(found.start)?, places.get(found.end - 1)?);
        Some(first.start as usize..last.end as usize)
    };
    find(&bytes).into_iter().filter_map(in_text).collect()
}

#[derive(Default)]
struct Bare {
    bytes: Vec<u8>,
    /// Where each byte was written. No output comes near 4 GB.
    places: Vec<Range<u32>>,
}

impl Bare {
    fn of(text: &str) -> Self {
        let mut bare = Self::default();
        for (byte, at) in text.bytes().zip(0..u32::MAX) {
            bare.bytes.push(byte);
            bare.places.push(at..at + 1);
            // What one escape stands for may be the end of another.
            while let Some((length, meant)) = closing_escape(&bare.bytes) {
                let kept = bare.bytes.len() - length;
                let place = bare.places[kept].start..at + 1;
                bare.bytes.truncate(kept);
                bare.bytes.extend(meant);
                bare.places.truncate(kept);
                bare.places.resize(bare.bytes.len(), place);
            }
        }
        bare.drop_quoting();
        bare
    }

    /// A plus sign is a space in a URL's query. It and the minus sign begin the lines of a diff.
    fn drop_quoting(&mut self) {
        let mut kept = 0;
        for at in 0..self.bytes.len() {
            if !matches!(self.bytes[at], b'\'' | b'"' | b'\\' | b'+' | b'-' | ..=b' ') {
                self.bytes.swap(kept, at);
                self.places.swap(kept, at);
                kept += 1;
            }
        }
        self.bytes.truncate(kept);
        self.places.truncate(kept);
    }
}

/// The length of the escape that `bytes` end with, and the bytes that it stands for.
fn closing_escape(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    let (length, code) = match bytes {
        [.., b'\\', b'n' | b'r' | b't'] => (2, u32::from(' ')),
        [.., b'%', high, low] => {
            let byte = u8::try_from(hex(&[*high, *low])?).ok()?;
            return Some((3, vec![byte]));
        }
        [.., b';'] => {
            let mut entities = ENTITIES.iter();
            let (entity, meant) = entities.find(|(name, _)| bytes.ends_with(name.as_bytes()))?;
            (entity.len(), u32::from(*meant))
        }
        [.., b'\\', b'x', high, low] => (4, hex(&[*high, *low])?),
        [earlier @ .., b'\\', b'u', a, b, c, d] => match (hex(&[*a, *b, *c, *d])?, earlier) {
            (low @ 0xdc00..0xe000, [.., b'\\', b'u', a, b, c, d]) => {
                let high = hex(&[*a, *b, *c, *d])?.checked_sub(0xd800)?;
                (12, 0x10000 + (high << 10) + (low - 0xdc00))
            }
            (code, _) => (6, code),
        },
        [.., b'\\', b'U', _, _, _, _, _, _, _, _] => (10, hex(&bytes[bytes.len() - 8..])?),
        _ => return None,
    };
    Some((length, char::from_u32(code)?.to_string().into_bytes()))
}

fn hex(digits: &[u8]) -> Option<u32> {
    let add = |sum: u32, digit: &u8| Some(sum << 4 | char::from(*digit).to_digit(16)?);
    digits.iter().try_fold(0, add)
}
