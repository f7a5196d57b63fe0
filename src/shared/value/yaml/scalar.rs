//! The type and value of a scalar: YAML 1.1, except that `0644` is 644 and dates stay text.

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::{Engine, alphabet};

use crate::value::Value;

/// What unquoted text stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Null,
    Bool,
    Int,
    Float,
    /// Read as text, but text that looks like one is written in quotes.
    Timestamp,
    /// `<<` and `=`, which mean something only as keys.
    Indicator,
    Str,
}

pub fn classify(text: &str) -> Type {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Type::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Type::Bool,
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Type::Bool,
        "<<" | "=" => Type::Indicator,
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => Type::Str,
        _ if is_float(text) => Type::Float,
        _ if is_int(text) => Type::Int,
        _ if is_timestamp(text) => Type::Timestamp,
        _ => Type::Str,
    }
}

/// The value of a scalar that has neither quotes nor a tag.
pub fn plain(text: &str) -> Value {
    let typed = match classify(text) {
        Type::Null => Some(Value::Null),
        Type::Bool => boolean(text),
        // An integer too long for us stays text, which prints the same.
        Type::Int => integer(text),
        Type::Float => float(text),
        Type::Timestamp | Type::Indicator | Type::Str => None,
    };
    typed.unwrap_or_else(|| text.into())
}

/// The value of a scalar tagged `!!name`, if the tag is known and the text fits it.
pub fn tagged(name: &str, text: &str) -> Option<Value> {
    match name {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => boolean(text),
        "int" => integer(text.trim()),
        "float" => float(text.trim()),
        "binary" => binary(text),
        _ => None,
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    (text.starts_with('-'), digits)
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && is_digits(text, 10)
}

/// A decimal number, perhaps followed by base 60 places as in `190:20:30`.
fn has_places(text: &str) -> bool {
    let is_place =
        |place: &str| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let mut places = text.split(':');
    places.next().is_some_and(is_decimal) && places.all(is_place)
}

fn is_int(text: &str) -> bool {
    let (_, digits) = split_sign(text);
    match digits.split_at_checked(2) {
        Some(("0b", rest)) => !rest.is_empty() && is_digits(rest, 2),
        Some(("0x", rest)) => !rest.is_empty() && is_digits(rest, 16),
        _ if digits.starts_with('0') => is_digits(digits, 8),
        _ => has_places(digits),
    }
}

fn is_float(text: &str) -> bool {
    let (_, digits) = split_sign(text);
    if matches!(digits, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return true;
    }
    let Some((whole, rest)) = digits.split_once('.') else {
        return false;
    };
    let fraction = match rest.split_once(['e', 'E']) {
        None => rest,
        Some((fraction, exponent)) => match exponent.strip_prefix(['+', '-']) {
            Some(power) if is_decimal(power) && !power.contains('_') && !whole.contains(':') => {
                fraction
            }
            _ => return false,
        },
    };
    match whole {
        "" => text.starts_with('.') && is_decimal(fraction),
        _ => has_places(whole) && is_digits(fraction, 10),
    }
}

fn is_timestamp(text: &str) -> bool {
    const BLANKS: [char; 2] = [' ', '\t'];
    fn digits(text: &str, fewest: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        text.get(count..)
            .filter(|_| (fewest..=most).contains(&count))
    }
    let after_zone = || {
        let month = digits(text, 4, 4)?.strip_prefix('-')?;
        let rest = digits(digits(month, 1, 2)?.strip_prefix('-')?, 1, 2)?;
        if rest.is_empty() {
            return (text.len() == "2020-01-01".len()).then_some(rest);
        }
        let after_blanks = || Some(rest.strip_prefix(BLANKS)?.trim_start_matches(BLANKS));
        let hour = rest.strip_prefix(['T', 't']).or_else(after_blanks)?;
        let minute = digits(hour, 1, 2)?.strip_prefix(':')?;
        let mut rest = digits(digits(minute, 2, 2)?.strip_prefix(':')?, 2, 2)?;
        if let Some(fraction) = rest.strip_prefix('.') {
            rest = digits(fraction, 0, usize::MAX)?;
        }
        let zone = rest.trim_start_matches(BLANKS);
        if rest.is_empty() || zone == "Z" {
            return Some("");
        }
        let rest = digits(zone.strip_prefix(['+', '-'])?, 1, 2)?;
        rest.strip_prefix(':')
            .map_or(Some(rest), |minutes| digits(minutes, 2, 2))
    };
    after_zone() == Some("")
}

fn boolean(text: &str) -> Option<Value> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "true" | "on" => Some(true.into()),
        "no" | "false" | "off" => Some(false.into()),
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let text = text.replace('_', "");
    let (is_negative, digits) = split_sign(&text);
    let size = match digits.split_at_checked(2) {
        Some(("0b", rest)) => i128::from_str_radix(rest, 2).ok()?,
        Some(("0x", rest)) => i128::from_str_radix(rest, 16).ok()?,
        // Salt strips leading zeros, so only a number behind a sign can still be octal.
        _ if digits.starts_with('0') && digits.len() < text.len() => {
            i128::from_str_radix(digits, 8).ok()?
        }
        _ => digits.split(':').try_fold(0_i128, |total, place| {
            total.checked_mul(60)?.checked_add(place.parse().ok()?)
        })?,
    };
    Some(Value::Int(match is_negative {
        true => size.checked_neg()?,
        false => size,
    }))
}

fn float(text: &str) -> Option<Value> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (is_negative, digits) = split_sign(&text);
    let size = match digits {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        _ => digits.split(':').try_fold(0.0, |total, place| {
            Some(total * 60.0 + place.parse::<f64>().ok()?)
        })?,
    };
    Some(Value::Float(if is_negative { -size } else { size }))
}

/// As lenient as Python: other characters are skipped, and padding and stray bits do not matter.
fn binary(text: &str) -> Option<Value> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let unpadded = text.bytes().take_while(|byte| *byte != b'=');
    let digits: Vec<u8> = unpadded.filter(is_digit).collect();
    let bytes = LENIENT.decode(digits).ok()?;
    text.is_ascii().then_some(Value::Bytes(bytes))
}
