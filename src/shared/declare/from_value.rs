//! [`Value`]s as Rust values, with the leniency that Python code has.

use std::path::PathBuf;
use std::time::Duration;

use super::Role;
use crate::value::{Map, Value};

/// A type that an argument can have.
pub trait FromValue: Sized {
    const ROLE: Role = Role::Required;

    /// The error follows the argument's name in a sentence: "must be text, not a list".
    fn from_value(value: Value) -> Result<Self, String>;

    /// What an explicit `None` means. By default, that the argument was left out.
    fn from_null() -> Option<Self> {
        None
    }
}

fn expected<T>(wanted: &str, found: &Value) -> Result<T, String> {
    Err(format!("must be {wanted}, not {}", found.kind()))
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self, String> {
        Ok(value)
    }

    fn from_null() -> Option<Self> {
        Some(Self::Null)
    }
}

/// Python's truth, so the text `'False'` is true, as it is in Salt.
impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self, String> {
        Ok(value.is_truthy())
    }

    fn from_null() -> Option<Self> {
        Some(false)
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Str(text) => Ok(text),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(value.to_string()),
            Value::Bytes(bytes) => Self::from_utf8(bytes).map_err(|_| "must be UTF-8 text".into()),
            other => expected("text", &other),
        }
    }
}

impl FromValue for PathBuf {
    fn from_value(value: Value) -> Result<Self, String> {
        String::from_value(value).map(Self::from)
    }
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl FromValue for $integer {
            fn from_value(value: Value) -> Result<Self, String> {
                let parsed = value.as_str().and_then(|text| text.trim().parse().ok());
                let Some(number) = parsed.or(value.whole_number()) else {
                    return expected("a whole number", &value);
                };
                Self::try_from(number).map_err(|_| format!("is out of range: {number}"))
            }
        }
    )+};
}

integers!(i32, i64, u16, u32, u64, usize);

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self, String> {
        match &value {
            Value::Float(number) => Some(*number),
            Value::Str(text) => text.trim().parse().ok(),
            other => other.whole_number().map(|number| number as f64),
        }
        .map_or_else(|| expected("a number", &value), Ok)
    }
}

/// A number of seconds.
impl FromValue for Duration {
    fn from_value(value: Value) -> Result<Self, String> {
        // Bounded, because adding a longer time to an `Instant` can overflow.
        const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
        match f64::from_value(value)? {
            seconds if seconds >= 0.0 => Ok(Self::from_secs_f64(seconds.min(CENTURY))),
            _ => Err("must be zero or more seconds".into()),
        }
    }
}

impl FromValue for Map {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Map(map) => Ok(map),
            other => expected("a mapping", &other),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self::new())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        T::from_value(value).map(Some)
    }

    fn from_null() -> Option<Self> {
        Some(None)
    }
}

/// A list, or a single value that stands for a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        let member = |item| T::from_value(item).map_err(|why| format!("has a member that {why}"));
        match value {
            Value::List(items) => items.into_iter().map(member).collect(),
            single => Ok(vec![T::from_value(single)?]),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self::new())
    }
}

/// Defines a wrapper whose inner type gives its meaning when it is left out.
macro_rules! wrapper {
    ($(#[$doc:meta])* $name:ident($inner:ty), $role:ident, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name(pub $inner);

        impl FromValue for $name {
            const ROLE: Role = Role::$role;

            fn from_value(value: Value) -> Result<Self, String> {
                $parse(value).map(Self)
            }

            fn from_null() -> Option<Self> {
                Some(Self::default())
            }
        }
    };
}

wrapper!(
    /// The positional arguments that no earlier parameter took.
    Rest(Vec<Value>), Rest, Vec::from_value
);
wrapper!(
    /// The named arguments that no other parameter took.
    Extra(Map), Extra, Map::from_value
);
wrapper!(
    /// A mapping, which SLS files also write as a list of small mappings.
    Pairs(Map), Optional,
    |value| Vec::<Map>::from_value(value).map(|maps| maps.into_iter().flatten().collect())
);
