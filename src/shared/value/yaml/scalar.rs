//! The type and value of a scalar: YAML 1.1, except that `0644` is 644 and dates stay text.

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::{Engine, alphabet};

use super::forms;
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
        _ if forms::is_integer(text) => Type::Int,
        _ if forms::is_float(text) => Type::Float,
        _ if forms::is_timestamp(text) => Type::Timestamp,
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
