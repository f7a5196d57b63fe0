//! PEM text, which may hold several blocks with any text between them.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::system::{Result, files};

pub const CERTIFICATE: &str = "CERTIFICATE";
const BEGIN: &str = "-----BEGIN ";

/// Whether an argument is the PEM itself, and no path.
pub fn is_inline(argument: &str) -> bool {
    argument.contains(BEGIN)
}

pub fn read(argument: &str) -> Result<Vec<u8>> {
    match is_inline(argument) {
        true => Ok(argument.into()),
        false => files::read(Path::new(argument)),
    }
}

/// How an error names an argument, which may be a private key.
pub fn shown(argument: &str) -> &str {
    match is_inline(argument) {
        true => "the PEM text",
        false => argument,
    }
}

/// The content of each sound block with this label.
pub fn blocks(text: &[u8], label: &str) -> Vec<Vec<u8>> {
    let text = String::from_utf8_lossy(text);
    let (begin, end) = (
        format!("{BEGIN}{label}-----"),
        format!("-----END {label}-----"),
    );
    let decode = |rest: &str| {
        let digits = String::from_iter(rest.split_once(&end)?.0.split_whitespace());
        STANDARD.decode(digits).ok()
    };
    text.split(&begin).skip(1).filter_map(decode).collect()
}

pub fn encode(label: &str, content: &[u8]) -> String {
    let lines = String::from_iter(content.chunks(48).map(|line| STANDARD.encode(line) + "\n"));
    format!("{BEGIN}{label}-----\n{lines}-----END {label}-----\n")
}
