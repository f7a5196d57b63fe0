//! Objects as Python prints them.

use std::fmt::Write;

use super::{Object, Shape, Text};
use crate::render::error::Result;
use crate::render::limits::{self, costs};
use crate::value::python::{repr_bytes, repr_float, repr_str};

impl Object {
    /// Python's `str()`.
    pub fn text(&self) -> Result<Text> {
        if let Self::Str(text) = self {
            return Ok(text.clone());
        }
        let mut text = String::new();
        Printer::new(&mut text, false).plain(self)?;
        Ok(text.into())
    }

    pub fn repr(&self) -> Result<String> {
        let mut text = String::new();
        Printer::new(&mut text, false).repr(self)?;
        Ok(text)
    }

    /// What `{{ }}` writes. It is `str()`, except that YAML can read back the text in a mapping.
    pub fn print(&self, out: &mut String) -> Result<()> {
        Printer::new(out, true).plain(self)
    }
}

struct Printer<'a> {
    out: &'a mut String,
    for_yaml: bool,
}

impl<'a> Printer<'a> {
    fn new(out: &'a mut String, for_yaml: bool) -> Self {
        Self { out, for_yaml }
    }

    fn put(&mut self, text: &str) -> Result<()> {
        limits::check_text(self.out.len() + text.len())?;
        self.out.push_str(text);
        Ok(())
    }

    fn plain(&mut self, object: &Object) -> Result<()> {
        match object {
            Object::Str(text) => self.put(text),
            Object::Undefined(undefined) => match undefined.stand_in() {
                Some(token) => self.put(&token),
                None => undefined.tolerate(()),
            },
            other => self.repr(other),
        }
    }

    fn repr(&mut self, object: &Object) -> Result<()> {
        match object {
            Object::Undefined(_) => self.put("Undefined"),
            Object::None => self.put("None"),
            Object::Bool(flag) => self.put(if *flag { "True" } else { "False" }),
            Object::Int(number) => self.put(&number.to_string()),
            Object::Float(number) => self.put(&repr_float(*number)),
            Object::Str(text) => costs::escaping(text).and_then(|()| self.put(&repr_str(text))),
            Object::Bytes(bytes) => {
                limits::reserve(8 * bytes.len())?;
                limits::exert(16 * bytes.len())?;
                self.put(&repr_bytes(bytes))
            }
            Object::Native(native) => {
                let _level = limits::descend()?;
                self.put(&native.text()?)
            }
            Object::Set(set) if set.is_empty() => self.put("set()"),
            Object::Set(_) => self.each(["{", "}"], &object.members()?, Self::repr),
            Object::Dict(dict) => self.each(["{", "}"], &dict.entries()?, Self::entry),
            Object::Sequence(items) => {
                let brackets = match items.shape {
                    Shape::List | Shape::Generator => ["[", "]"],
                    Shape::Tuple | Shape::Group if items.len() == 1 => ["(", ",)"],
                    Shape::Tuple | Shape::Group => ["(", ")"],
                    Shape::Keys => ["dict_keys([", "])"],
                    Shape::Values => ["dict_values([", "])"],
                    Shape::Items => ["dict_items([", "])"],
                    Shape::Range => return self.put(&range(&items.to_vec())),
                };
                limits::reserve(items.len() * costs::MEMBER)?;
                self.each(brackets, &items.to_vec(), Self::repr)
            }
        }
    }

    fn entry(&mut self, (key, value): &(Object, Object)) -> Result<()> {
        self.repr(key)?;
        self.put(": ")?;
        match value {
            Object::Str(text) if self.for_yaml && text.contains(['\n', '\r', '\t']) => {
                costs::operation("yaml_dquote", text)?;
                self.put(&double_quoted(text))
            }
            Object::Undefined(undefined) if self.for_yaml => undefined.tolerate(()),
            other => self.repr(other),
        }
    }

    fn each<T>(
        &mut self,
        [open, close]: [&str; 2],
        members: &[T],
        print: fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        let _level = limits::descend()?;
        limits::spend(members.len())?;
        self.put(open)?;
        for (index, member) in members.iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " })?;
            print(self, member)?;
        }
        self.put(close)
    }
}

fn range(members: &[Object]) -> String {
    let number = |member: Option<&Object>| member.and_then(Object::as_int);
    let (Some(first), Some(last)) = (number(members.first()), number(members.last())) else {
        return "range(0, 0)".into();
    };
    match number(members.get(1)).map_or(1, |second| second.saturating_sub(first)) {
        1 => format!("range({first}, {})", last.saturating_add(1)),
        step => format!("range({first}, {}, {step})", last.saturating_add(step)),
    }
}

/// `text` as a double-quoted YAML scalar on one line.
pub fn double_quoted(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\NLP";
    let mut out = String::from('"');
    for c in text.chars() {
        let name = NAMED
            .chars()
            .zip(NAMES.chars())
            .find(|(named, _)| *named == c);
        // Writing to a `String` cannot fail.
        let _ = match (name, c) {
            (Some((_, name)), _) => write!(out, "\\{name}"),
            (_, '\u{feff}' | '\u{fffe}' | '\u{ffff}') => write!(out, "\\u{:04X}", u32::from(c)),
            _ if c.is_control() => write!(out, "\\x{:02X}", u32::from(c)),
            _ => out.write_char(c),
        };
    }
    out + "\""
}
