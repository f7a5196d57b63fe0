//! Values as the YAML that Salt writes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::CStr;
use std::fmt::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::anchors::{Anchors, Origins};
use super::libyaml::{self, Output, Scalar};
use super::scalar::{Type, classify};
use crate::value::Value;
use crate::value::json::sorted_entries;
use crate::value::python::repr_float;
use crate::value::spout::collected;

/// The options of PyYAML's `dump`, with the defaults of Salt's.
#[derive(Clone, Debug)]
pub struct Style {
    /// Whether collections are written with brackets. `None`: those that hold only scalars.
    pub flow: Option<bool>,
    pub indent: usize,
    /// The column after which lines are folded.
    pub width: usize,
    pub allow_unicode: bool,
    /// Sorts each map that is not [ordered](crate::value::Map::is_ordered).
    pub sort_keys: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub canonical: bool,
    /// PyYAML's `default_style`: one of `'`, `"`, `|` and `>`, for every scalar.
    pub quote: Option<char>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            flow: None,
            indent: 2,
            width: 80,
            allow_unicode: true,
            sort_keys: true,
            explicit_start: false,
            explicit_end: false,
            canonical: false,
            quote: None,
        }
    }
}

pub fn dump(value: &Value, style: &Style) -> String {
    dump_with_anchors(value, style, &Origins::default())
}

pub fn write(value: &Value, style: &Style, out: &mut dyn Write) -> fmt::Result {
    write_with_anchors(value, style, &Origins::default(), out)
}

/// Writes collections that have the same origin only once.
pub fn dump_with_anchors(value: &Value, style: &Style, origins: &Origins) -> String {
    collected(|out| write_with_anchors(value, style, origins, out))
}

fn write_with_anchors(
    value: &Value,
    style: &Style,
    origins: &Origins,
    out: &mut dyn Write,
) -> fmt::Result {
    let anchors = Anchors::find(value, origins, |parent| children(parent, style));
    let mut written = Ok(());
    let mut pass_on = |bytes: &[u8]| {
        written = written.and_then(|()| spell_astral(&String::from_utf8_lossy(bytes), out));
    };
    libyaml::emit(style, &mut pass_on, |send| {
        describe(value, style, &anchors, &mut HashSet::new(), send)
    });
    written
}

fn spell_astral(mut text: &str, out: &mut dyn Write) -> fmt::Result {
    while let Some((at, astral)) = text.char_indices().find(|(_, c)| is_astral(*c)) {
        write!(out, "{}\\U{:08X}", &text[..at], u32::from(astral))?;
        text = &text[at + astral.len_utf8()..];
    }
    out.write_str(text)
}

/// Salt's libyaml escapes these, emoji among them, inside double quotes. Ours has to be made to.
fn is_astral(c: char) -> bool {
    c > '\u{ffff}'
}

/// In the order of writing, with each key of a map before its value.
fn children<'a>(parent: &'a Value, style: &Style) -> Vec<&'a Value> {
    match parent {
        Value::List(items) => items.iter().collect(),
        Value::Map(map) => {
            let entries = sorted_entries(map, style.sort_keys && !map.is_ordered());
            entries
                .into_iter()
                .flat_map(|(key, value)| [key, value])
                .collect()
        }
        _ => Vec::new(),
    }
}

fn describe<'a>(
    value: &Value,
    style: &Style,
    anchors: &'a Anchors,
    written: &mut HashSet<&'a CStr>,
    send: &mut dyn FnMut(Output),
) {
    let anchor = anchors.name(value);
    if let Some(name) = anchor
        && !written.insert(name)
    {
        return send(Output::Alias(name));
    }
    let is_simple = |value: &Value| {
        style.quote.is_none() && !matches!(value, Value::List(_) | Value::Map(_) | Value::Bytes(_))
    };
    let (tag, text): (_, Cow<str>) = match value {
        Value::List(_) | Value::Map(_) => {
            let children = children(value, style);
            let all_simple = || children.iter().copied().all(is_simple);
            let flow = style.flow.unwrap_or_else(all_simple);
            let (start, end) = match value {
                Value::List(_) => (Output::ListStart(flow, anchor), Output::ListEnd),
                _ => (Output::MapStart(flow, anchor), Output::MapEnd),
            };
            send(start);
            for child in children {
                describe(child, style, anchors, written, send);
            }
            return send(end);
        }
        Value::Null => (c"tag:yaml.org,2002:null", "null".into()),
        Value::Bool(flag) => (c"tag:yaml.org,2002:bool", flag.to_string().into()),
        Value::Int(number) => (c"tag:yaml.org,2002:int", number.to_string().into()),
        Value::Float(number) => (c"tag:yaml.org,2002:float", float_text(*number).into()),
        Value::Str(text) => (c"tag:yaml.org,2002:str", text.into()),
        Value::Bytes(bytes) => (c"tag:yaml.org,2002:binary", base64_lines(bytes).into()),
    };
    let (implied_plain, implied_quoted, quote) = match value {
        Value::Str(text) if text.contains(is_astral) => (false, true, Some('"')),
        Value::Str(text) => (classify(text) == Type::Str, true, style.quote),
        Value::Bytes(_) => (false, false, Some('|')),
        _ => (true, false, style.quote),
    };
    send(Output::Scalar(Scalar {
        text: &text,
        tag,
        implied_plain,
        implied_quoted,
        quote,
    }));
}

fn float_text(number: f64) -> String {
    let text = repr_float(number);
    match text.as_str() {
        "nan" | "inf" => format!(".{text}"),
        "-inf" => "-.inf".into(),
        // Without a point, `1e+16` would be read back as text.
        _ if !text.contains('.') => text.replace('e', ".0e"),
        _ => text,
    }
}

fn base64_lines(bytes: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 57;
    let lines = bytes.chunks(BYTES_PER_LINE);
    lines.map(|line| STANDARD.encode(line) + "\n").collect()
}
