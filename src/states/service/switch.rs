//! Arguments for which Salt reads words as well as booleans.

use crate::value::Value;
use crate::value::arguments::FromValue;

/// True for `True`, a positive number, and the text of either. The text `'False'` is false.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch(pub bool);

impl FromValue for Switch {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = value.to_string().to_lowercase();
        let is_positive = text.trim().parse().is_ok_and(|number: f64| number > 0.0);
        Ok(Self(
            is_positive || matches!(text.as_str(), "true" | "yes" | "on"),
        ))
    }
}
