//! JSON as Python reads and writes it.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::python::repr_float;
use super::{Map, Value, spout, text};

/// Displays as the cause alone.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub line: Option<usize>,
    cause: String,
}

pub fn load(text: &str) -> Result<Value, Error> {
    load_bytes(text.as_bytes())
}

/// For a file or a program's output, in an encoding that [`text::decode`] takes.
pub fn load_bytes(bytes: &[u8]) -> Result<Value, Error> {
    let text = text::decode(bytes).map_err(|error| Error {
        line: error.line(),
        cause: error.to_string(),
    })?;
    serde_json::from_str(&text).map(convert).map_err(|error| {
        let place = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&place, "");
        Error {
            line: Some(error.line().max(1)),
            cause: format!("invalid JSON at column {}: {cause}", error.column()),
        }
    })
}

fn convert(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => match number.as_i128() {
            Some(whole) => whole.into(),
            None => number.as_f64().into(),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect(),
        Json::Object(entries) => {
            let entries = entries
                .into_iter()
                .map(|(key, value)| (key, convert(value)));
            Value::Map(entries.collect())
        }
    }
}

/// The options of Python's `json.dumps`, with its defaults.
#[derive(Clone, Debug)]
pub struct Style {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What follows an item, and what follows a key.
    pub separators: Option<(String, String)>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            indent: None,
            sort_keys: false,
            ensure_ascii: true,
            separators: None,
        }
    }
}

/// For text that is deployed, in which binary data must not turn into replacement characters.
pub fn dump_exactly(value: &Value, style: &Style) -> Result<String, &'static str> {
    fn is_binary(value: &Value) -> bool {
        match value {
            Value::Bytes(bytes) => str::from_utf8(bytes).is_err(),
            Value::List(items) => items.iter().any(is_binary),
            Value::Map(map) => map.keys().chain(map.values()).any(is_binary),
            _ => false,
        }
    }
    match is_binary(value) {
        true => Err("JSON cannot hold binary data: encode it in base64 first"),
        false => Ok(dump(value, style)),
    }
}

pub fn dump(value: &Value, style: &Style) -> String {
    spout::collected(|out| write(value, style, out))
}

pub fn write(value: &Value, style: &Style, out: &mut dyn Write) -> fmt::Result {
    let (after_item, after_key) = match (&style.separators, style.indent) {
        (Some((after_item, after_key)), _) => (after_item.as_str(), after_key.as_str()),
        (None, Some(_)) => (",", ": "),
        (None, None) => (", ", ": "),
    };
    let mut writer = Writer {
        out,
        style,
        after_item,
        after_key,
    };
    writer.value(value, 0)
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    style: &'a Style,
    after_item: &'a str,
    after_key: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> fmt::Result {
        match value {
            Value::Str(_) | Value::Bytes(_) => self.string(&bare(value)),
            Value::List(items) => {
                let members = items.iter().map(|item| (None, item));
                self.collection(["[", "]"], members, depth)
            }
            Value::Map(map) => {
                let entries = sorted_entries(map, self.style.sort_keys).into_iter();
                let members = entries.map(|(key, value)| (Some(key), value));
                self.collection(["{", "}"], members, depth)
            }
            scalar => self.out.write_str(&bare(scalar)),
        }
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [&str; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v Value>, &'v Value)>,
        depth: usize,
    ) -> fmt::Result {
        let is_empty = members.len() == 0;
        self.out.write_str(open)?;
        for (index, (key, value)) in members.enumerate() {
            if index > 0 {
                self.out.write_str(self.after_item)?;
            }
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(&bare(key))?;
                self.out.write_str(self.after_key)?;
            }
            self.value(value, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.out.write_str(close)
    }

    fn new_line(&mut self, depth: usize) -> fmt::Result {
        /// The indent may come from a template, and must not exhaust the memory.
        const WIDEST_INDENT: usize = 1000;
        let Some(indent) = self.style.indent else {
            return Ok(());
        };
        self.out.write_str("\n")?;
        (self.out).write_str(&" ".repeat(indent.min(WIDEST_INDENT) * depth))
    }

    fn string(&mut self, mut text: &str) -> fmt::Result {
        let highest = if self.style.ensure_ascii {
            b'~'
        } else {
            u8::MAX
        };
        let is_special = |byte| byte < b' ' || byte > highest || byte == b'"' || byte == b'\\';
        self.out.write_str("\"")?;
        loop {
            let (plain, rest) =
                text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
            self.out.write_str(plain)?;
            let Some(special) = rest.chars().next() else {
                return self.out.write_str("\"");
            };
            text = &rest[special.len_utf8()..];
            match special {
                '"' => self.out.write_str("\\\""),
                '\\' => self.out.write_str("\\\\"),
                '\n' => self.out.write_str("\\n"),
                '\r' => self.out.write_str("\\r"),
                '\t' => self.out.write_str("\\t"),
                '\u{8}' => self.out.write_str("\\b"),
                '\u{c}' => self.out.write_str("\\f"),
                _ => (special.encode_utf16(&mut [0; 2]).iter())
                    .try_for_each(|unit| write!(self.out, "\\u{unit:04x}")),
            }?;
        }
    }
}

/// A scalar in JSON's spelling, without quotes.
fn bare(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Str(text) => text.into(),
        Value::Null => "null".into(),
        Value::Bool(flag) => if *flag { "true" } else { "false" }.into(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) if number.is_infinite() => {
            repr_float(*number).replace("inf", "Infinity").into()
        }
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes),
        other => other.to_string().into(),
    }
}

/// The entries of `map`, in key order if `sort` is set and Python could compare the keys.
pub(super) fn sorted_entries(map: &Map, sort: bool) -> Vec<(&Value, &Value)> {
    let number = |key: &Value| match key {
        Value::Float(number) => Some(*number),
        other => other.whole_number().map(|whole| whole as f64),
    };
    let mut entries: Vec<_> = map.iter().collect();
    if sort && map.keys().all(|key| key.as_str().is_some()) {
        entries.sort_by_key(|(key, _)| key.as_str());
    } else if sort && map.keys().all(|key| number(key).is_some()) {
        let number = |key| number(key).unwrap_or_default();
        entries.sort_by(|(a, _), (b, _)| number(a).total_cmp(&number(b)));
    }
    entries
}
