//! Rust values as [`Value`]s.

use std::path::Path;

use super::{Map, Value};

macro_rules! from {
    ($($source:ty),+ => |$name:ident| $value:expr) => {$(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        }
    )+};
}

from!(() => |_nothing| Value::Null);
from!(bool => |flag| Value::Bool(flag));
from!(i32, i64, u16, u32, u64 => |number| Value::Int(number.into()));
from!(i128 => |number| Value::Int(number));
from!(usize => |number| Value::Int(number as i128));
from!(f64 => |number| Value::Float(number));
from!(String => |text| Value::Str(text));
from!(&str, &String => |text| Value::Str(text.into()));
from!(&Path => |path| Value::Str(path.to_string_lossy().into_owned()));
from!(Map => |map| Value::Map(map));
from!(&Value => |value| value.clone());

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Value {
    /// Text where the bytes are UTF-8, and binary data otherwise.
    pub fn text_or_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Str)
    }
}
