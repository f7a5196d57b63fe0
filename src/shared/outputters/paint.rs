//! Colour, and keeping a host's text from controlling the terminal.

use std::fmt::{self, Write};

use crate::value::spout::collected;

/// Salt's palette.
#[derive(Clone, Copy, PartialEq)]
pub enum Color {
    Green,
    Cyan,
    Red,
    LightRed,
    LightYellow,
}

/// True for colour.
#[derive(Clone, Copy)]
pub struct Painter(pub bool);

impl Painter {
    pub fn paint(self, color: Color, text: &str) -> String {
        collected(|out| self.write(color, &[text], out))
    }

    /// All text for people passes through here, so nothing reaches them undefused.
    pub fn write(self, color: Color, parts: &[&str], out: &mut dyn Write) -> fmt::Result {
        if self.0 {
            out.write_str(match color {
                Color::Green => "\x1b[0;32m",
                Color::Cyan => "\x1b[0;36m",
                Color::Red => "\x1b[0;31m",
                Color::LightRed => "\x1b[0;1;31m",
                Color::LightYellow => "\x1b[0;1;33m",
            })?;
        }
        (parts.iter()).try_for_each(|part| Defused::text(out).write_str(part))?;
        if self.0 {
            out.write_str("\x1b[0;0m")?;
        }
        Ok(())
    }
}

/// Control codes, and the marks that make text read backwards.
fn is_dangerous(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out whatever a terminal would act on, in all that is written to it.
pub struct Defused<'a> {
    out: &'a mut dyn Write,
    is_json: bool,
}

impl<'a> Defused<'a> {
    /// A carriage return is dropped where its newline comes in the same write.
    pub fn text(out: &'a mut dyn Write) -> Self {
        let is_json = false;
        Self { out, is_json }
    }

    /// JSON means the same afterwards.
    pub fn json(out: &'a mut dyn Write) -> Self {
        let is_json = true;
        Self { out, is_json }
    }
}

impl Write for Defused<'_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while let Some((at, found)) = text.char_indices().find(|(_, c)| is_dangerous(*c)) {
            self.out.write_str(&text[..at])?;
            text = &text[at + found.len_utf8()..];
            match (u32::from(found), self.is_json) {
                (_, false) if found == '\r' && text.starts_with('\n') => {}
                (code @ ..=0xff, false) => write!(self.out, "\\x{code:02x}")?,
                (code, _) => write!(self.out, "\\u{code:04x}")?,
            }
        }
        self.out.write_str(text)
    }
}

pub fn defuse(text: &str) -> String {
    collected(|out| Defused::text(out).write_str(text))
}

pub fn defuse_json(text: &str) -> String {
    collected(|out| Defused::json(out).write_str(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_what_a_terminal_would_act_on() {
        let text = "a\r\né\r\r\n\t\x1b[2J\u{9b}\u{202e}\r";
        assert_eq!(defuse(text), "a\né\\x0d\n\t\\x1b[2J\\x9b\\u202e\\x0d");
        assert_eq!(defuse_json("é\x7f\u{202e}\n"), "é\\u007f\\u202e\n");
    }
}
