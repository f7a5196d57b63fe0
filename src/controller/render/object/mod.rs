//! The values that templates work on. As in Python, lists and dicts are shared and can be changed.

mod access;
mod arguments;
mod arithmetic;
mod compare;
mod convert;
mod dict;
mod print;
mod sequence;
mod undefined;

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use super::error::{Result, fail};
use super::limits::{self, costs};

pub use access::{position, steps};
pub use arguments::{Arg, Args};
pub use compare::sort_by_key;
pub use convert::Origin;
pub use dict::{Deferred, Dict};
pub use print::double_quoted;
pub use sequence::{Sequence, Shape};
pub use undefined::Undefined;

pub type Text = Arc<str>;

#[derive(Clone, Default)]
pub enum Object {
    Undefined(Rc<Undefined>),
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    Bytes(Rc<[u8]>),
    Sequence(Rc<Sequence>),
    Dict(Rc<Dict>),
    /// The members are the keys.
    Set(Rc<Dict>),
    Native(Rc<dyn Native>),
}

/// An object with behaviour of its own, such as a macro, a loop or `salt`.
pub trait Native: Any {
    /// What this is, worded for an error message.
    fn kind(&self) -> &'static str;

    fn attribute(self: Rc<Self>, _name: &str) -> Result<Option<Object>> {
        Ok(None)
    }

    /// The error for an attribute that is missing, where the general one would not help.
    fn explain_missing(&self, _name: &str) -> Option<super::error::Error> {
        None
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(self: Rc<Self>, _args: Args) -> Result<Object> {
        fail!("{} cannot be called", self.kind())
    }

    fn contains(&self, _member: &Object) -> Result<bool> {
        fail!("`in` cannot search {}", self.kind())
    }

    /// Python's `str()`.
    fn text(&self) -> Result<String> {
        Ok(format!("<{}>", self.kind()))
    }
}

struct Function<F>(F);

impl<F: Fn(Args) -> Result<Object> + 'static> Native for Function<F> {
    fn kind(&self) -> &'static str {
        "a function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(self: Rc<Self>, args: Args) -> Result<Object> {
        self.0(args)
    }
}

impl Object {
    pub fn native(native: impl Native) -> Self {
        Self::Native(Rc::new(native))
    }

    pub fn function(function: impl Fn(Args) -> Result<Self> + 'static) -> Self {
        Self::native(Function(function))
    }

    pub fn downcast<T: Native>(&self) -> Option<&T> {
        match self {
            Self::Native(native) => (&**native as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    /// Booleans count, as they do in Python.
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            other => other.as_int().map(|number| number as f64),
        }
    }

    pub fn as_dict(&self) -> Option<&Rc<Dict>> {
        match self {
            Self::Dict(dict) => Some(dict),
            _ => None,
        }
    }

    pub fn as_shape(&self, shape: Shape) -> Option<&Rc<Sequence>> {
        match self {
            Self::Sequence(sequence) if sequence.shape == shape => Some(sequence),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&Rc<Sequence>> {
        self.as_shape(Shape::List)
    }

    /// What kind of value this is, worded for an error message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "an undefined value",
            Self::None => "None",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "a whole number",
            Self::Float(_) => "a number with a fraction",
            Self::Str(_) => "text",
            Self::Bytes(_) => "binary data",
            Self::Sequence(sequence) => sequence.shape.kind(),
            Self::Dict(_) => "a mapping",
            Self::Set(_) => "a set",
            Self::Native(native) => native.kind(),
        }
    }

    /// Fails with the reason why this is undefined, if it is.
    pub fn defined(&self) -> Result<&Self> {
        match self {
            Self::Undefined(undefined) => Err(undefined.error()),
            other => Ok(other),
        }
    }

    /// The error for finding this where `wanted` is needed.
    pub fn expected<T>(&self, wanted: &str) -> Result<T> {
        fail!("expected {wanted}, found {}", self.defined()?.kind())
    }

    pub fn string(&self) -> Result<&str> {
        self.as_str().map_or_else(|| self.expected("text"), Ok)
    }

    pub fn dict(&self) -> Result<&Rc<Dict>> {
        self.as_dict()
            .map_or_else(|| self.expected("a mapping"), Ok)
    }

    pub fn integer(&self) -> Result<i128> {
        self.as_int()
            .map_or_else(|| self.expected("a whole number"), Ok)
    }

    pub fn number(&self) -> Result<f64> {
        self.as_float()
            .map_or_else(|| self.expected("a number"), Ok)
    }

    /// Binary data as it is, and text as UTF-8.
    pub fn bytes(&self) -> Result<&[u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            other => other.string().map(str::as_bytes),
        }
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(match self {
            Self::Undefined(undefined) => undefined.tolerate(false)?,
            Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::Sequence(items) => items.shape == Shape::Generator || items.len() > 0,
            Self::Dict(dict) | Self::Set(dict) => !dict.is_empty(),
            Self::Native(_) => true,
        })
    }

