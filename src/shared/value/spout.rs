//! Where text goes that is written piece by piece, so that a long one is never whole in memory.

use std::fmt;
use std::io::{self, Write};

/// A text up to this long goes out in one write, and so in one piece where others write too.
const BUFFER: usize = 1 << 20;

/// All that `write` writes.
pub fn collected(write: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) -> String {
    let mut text = String::new();
    // Writing to a `String` cannot fail.
    let _ = write(&mut text);
    text
}

/// Sends what `write` writes to `stream`, with a newline at its end if it has none.
pub fn pour(
    stream: &mut dyn Write,
    write: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result,
) -> io::Result<()> {
    let mut spout = Spout {
        stream,
        waiting: Vec::new(),
        has_ended_line: false,
        outcome: Ok(()),
    };
    let _ = write(&mut spout);
    spout.outcome?;
    spout
        .waiting
        .extend((!spout.has_ended_line).then_some(b'\n'));
    spout.stream.write_all(&spout.waiting)
}

struct Spout<'a> {
    stream: &'a mut dyn Write,
    waiting: Vec<u8>,
    has_ended_line: bool,
    outcome: io::Result<()>,
}

impl fmt::Write for Spout<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if let Some(last) = text.as_bytes().last() {
            self.has_ended_line = *last == b'\n';
        }
        if self.waiting.len() + text.len() <= BUFFER {
            self.waiting.extend_from_slice(text.as_bytes());
        } else if self.outcome.is_ok() {
            self.outcome = (self.stream.write_all(&self.waiting))
                .and_then(|()| self.stream.write_all(text.as_bytes()));
            self.waiting.clear();
        }
        self.outcome.as_ref().map_or(Err(fmt::Error), |()| Ok(()))
    }
}
