//! Reading the user's files on the controller, with errors that name the file and the line.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::value::text::{self, Error, MARK};
use crate::value::{Map, Value, yaml};

/// The text of the file at `path`, which errors call `shown`.
pub fn read(path: &Path, shown: &str) -> Result<String, Diagnostic> {
    decode(&read_bytes(path, shown)?, shown)
}

pub fn read_bytes(path: &Path, shown: &str) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        Diagnostic::new(format!("cannot read {shown}"), cause).discreet(true)
    })
}

pub fn decode(bytes: &[u8], shown: &str) -> Result<String, Diagnostic> {
    text::decode(bytes).map(String::from).map_err(|error| {
        Diagnostic::new(format!("cannot read {shown}"), &error)
            .at_line(error.line())
            .hint("save it as UTF-8".to_owned())
            .discreet(true)
    })
}

/// For OpenSSH's files, where a comment may be in any encoding and files are joined with `cat`.
/// A byte that is not UTF-8 becomes U+FFFD, so a caller must refuse a value that holds one.
pub fn decode_loosely(bytes: &[u8], shown: &str) -> Result<String, Diagnostic> {
    let text = match text::decode(bytes) {
        Err(Error::NotUtf8 { .. }) => String::from_utf8_lossy(bytes).into(),
        _ => decode(bytes, shown)?,
    };
    Ok(text.replace(MARK, ""))
}

/// A mapping, or nothing, in plain YAML. No error quotes a line, since one may hold a password.
pub fn yaml_mapping(text: &str, shown: &str) -> Result<Map, Diagnostic> {
    let fault = |cause: String| Diagnostic::new(format!("cannot read {shown}"), cause);
    match yaml::load(text).map_err(|error| fault(error.without_values()).at_line(error.line))? {
        Value::Map(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        other => Err(fault(format!("it holds {}, not a mapping", other.kind()))),
    }
}

pub fn read_yaml_mapping(path: &Path) -> Result<Map, Diagnostic> {
    let shown = path.display().to_string();
    yaml_mapping(&read(path, &shown)?, &shown)
}
