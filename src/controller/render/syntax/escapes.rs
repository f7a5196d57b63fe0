//! Backslash escapes in string literals, which are Python's.

use crate::render::error::{Result, fail};

/// The text of a literal, given without its quotes. Unknown escapes keep their backslash.
pub fn unescape(literal: &str) -> Result<String> {
    let mut text = String::new();
    let mut rest = literal;
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let mut characters = escape.chars();
        let letter = characters.next().unwrap_or('\\');
        rest = characters.as_str();
        match letter {
            '\n' => {}
            '\\' | '\'' | '"' => text.push(letter),
            'a' => text.push('\x07'),
            'b' => text.push('\x08'),
            'f' => text.push('\x0c'),
            'n' => text.push('\n'),
            'r' => text.push('\r'),
            't' => text.push('\t'),
            'v' => text.push('\x0b'),
            'x' => text.push(take_code(&mut rest, 2, 16)?),
            'u' => text.push(take_code(&mut rest, 4, 16)?),
            'U' => text.push(take_code(&mut rest, 8, 16)?),
            '0'..='7' => {
                let digits = escape.chars().take(3).take_while(|c| c.is_digit(8)).count();
                rest = escape;
                text.push(take_code(&mut rest, digits, 8)?);
            }
            'N' => fail!("`\\N{{name}}` is not supported in a string; use `\\u` and the code"),
            other => text.extend(['\\', other]),
        }
    }
    Ok(text + rest)
}

fn take_code(rest: &mut &str, length: usize, radix: u32) -> Result<char> {
    let decoded = rest.split_at_checked(length).and_then(|(digits, after)| {
        let code = u32::from_str_radix(digits, radix).ok()?;
        Some((char::from_u32(code)?, after))
    });
    let Some((character, after)) = decoded else {
        fail!("syntax error: an escape in a string needs {length} digits that name a character");
    };
    *rest = after;
    Ok(character)
}
