//! Permission bits as SLS files spell them.

use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use crate::declare::FromValue;
use crate::value::Value;

/// `640`, `0640` and `'0640'` all mean the octal digits as written. Prints as `0640`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode(pub u32);

impl Mode {
    pub fn of(found: &Metadata) -> Self {
        Self(found.mode() & 0o7777)
    }
}

impl FromValue for Mode {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = value.to_string();
        let digits = text.trim_matches(['\'', '"']).trim_start_matches("0o");
        match u32::from_str_radix(digits, 8) {
            Ok(bits) if bits <= 0o7777 => Ok(Self(bits)),
            _ => Err(format!("must be octal digits such as 0644, not {text}")),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:04o}", self.0)
    }
}
