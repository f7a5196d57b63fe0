//! Slots: arguments such as `__slot__:salt:user.info(deploy).home ~ /bin`, filled as a state runs.

use crate::declare::Call;
use crate::modules::functions;
use crate::refuse;
use crate::system::{Act, Result};
use crate::value::Value;
use crate::value::traverse::traverse;

pub const PREFIX: &str = "__slot__:salt:";

#[derive(Debug, PartialEq)]
struct Slot<'a> {
    function: &'a str,
    call: Call,
    /// Dot-separated keys into the function's answer.
    path: &'a str,
    suffix: Option<&'a str>,
}

pub fn call_in(slot: &str) -> Option<(String, Call)> {
    let slot = parse(slot.strip_prefix(PREFIX)?)?;
    Some((slot.function.into(), slot.call))
}

/// Replaces each text that is one of `slots`.
pub fn fill(machine: &Act, value: &mut Value, slots: &[String]) -> Result<()> {
    let fill = |item| fill(machine, item, slots);
    match value {
        Value::Str(text) if slots.contains(text) => {
            *value = evaluate(machine, text.trim_start_matches(PREFIX))?;
            Ok(())
        }
        Value::List(items) => items.iter_mut().try_for_each(fill),
        Value::Map(map) => map.values_mut().try_for_each(fill),
        _ => Ok(()),
    }
}

fn evaluate(machine: &Act, text: &str) -> Result<Value> {
    let Some(slot) = parse(text) else {
        refuse!("the slot `{text}` is not of the form function(arguments).key ~ text");
    };
    let mut value = functions::call(machine, slot.function, slot.call)?.value;
    if !slot.path.is_empty() {
        value = traverse(&value, slot.path, ".")
            .cloned()
            .unwrap_or_default();
    }
    match (value, slot.suffix) {
        (value, None) => Ok(value),
        (Value::Str(text), Some(suffix)) => Ok((text + suffix).into()),
        (other, _) => refuse!(
            "the slot `{text}` gives {}, not text to add to",
            other.kind()
        ),
    }
}

/// Every argument is text, as in Salt, and white space counts only inside quotes.
fn parse(text: &str) -> Option<Slot<'_>> {
    let (function, rest) = text.split_once('(')?;
    let mut call = Call::default();
    let (mut word, mut name) = (String::new(), None);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut characters = rest.char_indices();
    let end = loop {
        let (position, c) = characters.next()?;
        match (quote, c) {
            (_, '\\') => match characters.next()?.1 {
                next if quote.is_none() || Some(next) == quote || next == '\\' => word.push(next),
                next => word.extend(['\\', next]),
            },
            (Some(open), c) if c == open => quote = None,
            (Some(_), c) => word.push(c),
            (None, '"' | '\'') => quote = Some(c),
            (None, '=') if depth == 0 && name.is_none() => name = Some(std::mem::take(&mut word)),
            (None, ',' | ')') if depth == 0 => {
                match (name.take(), std::mem::take(&mut word)) {
                    (Some(name), word) => drop(call.named.insert(name, word)),
                    (None, word) if word.is_empty() => {}
                    (None, word) => call.positional.push(word.into()),
                }
                if c == ')' {
                    break position + 1;
                }
            }
            (None, c) if c.is_whitespace() => {}
            (None, c) => {
                match c {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.checked_sub(1)?,
                    _ => {}
                }
                word.push(c);
            }
        }
    };
    let (path, suffix) = match rest[end..].split_once('~') {
        Some((path, suffix)) => (path, Some(unquoted(suffix.trim()))),
        None => (&rest[end..], None),
    };
    Some(Slot {
        function: function.trim(),
        call,
        path: path.trim().trim_start_matches('.'),
        suffix,
    })
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_arguments_path_and_suffix() {
        let slot = parse(r#"cmd.run("echo ~ (a, b)", cwd = /srv).out.0 ~ "/x y""#).unwrap();
        let mut call = Call::positional(["echo ~ (a, b)"]);
        call.named.insert("cwd", "/srv");
        let expected = Slot {
            function: "cmd.run",
            call,
            path: "out.0",
            suffix: Some("/x y"),
        };
        assert_eq!(slot, expected);
        assert_eq!(parse("cmd.run('open"), None);
    }
}