    pub fn len(&self) -> Result<usize> {
        match self {
            Self::Undefined(undefined) => undefined.tolerate(0),
            Self::Str(text) => costs::search(text.len()).map(|()| text.chars().count()),
            Self::Bytes(bytes) => Ok(bytes.len()),
            Self::Sequence(items) => Ok(items.len()),
            Self::Dict(dict) | Self::Set(dict) => dict.len(),
            other => fail!("{} has no length", other.kind()),
        }
    }

    pub fn is_iterable(&self) -> bool {
        !matches!(
            self,
            Self::None | Self::Bool(_) | Self::Int(_) | Self::Float(_) | Self::Native(_)
        )
    }

    /// What a loop over this visits.
    pub fn members(&self) -> Result<Vec<Self>> {
        if self.is_iterable() {
            let count = self.len()?;
            limits::spend(count / 4)?;
            limits::reserve(count * costs::MEMBER)?;
        }
        match self {
            Self::Undefined(undefined) => undefined.tolerate(Vec::new()),
            Self::Str(text) => {
                limits::spend(text.len())?;
                costs::list(text.len(), costs::SHORT_TEXT)?;
                Ok(text.chars().map(Self::from).collect())
            }
            Self::Bytes(bytes) => Ok(bytes.iter().map(|byte| Self::Int((*byte).into())).collect()),
            Self::Sequence(items) => Ok(items.iterate()),
            Self::Dict(dict) => dict.keys(),
            Self::Set(set) => {
                // Python's order is that of the hashes, which for small numbers is their own.
                let mut members = set.keys()?;
                if members.iter().all(|member| member.as_int().is_some()) {
                    members.sort_by_key(Self::as_int);
                }
                Ok(members)
            }
            other => fail!("cannot loop over {}", other.kind()),
        }
    }

    /// Exactly `N` members.
    pub fn unpack<const N: usize>(&self) -> Result<[Self; N]> {
        match self.members()?.try_into() {
            Ok(members) => Ok(members),
            Err(members) => fail!("expected {N} values to unpack, found {}", members.len()),
        }
    }

    pub fn call(&self, args: Args) -> Result<Self> {
        match self.defined()? {
            Self::Native(native) => native.clone().call(args),
            other => fail!("{} cannot be called", other.kind()),
        }
    }

    /// Counts a new value towards the limit on work. One that something else holds is not new.
    pub fn counted(self) -> Result<Self> {
        match &self {
            Self::Str(text) if Arc::strong_count(text) == 1 => limits::spend_text(text.len())?,
            Self::Bytes(data) if Rc::strong_count(data) == 1 => limits::spend_text(data.len())?,
            Self::Sequence(items) if Rc::strong_count(items) == 1 => {
                limits::spend(items.len() / 4)?
            }
            _ => {}
        }
        Ok(self)
    }
}
