//! Seeing through quoting.
//!
//! A shell, a URL, HTML, JSON, YAML, TOML and Python each write a secret in their own way, often one
//! within another, and some of that happens on the host. So both the secret and the text to search
//! are made bare: their escapes are undone, and what quoting and folding add is dropped.

use std::borrow::Cow;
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
    let mut bare = Unescaped::of(text).bytes.into_owned();
    bare.retain(|byte| !is_quoting(*byte));
    bare
}

/// The places in `text` of what `find` finds in its bare form.
pub fn search(text: &str, find: impl Fn(&[u8]) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
    let found = find(&bare(text));
    if found.is_empty() {
        return found;
    }
    // A text may be long, so only the bytes at the ends of what was found are traced back.
    let ends = found.iter().flat_map(|found| [found.start, found.end - 1]);
    let mut ends = Vec::from_iter(ends.map(|in_bare| (in_bare, 0)));
    ends.sort_unstable();
    ends.dedup();
    let unescaped = Unescaped::of(text);
    let bytes = unescaped.bytes.iter().enumerate();
    let (mut kept, mut passed) = (bytes.filter(|(_, byte)| !is_quoting(**byte)), 0);
    for (in_bare, index) in &mut ends {
        *index = kept.nth(*in_bare - passed).map_or(0, |(index, _)| index);
        passed = *in_bare + 1;
    }
    let place = |in_bare| unescaped.place(ends[ends.partition_point(|end| end.0 < in_bare)].1);
    let in_text = |found: Range<usize>| place(found.start).start..place(found.end - 1).end;
    found.into_iter().map(in_text).collect()
}

/// A plus sign is a space in a URL's query. It and the minus sign begin the lines of a diff.
fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"' | b'\\' | b'+' | b'-' | ..=b' ')
}

struct Unescaped<'a> {
    bytes: Cow<'a, [u8]>,
    /// The index of each byte that an escape stood for, and where that was written. No output comes
    /// near 4 GB.
    escapes: Vec<(u32, Range<u32>)>,
}

impl<'a> Unescaped<'a> {
    fn of(text: &'a str) -> Self {
        let text = text.as_bytes();
        let first = memchr::memchr3(b'\\', b'%', b'&', text).unwrap_or(text.len());
        let mut made = Self {
            bytes: text[..first].into(),
            escapes: Vec::new(),
        };
        for (at, byte) in text.iter().enumerate().skip(first) {
            made.bytes.to_mut().push(*byte);
            // What one escape stands for may be the end of another.
            while let Some((length, meant)) = closing_escape(&made.bytes) {
                let kept = made.bytes.len() - length;
                let place = made.place(kept).start as u32..at as u32 + 1;
                made.bytes.to_mut().splice(kept.., meant);
                while made
                    .escapes
                    .pop_if(|(index, _)| *index as usize >= kept)
                    .is_some()
                {}
                let indices = kept as u32..made.bytes.len() as u32;
                made.escapes
                    .extend(indices.map(|index| (index, place.clone())));
            }
        }
        made
    }

    /// Where the byte at `index` was written.
    fn place(&self, index: usize) -> Range<usize> {
        let after = (self.escapes).partition_point(|(escape, _)| *escape as usize <= index);
        let at = match self.escapes[..after].last() {
            Some((escape, place)) if *escape as usize == index => {
                return place.start as usize..place.end as usize;
            }
            Some((escape, place)) => place.end as usize + (index - *escape as usize - 1),
            None => index,
        };
        at..at + 1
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_what_it_finds_back_through_escapes_and_quoting() {
        let text = r#"a%20b "%2541-\u00e9'x" &amp;amp; A\né+%78 \\"#;
        let wanted = bare("Aéx");
        let find = |bare: &[u8]| {
            let starts = memchr::memmem::find_iter(bare, &wanted);
            starts.map(|at| at..at + wanted.len()).collect()
        };
        let found = Vec::from_iter(search(text, find).into_iter().map(|place| &text[place]));
        assert_eq!(found, [r"%2541-\u00e9'x", r"A\né+%78"]);
    }
}
