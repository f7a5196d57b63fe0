//! The text forms that `file.serialize` writes and merges with.

use super::configparser;
use crate::declare::FromValue;
use crate::system::{Error, Result};
use crate::value::{Map, Value, ini, json, merge, yaml};
use crate::{map, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    Json,
    Toml,
    Ini,
    KeyValue,
}

impl FromValue for Format {
    fn from_value(value: Value) -> Result<Self, String> {
        Ok(match value.to_string().to_lowercase().as_str() {
            "yaml" => Self::Yaml,
            "json" => Self::Json,
            "toml" => Self::Toml,
            "configparser" => Self::Ini,
            "keyvalue" => Self::KeyValue,
            _ => {
                return Err(format!(
                    "must be yaml, json, toml, configparser or keyvalue, not {value}"
                ));
            }
        })
    }
}

/// `serializer_opts` or `deserializer_opts`, from which each format takes those that it knows.
struct Options(Map);

impl Options {
    fn take<T: FromValue>(&mut self, name: &str, default: T) -> Result<T> {
        match self.0.remove(name) {
            None => Ok(default),
            Some(Value::Null) => Ok(T::from_null().unwrap_or(default)),
            Some(value) => T::from_value(value)
                .map_err(|why| Error::Refused(format!("the serializer option `{name}` {why}"))),
        }
    }

    fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => refuse!("salina does not support the serializer option `{name}`"),
            None => Ok(()),
        }
    }
}

impl Format {
    pub fn load(self, text: &str, options: Map) -> Result<Value> {
        let mut options = Options(options);
        let loaded = match self {
            Self::Ini => configparser::load(text, &options.take("defaults", Map::new())?),
            _ if text.trim().is_empty() => Ok(Value::Null),
            Self::Yaml => yaml::load(text).map_err(|error| error.to_string()),
            Self::Json => json::load(text).map_err(|error| error.to_string()),
            Self::Toml => (text
                .parse()
                .map(|table| from_toml(toml::Value::Table(table))))
            .map_err(|error: toml::de::Error| error.message().into()),
            Self::KeyValue => refuse!("merge_if_exists is not supported for keyvalue"),
        };
        options.finish()?;
        loaded.map_err(|why| Error::Refused(format!("Failed to deserialize existing data: {why}")))
    }

    /// The text, which for most formats lacks its last newline.
    pub fn dump(self, data: &Value, options: Map, has_encoding: bool) -> Result<String> {
        let mut options = Options(options);
        let text = match self {
            Self::Yaml => dump_yaml(data, &mut options, has_encoding)?,
            Self::Json => dump_json(data, &mut options)?,
            Self::Toml => toml::to_string(&to_toml(data).unwrap_or(toml::Table::new().into()))
                .map_err(|error| Error::Refused(format!("cannot write TOML: {error}")))?,
            Self::Ini => dump_ini(data, &mut options)?,
            Self::KeyValue => dump_pairs(data, &mut options)?,
        };
        options.finish().map(|()| text)
    }
}

fn dump_yaml(data: &Value, options: &mut Options, has_encoding: bool) -> Result<String> {
    let usual = yaml::Style::default();
    let quote: Option<String> = options.take("default_style", None)?;
    let style = yaml::Style {
        flow: options.take("default_flow_style", Some(false))?,
        indent: options.take("indent", usual.indent)?,
        width: options.take("width", usual.width)?,
        allow_unicode: options.take("allow_unicode", has_encoding)?,
        sort_keys: options.take("sort_keys", true)?,
        explicit_start: options.take("explicit_start", false)?,
        explicit_end: options.take("explicit_end", false)?,
        canonical: options.take("canonical", false)?,
        quote: quote.and_then(|quote| quote.chars().next()),
    };
    let text = yaml::dump(&unordered(data), &style);
    let ended = text.strip_suffix("\n...\n").or(text.strip_suffix('\n'));
    Ok(ended.unwrap_or(&text).into())
}

/// This serializer, unlike the `yaml` filter, sorts the keys of ordered mappings too.
fn unordered(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(unordered).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(k, v)| (k, unordered(v))).collect()),
        scalar => scalar.clone(),
    }
}

fn dump_json(data: &Value, options: &mut Options) -> Result<String> {
    let separators = options.take("separators", vec![",".to_owned(), ": ".to_owned()])?;
    let Ok([after_item, after_key]) = <[String; 2]>::try_from(separators) else {
        refuse!("the serializer option `separators` must be a list of two");
    };
    let style = json::Style {
        indent: options.take("indent", Some(2))?,
        sort_keys: options.take("sort_keys", true)?,
        ensure_ascii: options.take("ensure_ascii", false)?,
        separators: Some((after_item, after_key)),
    };
    json::dump_exactly(data, &style).map_err(|why| Error::Refused(why.into()))
}

fn mapping(value: &Value) -> Result<&Map> {
    match value.as_map() {
        Some(map) => Ok(map),
        None => refuse!("this serializer takes a mapping, not {}", value.kind()),
    }
}

fn dump_ini(data: &Value, options: &mut Options) -> Result<String> {
    let mut sections = Map::new();
    let defaults = options.take("defaults", Map::new())?;
    sections.extend((!defaults.is_empty()).then_some(("DEFAULT", defaults)));
    merge::update(&mut sections, mapping(data)?.clone(), false);
    ini::dump(&sections.into()).map_err(|error| Error::Refused(error.to_string()))
}

fn dump_pairs(data: &Value, options: &mut Options) -> Result<String> {
    let separator = options.take("separator", "=".to_owned())?;
    let is_quoted = options.take("quoting", false)?;
    let line = |(key, value): (&Value, &Value)| match value.to_string() {
        value if is_quoted => {
            let quoted = shlex::try_quote(&value).unwrap_or_default();
            format!("{key}{separator}{quoted}")
        }
        value => format!("{key}{separator}{value}"),
    };
    let lines: Vec<_> = mapping(data)?.iter().map(line).collect();
    Ok(lines.join(&options.take("line_ending", "\n".to_owned())?))
}

/// The one key of the mapping that stands for a date, so that a merge writes it back as one.
const TOML_DATE: &str = "\0date";

/// TOML has no null, so such entries are left out.
fn to_toml(value: &Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => i64::try_from(*number).map_or((*number as f64).into(), Into::into),
        Value::Float(number) => (*number).into(),
        Value::Str(_) | Value::Bytes(_) => value.to_string().into(),
        Value::List(items) => toml::Value::Array(items.iter().filter_map(to_toml).collect()),
        Value::Map(map) if map.contains_key(TOML_DATE) => {
            toml::Value::Datetime(map.get_str(TOML_DATE)?.parse().ok()?)
        }
        Value::Map(map) => {
            let entry = |(key, value): (&Value, _)| Some((key.to_string(), to_toml(value)?));
            toml::Value::Table(map.iter().filter_map(entry).collect())
        }
    })
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::String(text) => text.into(),
        toml::Value::Datetime(time) => map! {TOML_DATE => time.to_string()}.into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => {
            Value::Map(table.into_iter().map(|(k, v)| (k, from_toml(v))).collect())
        }
    }
}
