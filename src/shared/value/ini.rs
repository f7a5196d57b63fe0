//! Values as Python's `configparser` writes them.

use super::{Map, Value};

#[derive(Debug, thiserror::Error)]
#[error("this serializer takes a mapping, not {0}")]
pub struct NoMapping(&'static str);

fn mapping(value: &Value) -> Result<&Map, NoMapping> {
    value.as_map().ok_or(NoMapping(value.kind()))
}

pub fn dump(data: &Value) -> Result<String, NoMapping> {
    let mut sections: Vec<_> = mapping(data)?.iter().collect();
    sections.sort_by_key(|(name, _)| *name != "DEFAULT");
    let mut text = String::new();
    for (name, options) in sections {
        text += &format!("[{name}]\n");
        for (key, value) in mapping(options)? {
            let value = value.to_string().replace('\n', "\n\t");
            text += &format!("{} = {value}\n", key.to_string().to_lowercase());
        }
        text.push('\n');
    }
    Ok(text)
}
