//! Values as Python prints them.

use std::fmt::{self, Display, Write};

use super::Value;

impl Value {
    /// The name of its type in Python, unless it is null.
    pub fn python_type(&self) -> Option<&'static str> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "dict",
        })
    }

    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        match self {
            Self::Str(text) => repr_str(text),
            other => other.to_string(),
        }
    }

    fn write_repr(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) => out.write_str(&repr_str(text)),
            other => other.fmt(out),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("None"),
            Self::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => write!(out, "{number}"),
            Self::Float(number) => out.write_str(&repr_float(*number)),
            Self::Str(text) => out.write_str(text),
            Self::Bytes(bytes) => out.write_str(&repr_bytes(bytes)),
            Self::List(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { ", " })?;
                    item.write_repr(out)?;
                }
                out.write_str("]")
            }
            Self::Map(map) => {
                out.write_str("{")?;
                for (index, (key, value)) in map.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { ", " })?;
                    key.write_repr(out)?;
                    out.write_str(": ")?;
                    value.write_repr(out)?;
                }
                out.write_str("}")
            }
        }
    }
}

pub fn repr_float(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // Rust switches to an exponent at the same sizes as Python, and only spells it differently.
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
    }
}

pub fn repr_str(text: &str) -> String {
    quoted(text.chars(), is_printable)
}

pub fn repr_bytes(bytes: &[u8]) -> String {
    let characters = bytes.iter().copied().map(char::from);
    format!("b{}", quoted(characters, |c| matches!(c, ' '..='~')))
}

fn is_printable(c: char) -> bool {
    let invisible = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}');
    c == ' ' || !(c.is_control() || c.is_whitespace() || invisible)
}

fn quoted(text: impl Iterator<Item = char> + Clone, printable: fn(char) -> bool) -> String {
    let has = |wanted| text.clone().any(|c| c == wanted);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text {
        // Writing to a `String` cannot fail.
        let _ = match c {
            '\\' => out.write_str("\\\\"),
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            c if c == quote => write!(out, "\\{c}"),
            c if printable(c) => out.write_char(c),
            '\0'..='\u{ff}' => write!(out, "\\x{:02x}", u32::from(c)),
            c => write!(out, "\\u{:04x}", u32::from(c)),
        };
    }
    out.push(quote);
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn prints_as_python_does() {
        let value = Value::from(map! {
            "it's" => vec![Value::Null, true.into(), 1e16.into(), 0.00001.into(), 2.0.into()],
            1 => Value::Bytes(b"a\xff\n".to_vec()),
        });
        assert_eq!(
            value.to_string(),
            r#"{"it's": [None, True, 1e+16, 1e-05, 2.0], 1: b'a\xff\n'}"#
        );
    }
}
