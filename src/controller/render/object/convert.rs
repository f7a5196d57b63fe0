//! Between objects, Rust's types and the plain [`Value`]s of the rest of the program.

use std::rc::Rc;

use super::{Dict, Object, Sequence, Shape, Text};
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::value::yaml::Origins;
use crate::value::{MAX_DEPTH, Map, Value};

macro_rules! from {
    ($($source:ty),+ => |$name:ident| $object:expr) => {$(
        impl From<$source> for Object {
            fn from($name: $source) -> Self {
                $object
            }
        }
    )+};
}

from!(() => |_nothing| Self::None);
from!(bool => |flag| Self::Bool(flag));
from!(i128 => |number| Self::Int(number));
from!(i32, i64, u32 => |number| Self::Int(number.into()));
from!(usize => |number| Self::Int(number as i128));
from!(f64 => |number| Self::Float(number));
from!(Text => |text| Self::Str(text));
from!(String, &str => |text| Self::Str(text.into()));
from!(char => |character| Self::from(&*character.encode_utf8(&mut [0; 4])));
from!(Dict => |dict| Self::Dict(Rc::new(dict)));
from!(&Value => |value| Origin::Fresh.convert(value));
from!(Value => |value| Self::from(&value));

impl<T: Into<Object>> From<Option<T>> for Object {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Object>> FromIterator<T> for Object {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Shape::List.of(items)
    }
}

/// Where a value comes from, which decides how its containers behave.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Fresh,
    /// Pillar, grains and opts: a change to them is seen by later renders.
    Session,
}

impl Origin {
    pub fn convert(self, value: &Value) -> Object {
        match value {
            Value::Null => Object::None,
            Value::Bool(flag) => Object::Bool(*flag),
            Value::Int(number) => Object::Int(*number),
            Value::Float(number) => Object::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(bytes) => Object::Bytes(bytes.as_slice().into()),
            Value::List(items) => {
                let items = items.iter().map(|item| self.convert(item)).collect();
                Object::Sequence(Sequence::build(Shape::List, items, self == Self::Session))
            }
            Value::Map(map) => Dict::from_map(map, self).into(),
        }
    }
}

impl Object {
    /// A copy as plain data, in which every collection but a mapping is a list.
    pub fn to_value(&self) -> Result<Value> {
        let _level = limits::descend()?;
        self.to_value_within(MAX_DEPTH)
    }

    fn to_value_within(&self, depth: usize) -> Result<Value> {
        let Some(depth) = depth.checked_sub(1) else {
            fail!("a value is nested more than {MAX_DEPTH} deep, or contains itself");
        };
        limits::spend(1)?;
        Ok(match self {
            Self::Undefined(undefined) => return Err(undefined.error()),
            Self::None => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Str(text) => {
                limits::spend_text(text.len())?;
                limits::reserve(text.len())?;
                Value::Str(text.to_string())
            }
            Self::Bytes(bytes) => {
                limits::spend_text(bytes.len())?;
                Value::Bytes(bytes.to_vec())
            }
            Self::Sequence(_) | Self::Set(_) => {
                let members = self.members()?;
                let members = members.iter().map(|member| member.to_value_within(depth));
                members.collect::<Result<_>>()?
            }
            Self::Dict(dict) => {
                let mut map = Map::new();
                map.set_ordered(dict.ordered);
                for (key, value) in dict.entries()? {
                    map.insert(key.to_value_within(depth)?, value.to_value_within(depth)?);
                }
                Value::Map(map)
            }
            Self::Native(native) => fail!("{} cannot be turned into data", native.kind()),
        })
    }

    /// Says which object each collection in `copy`, the result of `to_value`, came from.
    pub fn note_origins(&self, copy: &Value, origins: &mut Origins) -> Result<()> {
        match (self, copy) {
            // A view makes its members anew each time, so their addresses mean nothing.
            (Self::Sequence(sequence), Value::List(items))
                if matches!(sequence.shape, Shape::List)
                    || matches!(sequence.shape, Shape::Tuple) && !items.is_empty() =>
            {
                origins.note(copy, Rc::as_ptr(sequence).addr());
                for (member, item) in sequence.to_vec().iter().zip(items) {
                    member.note_origins(item, origins)?;
                }
            }
            (Self::Dict(dict), Value::Map(map)) => {
                origins.note(copy, Rc::as_ptr(dict).addr());
                for ((_, member), item) in dict.entries()?.iter().zip(map.values()) {
                    member.note_origins(item, origins)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn deep_copy(&self) -> Result<Self> {
        match self {
            Self::Sequence(sequence) => {
                let _level = limits::descend()?;
                limits::spend(sequence.len())?;
                let items = sequence.to_vec();
                let copies: Result<Vec<_>> = items.iter().map(Self::deep_copy).collect();
                Ok(sequence.shape.of(copies?))
            }
            Self::Dict(dict) => {
                let _level = limits::descend()?;
                dict.map_values(Self::deep_copy).map(Self::from)
            }
            Self::Set(_) => Self::set(self.members()?),
            other => Ok(other.clone()),
        }
    }
}
