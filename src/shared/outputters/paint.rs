//! Colour, and keeping a host's text from controlling the terminal.

use std::fmt::Write;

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
    /// All text for people passes through here, so nothing reaches them undefused.
    pub fn paint(self, color: Color, text: &str) -> String {
        let code = match color {
            _ if !self.0 => return defuse(text),
            Color::Green => "0;32",
            Color::Cyan => "0;36",
            Color::Red => "0;31",
            Color::LightRed => "0;1;31",
            Color::LightYellow => "0;1;33",
        };
        format!("\x1b[{code}m{}\x1b[0;0m", defuse(text))
    }
}

/// Control codes, and the marks that make text read backwards.
fn is_dangerous(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spell: fn(&mut String, u32) -> std::fmt::Result) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if !is_dangerous(c) || spell(&mut safe, c.into()).is_err() {
            safe.push(c);
        }
    }
    safe
}

/// Spells out whatever a terminal would act on.
pub fn defuse(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |out, code| match code {
        ..=0xff => write!(out, "\\x{code:02x}"),
        _ => write!(out, "\\u{code:04x}"),
    })
}

/// The same for JSON, which means the same afterwards.
pub fn defuse_json(text: &str) -> String {
    escape(text, |out, code| write!(out, "\\u{code:04x}"))
}
