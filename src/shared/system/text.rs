//! Text arguments that are checked on the way in, so that they stay text wherever they go.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;

use crate::declare::{DefaultFor, FromValue, Role};
use crate::value::Value;

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $demand:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(String);

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self, String> {
                let text = String::from_value(value)?;
                let is_valid: fn(&str) -> bool = $is_valid;
                match is_valid(text.trim()) {
                    true => Ok(Self(text.trim().into())),
                    false => Err($demand.into()),
                }
            }
        }

        impl DefaultFor<$name> for &'static str {
            fn build(self) -> $name {
                $name(self.into())
            }
        }

        /// For an argument whose default an explicit `None` must not bring back.
        impl DefaultFor<Option<$name>> for &'static str {
            fn build(self) -> Option<$name> {
                Some($name(self.into()))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<OsStr> for $name {
            fn as_ref(&self) -> &OsStr {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(&self.0)
            }
        }

        impl From<&$name> for Value {
            fn from(text: &$name) -> Self {
                text.0.clone().into()
            }
        }
    };
}

checked_text!(
    /// Text that cannot add a line to a file.
    Line, is_one_line, "must fit on one line"
);
checked_text!(
    /// Text that no program takes for an option.
    Operand, is_operand, "must be one line, not empty and not starting with a dash"
);
checked_text!(
    /// An operand that also fills exactly one field of a line.
    Word,
    |text| is_operand(text) && !text.contains(|c: char| c.is_whitespace() || c == '#'),
    "must be one word, without `#` and not starting with a dash"
);

pub fn is_one_line(text: &str) -> bool {
    !text.contains(['\n', '\r', '\0'])
}

fn is_operand(text: &str) -> bool {
    is_one_line(text) && !text.is_empty() && !text.starts_with('-')
}

/// A list, which SLS files also write as one text with commas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commas(pub Vec<String>);

impl FromValue for Commas {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Str(text) => Ok(Self::from(text.as_str())),
            other => Vec::from_value(other).map(Self),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self::default())
    }
}

impl From<&str> for Commas {
    fn from(text: &str) -> Self {
        let items = text.split(',').map(str::trim);
        let items = items.filter(|item| !item.is_empty());
        Self(items.map(Into::into).collect())
    }
}

/// True for `True`, a positive number, and the text of either. The text `'False'` is false.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch(pub bool);

impl FromValue for Switch {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = value.to_string().to_lowercase();
        let is_positive = text.trim().parse().is_ok_and(|number: f64| number > 0.0);
        let is_word = matches!(text.as_str(), "true" | "yes" | "on");
        Ok(Self(is_positive || is_word))
    }
}

/// Whether text is what a template prints for a value that is missing.
pub fn is_blank(text: &str) -> bool {
    matches!(text.trim(), "" | "None")
}

/// An argument that narrows an action, declared with `= None`. Given without a value, it most
/// likely stands for a variable that is missing, which is not the same as being left out.
#[derive(Clone, Debug, Default)]
pub enum Limit<T> {
    #[default]
    Unset,
    Blank,
    Given(T),
}

impl<T> Limit<T> {
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Given(limit) => Some(limit),
            _ => None,
        }
    }

    /// `result` says what would happen without the limit.
    pub fn forbid_blank(&self, name: &str, result: &str) -> crate::system::Result<()> {
        if let Self::Blank = self {
            crate::refuse!(
                "`{name}` is empty or None, so {result}. Give it a value, or leave it out if that \
                 is intended"
            );
        }
        Ok(())
    }
}

impl Limit<String> {
    pub fn text(&self) -> Option<&str> {
        self.get().map(String::as_str)
    }
}

impl<T: FromValue> FromValue for Limit<T> {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        let is_missing = |item: &Value| item.is_null() || item.as_str().is_some_and(is_blank);
        let items = value.as_items();
        match !items.is_empty() && items.iter().all(is_missing) {
            true => Ok(Self::Blank),
            false => T::from_value(value).map(Self::Given),
        }
    }

    fn from_null() -> Option<Self> {
        Some(Self::Blank)
    }
}

impl<T> DefaultFor<Limit<T>> for Option<Infallible> {
    fn build(self) -> Limit<T> {
        Limit::Unset
    }
}

/// The first word, and what follows the white space after it.
pub fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// Formulas pass `''` for what is not set.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
