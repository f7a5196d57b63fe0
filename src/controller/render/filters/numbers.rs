//! Filters that make numbers and truth values, or work on them.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Object};
use crate::render::syntax::tree::Operator;

pub const FILTERS: Table = &[
    ("abs", absolute),
    ("filesizeformat", file_size),
    ("float", float),
    ("human_to_bytes", human_to_bytes),
    ("int", int),
    ("is_hex", |value, _| {
        Ok(value
            .as_str()
            .and_then(|text| parse_int(text, 16))
            .is_some()
            .into())
    }),
    ("round", round),
    ("str_to_num", to_number),
    ("to_bool", to_bool),
    ("to_num", to_number),
];

/// Without the space around it, and the single underscores that Python allows between digits.
fn bare_digits(text: &str) -> Option<String> {
    let text = text.trim();
    let is_misplaced = text.starts_with('_') || text.ends_with('_') || text.contains("__");
    (!is_misplaced).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`, in which base 0 means whichever the prefix says.
fn parse_int(text: &str, base: i128) -> Option<i128> {
    let text = bare_digits(text)?.to_ascii_lowercase();
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10), ("", base)].into_iter();
    let (digits, radix) = prefixes.find_map(|(prefix, radix)| {
        digits
            .strip_prefix(prefix)
            .filter(|_| base == 0 || base == radix)
            .zip(Some(radix))
    })?;
    let radix = u32::try_from(radix)
        .ok()
        .filter(|radix| (2..=36).contains(radix))?;
    i128::from_str_radix(&[sign, digits].concat(), radix).ok()
}

pub fn as_float(value: &Object) -> Result<Option<f64>> {
    Ok(match value.defined()? {
        Object::Str(text) => bare_digits(text).and_then(|text| text.parse().ok()),
        other => other.as_float(),
    })
}

fn int(value: &Object, args: Args) -> Result<Object> {
    let [default, base] = args.bind(["default", "base"])?;
    let base = base.int_or(10)?;
    let exact = value.as_int().or_else(|| parse_int(value.as_str()?, base));
    match (exact, as_float(value)?) {
        (Some(number), _) => Ok(number.into()),
        (None, Some(number)) if number.is_finite() => Object::truncated(number),
        _ => Ok(default.or(0)),
    }
}

fn float(value: &Object, args: Args) -> Result<Object> {
    let [default] = args.bind(["default"])?;
    Ok(as_float(value)?.map_or(default.or(0.0), Object::Float))
}

pub fn to_number(value: &Object, _: Args) -> Result<Object> {
    let Object::Str(text) = value else {
        return value
            .as_int()
            .map_or_else(|| Object::truncated(value.number()?), |int| Ok(int.into()));
    };
    let number = parse_int(text, 10)
        .map(Object::Int)
        .or(as_float(value)?.map(Object::Float));
    Ok(number.unwrap_or_else(|| value.clone()))
}

fn to_bool(value: &Object, _: Args) -> Result<Object> {
    Ok(Object::Bool(match value.defined()? {
        Object::Str(text) => matches!(text.to_lowercase().as_str(), "yes" | "1" | "true"),
        Object::Bool(_) | Object::Int(_) => value.integer()? > 0,
        other => !other.is_hashable()? && other.len()? > 0,
    }))
}

fn absolute(value: &Object, _: Args) -> Result<Object> {
    match value.as_int() {
        Some(number) => Object::checked(number.checked_abs()),
        None => Ok(value.number()?.abs().into()),
    }
}

fn round(value: &Object, args: Args) -> Result<Object> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let (number, digits) = (
        value.number()?,
        precision.int_or(0)?.clamp(-300, 300) as i32,
    );
    let scale = 10_f64.powi(digits.abs());
    let by = |rounding: fn(f64) -> f64| match digits {
        0.. => rounding(number * scale) / scale + 0.0,
        _ => rounding(number / scale) * scale + 0.0,
    };
    match (
        method.string_or("common")?,
        value.as_int(),
        usize::try_from(digits),
    ) {
        ("ceil", ..) => Ok(by(f64::ceil).into()),
        ("floor", ..) => Ok(by(f64::floor).into()),
        ("common", Some(whole), Ok(_)) => Ok(whole.into()),
        ("common", Some(_), Err(_)) => Object::truncated(by(f64::round_ties_even)),
        // Formatting rounds the exact binary value, as Python does; scaling would not.
        ("common", None, Ok(digits)) => Ok(format!("{number:.digits$}")
            .parse()
            .unwrap_or(number)
            .into()),
        ("common", None, Err(_)) => Ok(by(f64::round_ties_even).into()),
        _ => fail!("`method` must be common, ceil or floor"),
    }
}

fn file_size(value: &Object, args: Args) -> Result<Object> {
    let [binary] = args.bind(["binary"])?;
    let bytes = as_float(value)?.map_or_else(|| value.expected("a number"), Ok)?;
    let (base, prefixes, unit) = match binary.flag()? {
        true => (1024.0, "KMGTPEZY", "iB"),
        false => (1000.0, "kMGTPEZY", "B"),
    };
    let sizes = prefixes
        .chars()
        .zip(1..)
        .map(|(prefix, power)| (prefix, bytes / f64::powi(base, power)));
    Ok(match sizes.take_while(|(_, size)| *size >= 1.0).last() {
        Some((prefix, size)) => format!("{size:.1} {prefix}{unit}").into(),
        None if bytes == 1.0 => "1 Byte".into(),
        None => format!("{} Bytes", bytes.trunc()).into(),
    })
}

/// Anything that is not a size gives 0, as in Salt.
fn human_to_bytes(value: &Object, args: Args) -> Result<Object> {
    let [default_unit, metric] = args.bind(["default_unit", "handle_metric"])?;
    let text = value.text()?;
    let unit = text
        .trim()
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(
        &text.trim().strip_suffix(unit).unwrap_or_default().into(),
        Args::default(),
    )?;
    let unit = if unit.is_empty() {
        default_unit.string_or("B")?
    } else {
        unit
    };
    let unit = unit.trim().to_lowercase();
    let scaled = "bkmgtpezy"
        .chars()
        .zip(0..)
        .find_map(|(letter, power)| Some((power, unit.strip_prefix(letter)?)));
    let factor = match (amount.as_float(), scaled) {
        (Some(_), Some((power @ 1.., "b"))) if metric.flag()? => 1000_i128.pow(power),
        (Some(_), Some((power, "") | (power @ 1.., "b" | "ib"))) => 1024_i128.pow(power),
        _ => return Ok(0.into()),
    };
    to_number(
        &amount.apply(Operator::Multiply, &factor.into())?,
        Args::default(),
    )
}
