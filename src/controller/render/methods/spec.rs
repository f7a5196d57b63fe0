//! Python's format specifications, such as `>08.2f`, which `%` and `format` both come down to.

use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::Object;
use crate::value::python::repr_float;

/// Far more digits than a float has, and few enough for Rust's formatter.
const MOST_DIGITS: usize = 10_000;

const EFFORT_PER_DIGIT: usize = 20;

#[derive(Default)]
pub struct Spec {
    pub fill: char,
    /// One of `<`, `>`, `^` and `=`.
    pub align: Option<char>,
    /// What a number that is not negative starts with: `+` or a space.
    pub plus: Option<char>,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character of `rest`, if it is one of `choices`.
pub fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let next = rest.chars().next().filter(|next| choices.contains(*next))?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

pub fn take_number(rest: &mut &str) -> Option<usize> {
    let digits = std::iter::from_fn(|| take(rest, "0123456789")?.to_digit(10));
    let number = |so_far: usize, digit| so_far.saturating_mul(10).saturating_add(digit);
    digits.map(|digit| digit as usize).reduce(number)
}

impl Spec {
    pub fn padding(width: usize, fill: char, align: char) -> Self {
        Self {
            fill,
            align: Some(align),
            width,
            ..Self::default()
        }
    }

    pub fn parse(written: &str) -> Result<Self> {
        let mut characters = written.chars();
        let fill = characters
            .next()
            .filter(|_| characters.as_str().starts_with(['<', '>', '^', '=']));
        let rest = &mut if fill.is_some() {
            characters.as_str()
        } else {
            written
        };
        let align = take(rest, "<>^=");
        let plus = take(rest, "+- ").filter(|sign| *sign != '-');
        let alternate = take(rest, "#").is_some();
        let zero = take(rest, "0");
        let spec = Self {
            fill: fill.or(zero).unwrap_or(' '),
            align,
            plus,
            alternate,
            width: take_number(rest).unwrap_or(0),
            grouping: take(rest, ",_"),
            precision: take(rest, ".").and_then(|_| take_number(rest)),
            kind: take(rest, "bcdeEfFgGnosxX%"),
        };
        if !rest.is_empty() {
            fail!("`{written}` is not a format specification");
        }
        Ok(spec)
    }

    pub fn apply(&self, value: &Object) -> Result<String> {
        match (value.defined()?, value.as_int(), self.kind) {
            (Object::Str(text), _, None | Some('s')) => {
                let kept: String = text
                    .chars()
                    .take(self.precision.unwrap_or(usize::MAX))
                    .collect();
                self.pad("", &kept, '<')
            }
            (_, Some(code), Some('c')) => match u32::try_from(code).ok().and_then(char::from_u32) {
                Some(character) => self.pad("", &character.to_string(), '>'),
                None => fail!("{code} is not the code of a character"),
            },
            (_, Some(number), None | Some('b' | 'd' | 'n' | 'o' | 'x' | 'X')) => {
                self.integer(number)
            }
            (_, _, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%')) => {
                self.float(value.number()?)
            }
            (_, _, Some(kind)) => fail!("the format `{kind}` does not suit {}", value.kind()),
        }
    }

    /// Pads to the width. With the alignment `=`, the padding follows the `sign`.
    pub fn pad(&self, sign: &str, text: &str, usual_align: char) -> Result<String> {
        limits::reserve_text(self.width.saturating_mul(self.fill.len_utf8()))?;
        let missing = self.width.saturating_sub(sign.len() + text.chars().count());
        let fill = |count| self.fill.to_string().repeat(count);
        Ok(match self.align.unwrap_or(usual_align) {
            '<' => [sign, text, &fill(missing)].concat(),
            '^' => [&fill(missing / 2), sign, text, &fill(missing.div_ceil(2))].concat(),
            '=' => [sign, &fill(missing), text].concat(),
            _ => [&fill(missing), sign, text].concat(),
        })
    }

    fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x' | 'X') => ("0x", format!("{size:x}")),
            _ => ("", size.to_string()),
        };
        let digits = Self::padding(self.precision.unwrap_or(0), '0', '>').pad("", &digits, '>')?;
        limits::reserve(4 * digits.len())?;
        limits::exert(4 * digits.len())?;
        let digits = self.grouped(&digits, if prefix.is_empty() { 3 } else { 4 });
        self.signed(
            number < 0,
            if self.alternate { prefix } else { "" },
            &digits,
        )
    }

    fn float(&self, number: f64) -> Result<String> {
        let (size, precision) = (number.abs(), self.precision.unwrap_or(6).min(MOST_DIGITS));
        limits::exert(EFFORT_PER_DIGIT * precision)?;
        let digits = match self.kind {
            _ if !size.is_finite() => repr_float(size),
            Some('e' | 'E') => scientific(size, precision),
            Some('f' | 'F') => format!("{size:.precision$}"),
            Some('%') => format!("{:.precision$}%", size * 100.0),
            None if self.precision.is_none() => repr_float(size),
            _ => self.general(size, precision.max(1)),
        };
        let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        self.signed(
            number.is_sign_negative(),
            "",
            &(self.grouped(whole, 3) + rest),
        )
    }

    /// The format `g`: fixed or scientific, whichever suits, with `digits` that count.
    fn general(&self, size: f64, digits: usize) -> String {
        let rounded = scientific(size, digits - 1);
        let (mantissa, exponent) = rounded.split_at(rounded.find('e').unwrap_or(0));
        let power: isize = exponent.trim_start_matches('e').parse().unwrap_or(0);
        let trim = |text: &str| match text.contains('.') && !self.alternate {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text.to_owned(),
        };
        // Without a type, a fixed number has to keep a decimal, so that it reads as a float.
        let fewest_decimals = usize::from(self.kind.is_none());
        match (digits - 1).checked_add_signed(-power) {
            Some(decimals) if power >= -4 && decimals >= fewest_decimals => {
                let fixed = trim(&format!("{size:.decimals$}"));
                if fewest_decimals > 0 && !fixed.contains('.') {
                    fixed + ".0"
                } else {
                    fixed
                }
            }
            _ => trim(mantissa) + exponent,
        }
    }

    fn grouped(&self, digits: &str, size: usize) -> String {
        let mut grouped = String::new();
        for (index, digit) in digits.chars().enumerate() {
            let starts_group = index > 0 && (digits.len() - index).is_multiple_of(size);
            grouped.extend(self.grouping.filter(|_| starts_group));
            grouped.push(digit);
        }
        grouped
    }

    fn signed(&self, negative: bool, prefix: &str, digits: &str) -> Result<String> {
        let sign = if negative { Some('-') } else { self.plus };
        let (mut sign, mut digits) = (String::from_iter(sign) + prefix, digits.to_owned());
        if self.kind.is_some_and(char::is_uppercase) {
            sign.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&sign, &digits, if self.fill == '0' { '=' } else { '>' })
    }
}

fn scientific(size: f64, decimals: usize) -> String {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse().unwrap_or(0))
}
