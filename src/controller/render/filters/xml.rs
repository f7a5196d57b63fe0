//! The `xml` filter.

use quick_xml::escape::partial_escape;

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::render::object::{Args, Object};
use crate::value::Value;

pub const FILTERS: Table = &[("xml", document)];

fn document(value: &Object, _: Args) -> Result<Object> {
    let value = value.to_value()?;
    costs::writing_json(&value, Some(1))?;
    let Some((tag, root)) = value.as_map().and_then(|map| map.iter().next_back()) else {
        fail!("the value must be a mapping whose key names the root element");
    };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(&tag.to_string(), root, 0, &mut out)?;
    Ok(out.into())
}

/// In a mapping, single values become attributes, and mappings and lists become children.
fn element(tag: &str, value: &Value, depth: usize, out: &mut String) -> Result<()> {
    limits::check_text(out.len())?;
    let margin = " ".repeat(depth);
    match value {
        Value::List(items) => items
            .iter()
            .try_for_each(|item| element(tag, item, depth, out))?,
        Value::Map(map) => {
            let is_child =
                |(_, value): &(&Value, &Value)| matches!(value, Value::List(_) | Value::Map(_));
            let (children, attributes): (Vec<_>, Vec<_>) = map.iter().partition(is_child);
            *out += &format!("{margin}<{tag}");
            out.extend(
                attributes
                    .iter()
                    .map(|(name, value)| format!(" {name}=\"{}\"", escaped(value))),
            );
            if children.is_empty() {
                *out += "/>\n";
                return Ok(());
            }
            *out += ">\n";
            for (name, child) in children {
                element(&name.to_string(), child, depth + 1, out)?;
            }
            *out += &format!("{margin}</{tag}>\n");
        }
        text => *out += &format!("{margin}<{tag}>{}</{tag}>\n", escaped(text)),
    }
    Ok(())
}

fn escaped(value: &Value) -> String {
    let text = partial_escape(value.to_string()).replace('"', "&quot;");
    // Salt writes no reference for a carriage return.
    text.replace("&#13;", "\r")
}
