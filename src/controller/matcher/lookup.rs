//! `key:key:pattern` against grains or pillar.

use super::{DELIMITER, Error, Known};
use crate::map;
use crate::value::pattern::{Flags, Regex, glob};
use crate::value::traverse::traverse;
use crate::value::{Map, Value};

/// Each delimiter is one more way to split the expression, and the ways multiply with depth.
const MOST_DELIMITERS: usize = 32;

/// None of them minds the case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    expression: String,
    delimiter: String,
    comparison: Comparison,
}

impl Lookup {
    pub fn new(expression: &str, delimiter: &str, comparison: Comparison) -> Result<Self, Error> {
        let (expression, delimiter) = (expression.to_owned(), delimiter.to_owned());
        if delimiter.is_empty() || !expression.contains(&delimiter) {
            return Err(Error::NoValue {
                expression,
                delimiter,
            });
        }
        let count = |delimiter: &str| expression.matches(delimiter).count();
        if count(&delimiter).max(count(DELIMITER)) > MOST_DELIMITERS {
            return Err(Error::TooComplex);
        }
        if comparison == Comparison::Regex {
            let readings = splits(&expression, &delimiter).map(|(_, pattern)| regex(pattern));
            readings.reduce(Result::or).transpose()?;
        }
        Ok(Self {
            expression,
            delimiter,
            comparison,
        })
    }

    pub fn top_key(&self) -> &str {
        self.expression
            .split(&self.delimiter)
            .next()
            .unwrap_or_default()
    }

    /// `known` is what the subject has under [`Self::top_key`].
    pub fn judge(&self, known: Known) -> Option<bool> {
        let data = match known {
            Known::Is(all) if self.top_key() == "*" => all,
            Known::Is(value) => map! {self.top_key() => value}.into(),
            Known::Absent => return Some(false),
            Known::Unknown => return None,
        };
        Some(self.finds(&data, &self.expression, &self.delimiter))
    }

    /// The pattern may hold the delimiter too, so every split is tried.
    fn finds(&self, data: &Value, expression: &str, delimiter: &str) -> bool {
        splits(expression, delimiter).any(|(path, pattern)| {
            if path == "*" {
                return self.fits_mapping(data, expression);
            }
            match traverse(data, path, delimiter) {
                None => false,
                Some(found @ Value::Map(map)) => {
                    !map.is_empty() && self.fits_mapping(found, pattern)
                }
                Some(Value::List(items)) => items
                    .iter()
                    .any(|item| self.fits_mapping(item, pattern) || self.fits(item, pattern)),
                Some(scalar) => self.fits(scalar, pattern),
            }
        })
    }

    /// By one of its keys, or by a path into it. After `*:`, by any of its values too.
    fn fits_mapping(&self, data: &Value, pattern: &str) -> bool {
        let Some(map) = data.as_map() else {
            return false;
        };
        let anywhere = pattern.strip_prefix("*:");
        let pattern = anywhere.unwrap_or(pattern);
        pattern == "*"
            || map.contains_key(pattern)
            || map.keys().any(|key| self.fits(key, pattern))
            || self.finds(data, pattern, DELIMITER)
            || (anywhere.is_some() && self.fits_a_value(map, pattern))
    }

    fn fits_a_value(&self, map: &Map, pattern: &str) -> bool {
        map.values().any(|value| match value {
            Value::Map(_) => self.fits_mapping(value, pattern),
            Value::List(items) => items.iter().any(|item| self.fits(item, pattern)),
            scalar => self.fits(scalar, pattern),
        })
    }

    fn fits(&self, value: &Value, pattern: &str) -> bool {
        let text = value.to_string().to_lowercase();
        match self.comparison {
            Comparison::Glob => glob(&pattern.to_lowercase(), &text),
            Comparison::Exact => pattern.to_lowercase() == text,
            Comparison::Regex => {
                regex(pattern).is_ok_and(|regex| matches!(regex.match_start(&text), Ok(Some(_))))
            }
        }
    }
}

fn splits<'a>(text: &'a str, delimiter: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let at_each = text.match_indices(delimiter);
    at_each.map(|(at, found)| (&text[..at], &text[at + found.len()..]))
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    let flags = Flags {
        ignore_case: true,
        ..Flags::default()
    };
    Ok(Regex::new(pattern, flags)?)
}
