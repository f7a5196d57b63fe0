//! The replacement text of Python's `re.sub`.

use super::translate::control_character;
use super::{Error, Match, Regex};

pub enum Piece {
    Character(char),
    Group(usize),
}

pub fn parse(template: &str, regex: &Regex) -> Result<Vec<Piece>, Error> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (piece, after) = escape(template, escaped, regex)?;
        pieces.extend(plain.chars().map(Piece::Character).chain([piece]));
        rest = after;
    }
    pieces.extend(rest.chars().map(Piece::Character));
    Ok(pieces)
}

/// A group that took no part in the match gives nothing.
pub fn expand(pieces: &[Piece], found: &Match, out: &mut String) {
    for piece in pieces {
        match piece {
            Piece::Character(c) => out.push(*c),
            Piece::Group(index) => out.extend(found.group(*index)),
        }
    }
}

/// What `text`, which follows a backslash in `template`, starts with, and the rest of it.
fn escape<'a>(template: &str, text: &'a str, regex: &Regex) -> Result<(Piece, &'a str), Error> {
    let fault = |cause: &str| Error::Template {
        template: template.into(),
        cause: cause.into(),
    };
    let bad = |escape: &str| fault(&format!("bad escape {escape}"));
    let group = |name: &str| {
        let index = name.parse().ok().or_else(|| regex.group_index(name));
        let index = index.filter(|index| *index <= regex.group_count());
        let unknown = || fault(&format!("invalid group reference {name}"));
        index.map(Piece::Group).ok_or_else(unknown)
    };
    let split_digits = |radix, most| {
        let digits = text.chars().take(most).take_while(|c| c.is_digit(radix));
        text.split_at(digits.count())
    };
    if let Some(rest) = text.strip_prefix("g<") {
        let (name, rest) = rest
            .split_once('>')
            .ok_or_else(|| fault("missing >, unterminated name"))?;
        return Ok((group(name)?, rest));
    }
    let (octal, rest) = split_digits(8, 3);
    if octal.starts_with('0') || octal.len() == 3 {
        let code = u8::from_str_radix(octal, 8).map_err(|_| bad(&format!("\\{octal}")))?;
        return Ok((Piece::Character(code.into()), rest));
    }
    let (number, rest) = split_digits(10, 2);
    if !number.is_empty() {
        return Ok((group(number)?, rest));
    }
    let mut characters = text.chars();
    let c = match characters.next().ok_or_else(|| bad("(end of pattern)"))? {
        '\\' => '\\',
        letter if letter.is_ascii_alphabetic() => {
            control_character(letter).ok_or_else(|| bad(&format!("\\{letter}")))?
        }
        // Before anything else, the backslash stays.
        _ => return Ok((Piece::Character('\\'), text)),
    };
    Ok((Piece::Character(c), characters.as_str()))
}
