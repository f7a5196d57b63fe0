//! What an operation is going to take, for those that nothing can stop once they have begun.

use super::{exert, reserve, room};
use crate::render::error::{Error, Result};
use crate::value::{Value, yaml};

/// A value in a list, and a short text or an empty collection with what it points to.
pub const MEMBER: usize = 32;
pub const SHORT_TEXT: usize = 80;
pub const COLLECTION: usize = 144;

/// A value of a document that is being read.
const NODE: usize = 176;
const EFFORT_PER_NODE: usize = 250;

/// For a search through `length` bytes, or a comparison of them.
pub fn search(length: usize) -> Result<()> {
    exert(length / 16)
}

pub fn hash(length: usize) -> Result<()> {
    exert(length / 4)
}

/// For a list of `count` members of `size` bytes each, and for the copy that using it takes.
pub fn list(count: usize, size: usize) -> Result<()> {
    reserve(count.saturating_mul(size + MEMBER))
}

/// For the filter, method or function `name`, which is about to work on `text`.
pub fn operation(name: &str, text: &str) -> Result<()> {
    /// Up to here, the count of allocations says enough.
    const SHORT: usize = 256;
    let length = text.len();
    if length <= SHORT {
        return Ok(());
    }
    let (bytes, effort) = match name {
        "d" | "default" | "endswith" | "is_iter" | "is_list" | "length" | "load_text" | "safe"
        | "sequence" | "skip" | "startswith" | "string" => return Ok(()),
        "count" | "find" | "index" | "rfind" | "rindex" => (0, length / 2),
        "e" | "escape" | "forceescape" | "quote" | "regex_escape" | "urlencode" | "yaml_squote" => {
            return escaping(text);
        }
        "pprint" | "python" | "striptags" | "swapcase" | "title" | "istitle" | "to_camelcase"
        | "to_snake_case" | "translate" | "urlize" => (8 * length, 40 * length),
        "yaml_dquote" | "yaml_encode" => (3 * escaped_length(text), 40 * escaped_length(text)),
        "wordwrap" => (32 * length, 40 * length),
        _ if text.is_ascii() => (2 * length, length),
        // A change of case looks each character up, and may make three of it.
        _ => (4 * length, 8 * length),
    };
    reserve(bytes).and_then(|()| exert(effort))
}

/// For quoting `text`, in any syntax.
pub fn escaping(text: &str) -> Result<()> {
    let length = escaped_length(text);
    reserve(3 * length).and_then(|()| exert(3 * length))
}

fn escaped_length(text: &str) -> usize {
    const LONGEST_ESCAPE: usize = 6;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" -./_".contains(byte);
    text.len() + (LONGEST_ESCAPE - 1) * text.bytes().filter(|byte| !is_plain(byte)).count()
}

pub fn writing_json(value: &Value, indent: Option<usize>) -> Result<()> {
    let length = written_length(value, indent.unwrap_or(0), 0, false);
    reserve(length.saturating_mul(2)).and_then(|()| exert(length.saturating_mul(3)))
}

pub fn writing_yaml(value: &Value, indent: usize) -> Result<()> {
    let length = written_length(value, indent, 0, true);
    reserve(length.saturating_mul(3)).and_then(|()| exert(length.saturating_mul(16)))
}

/// An estimate from above. Where a format `folds` texts, each of their lines has the margin too.
fn written_length(value: &Value, indent: usize, margin: usize, folds: bool) -> usize {
    const SCALAR: usize = 8;
    /// With a wider margin, there may be room for only one word on a line.
    const NARROW: usize = 40;
    let inner = |member| written_length(member, indent, margin + indent, folds);
    let content = match value {
        Value::Str(text) if folds => {
            let breaks = |byte: &u8| *byte == b'\n' || (*byte == b' ' && margin > NARROW);
            escaped_length(text) + margin * text.bytes().filter(breaks).count()
        }
        Value::Str(text) => escaped_length(text),
        Value::Bytes(bytes) => bytes.len() * (6 + margin / NARROW),
        Value::List(items) => margin + items.iter().map(inner).sum::<usize>(),
        Value::Map(map) => margin + map.keys().chain(map.values()).map(inner).sum::<usize>(),
        _ => 0,
    };
    SCALAR + margin + content
}

/// How many values a document may have. `written` is the length of the file that printed it: data
/// that stands in the tree costs what its size suggests, and is not limited.
fn most_values(text: &str, written: usize) -> usize {
    room().saturating_sub(2 * text.len()) / NODE + written
}

fn too_many(most: usize) -> Error {
    let cause = format!("the data has over {most} values, for which the render has no memory left");
    Error::new(cause).discreet(true)
}

/// The error comes with the line of `text` that is one too many.
pub fn reading_yaml(text: &str, written: usize) -> Result<(), (Option<usize>, Error)> {
    let most = most_values(text, written);
    // No byte stands for more than two values.
    if 2 * text.len() <= most {
        return Ok(());
    }
    match yaml::count_values(text, most) {
        Ok(count) => {
            exert(count.saturating_sub(written) * EFFORT_PER_NODE).map_err(|error| (None, error))
        }
        Err(line) => Err((Some(line), too_many(most))),
    }
}

pub fn reading_json(text: &str, written: usize) -> Result<(), (Option<usize>, Error)> {
    let most = most_values(text, written);
    if text.len() <= most {
        return Ok(());
    }
    let (mut count, mut line, mut is_quoted) = (0, 1, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b'\n' => line += 1,
            b',' | b':' if !is_quoted => count += 1,
            // A collection starts with room for several members.
            b'[' | b'{' if !is_quoted => count += 2,
            _ => {}
        }
        if count > most {
            return Err((Some(line), too_many(most)));
        }
    }
    Ok(())
}
