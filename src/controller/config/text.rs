//! Reading the user's files on the controller, with errors that name the file and the line.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::value::text::{self, Error};
use crate::value::{Map, yaml};

/// The text of the file at `path`, which errors call `shown`.
pub fn read(path: &Path, shown: &str) -> Result<String, Diagnostic> {
    decode(&read_bytes(path, shown)?, shown)
}

pub fn read_bytes(path: &Path, shown: &str) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        Diagnostic::cannot("read", shown, cause).discreet(true)
    })
}

pub fn decode(bytes: &[u8], shown: &str) -> Result<String, Diagnostic> {
    let decoded = text::decode(bytes).map(String::from);
    decoded.map_err(|error| undecodable(error, shown))
}

/// See [`text::decode_loosely`].
pub fn decode_loosely(bytes: &[u8], shown: &str) -> Result<String, Diagnostic> {
    text::decode_loosely(bytes).map_err(|error| undecodable(error, shown))
}

fn undecodable(error: Error, shown: &str) -> Diagnostic {
    let fault = Diagnostic::cannot("read", shown, &error).at_line(error.line());
    let hint = match error {
        Error::BareReturns => "save it with LF line ends",
        _ => "save it as UTF-8",
    };
    fault.hint(hint.to_owned()).discreet(true)
}

/// A mapping, or nothing, in plain YAML. No error quotes a line, since one may hold a password.
pub fn yaml_mapping(text: &str, shown: &str) -> Result<Map, Diagnostic> {
    let fault = |cause: String| Diagnostic::cannot("read", shown, cause);
    let value =
        yaml::load(text).map_err(|error| fault(error.without_values()).at_line(error.line))?;
    value
        .into_mapping()
        .map_err(|kind| fault(format!("it holds {kind}, not a mapping")))
}

pub fn read_yaml_mapping(path: &Path) -> Result<Map, Diagnostic> {
    let shown = path.display().to_string();
    yaml_mapping(&read(path, &shown)?, &shown)
}
