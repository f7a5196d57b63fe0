//! When a job runs.

use std::fmt;
use std::ops::RangeInclusive;

use crate::refuse;
use crate::system::Result;
use crate::system::text::split_word;
use crate::value::Map;

/// Each field's name, and what `random` picks from. Every month has 28 days.
const FIELDS: [(&str, RangeInclusive<u8>); 5] = [
    ("minute", 0..=59),
    ("hour", 0..=23),
    ("daymonth", 1..=28),
    ("month", 1..=12),
    ("dayweek", 0..=6),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Fields([String; 5]),
    /// Such as `@daily`.
    Special(String),
}

impl Schedule {
    pub fn special(keyword: &str) -> Result<Self> {
        match keyword.strip_prefix('@') {
            Some(word) if word.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                Ok(Self::Special(keyword.into()))
            }
            _ => refuse!("`special` must be a keyword such as @daily, not {keyword:?}"),
        }
    }

    pub fn fields(fields: [&str; 5]) -> Result<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "*,-/:~".contains(c);
        for (field, (name, _)) in fields.iter().zip(FIELDS) {
            if field.is_empty() || !field.chars().all(is_allowed) {
                refuse!("`{name}` must be one crontab field such as */5, not {field:?}");
            }
        }
        Ok(Self::Fields(fields.map(str::to_lowercase)))
    }

    /// Splits a job's line into its schedule and its command.
    pub(super) fn parse(line: &str) -> Option<(Self, &str)> {
        let mut rest = line;
        let mut next = || {
            let word;
            (word, rest) = split_word(rest);
            word.to_owned()
        };
        let schedule = match line.trim_start().starts_with('@') {
            true => Self::Special(next()),
            false => Self::Fields(std::array::from_fn(|_| next())),
        };
        (!rest.is_empty()).then_some((schedule, rest))
    }

    /// Picks a number for each `random` or `low:high`, keeping an earlier pick that still fits.
    pub(super) fn settle(&mut self, earlier: Option<&Self>) {
        let Self::Fields(fields) = self else { return };
        for (index, (field, (_, whole))) in fields.iter_mut().zip(FIELDS).enumerate() {
            let earlier = match earlier {
                Some(Self::Fields(earlier)) => earlier[index].as_str(),
                _ => "*",
            };
            let (range, fits) = match bounds(field) {
                Some(range) => {
                    let fits = earlier.parse().is_ok_and(|pick| range.contains(&pick));
                    (range, fits)
                }
                None if field == "random" => (whole, earlier != "*"),
                None => continue,
            };
            *field = match fits {
                true => earlier.into(),
                false => fastrand::u8(range).to_string(),
            };
        }
    }

    pub(super) fn describe(&self) -> Map {
        match self {
            Self::Fields(fields) => FIELDS.iter().map(|field| field.0).zip(fields).collect(),
            Self::Special(keyword) => crate::map! {"spec" => keyword},
        }
    }
}

fn bounds(field: &str) -> Option<RangeInclusive<u8>> {
    let (one, other) = field.split_once(':')?;
    let (one, other): (u8, u8) = (one.parse().ok()?, other.parse().ok()?);
    Some(one.min(other)..=one.max(other))
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fields(fields) => out.write_str(&fields.join(" ")),
            Self::Special(keyword) => out.write_str(keyword),
        }
    }
}
