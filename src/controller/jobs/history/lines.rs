//! The lines of a record. Nearly all of its bytes are what hosts returned, which few readers need.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use serde::de::IgnoredAny;

use crate::value::{Map, Value, json};

/// What comes before the last field of a host's line, in both versions.
pub const RETURN: &str = r#", "return": "#;
/// If [`RETURN`] does not come within this many bytes, the line is read whole.
const HEAD: u64 = 1 << 10;

/// What becomes of the `return` of each host.
#[derive(Clone, Copy, PartialEq)]
pub enum Returns {
    /// Passed over. Only one that is cut off counts as damaged.
    Skipped,
    Checked,
    Kept,
}

pub struct Reader {
    file: BufReader<File>,
    returns: Returns,
    line: Vec<u8>,
}

pub enum Line {
    Fields(Map),
    Damaged,
}

impl Reader {
    pub fn new(file: File, returns: Returns) -> Self {
        Self {
            file: BufReader::with_capacity(1 << 17, file),
            returns,
            line: Vec::new(),
        }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line>> {
        self.line.clear();
        if (&mut self.file)
            .take(HEAD)
            .read_until(b'\n', &mut self.line)?
            == 0
        {
            return Ok(None);
        }
        let may_cut = self.returns != Returns::Kept && self.line.starts_with(br#"{"id": "#);
        let cut = memchr::memmem::find(&self.line, RETURN.as_bytes()).filter(|_| may_cut);
        let is_long = !self.line.ends_with(b"\n");
        let is_whole = if cut.is_some() && is_long && self.returns == Returns::Skipped {
            self.skip_rest()? == Some(b'}')
        } else {
            if is_long {
                self.file.read_until(b'\n', &mut self.line)?;
            }
            let is_json = |text| serde_json::from_str::<IgnoredAny>(text).is_ok();
            cut.is_none() || str::from_utf8(&self.line).is_ok_and(is_json)
        };
        if let Some(cut) = cut {
            self.line.splice(cut.., [b'}']);
        }
        Ok(Some(match json::load_bytes(&self.line) {
            Ok(Value::Map(fields)) if is_whole => Line::Fields(fields),
            _ => Line::Damaged,
        }))
    }

    /// Gives the last byte before the line's end.
    fn skip_rest(&mut self) -> io::Result<Option<u8>> {
        let mut last = self.line.last().copied();
        loop {
            let bytes = self.file.fill_buf()?;
            let end = memchr::memchr(b'\n', bytes);
            let length = end.unwrap_or(bytes.len());
            last = bytes[..length].last().copied().or(last);
            self.file.consume(length + usize::from(end.is_some()));
            if end.is_some() || length == 0 {
                return Ok(last);
            }
        }
    }
}
