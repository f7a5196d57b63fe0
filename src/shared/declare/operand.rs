//! What arguments are made of: plain values, or the objects of a template.

use super::{ArgumentError, Call, FromValue, Role};
use crate::value::{Map, Value};

/// What the binder needs of an argument. A template passes objects, and not copies of them, since
/// a function such as `defaults.merge` changes what it is given.
pub trait Operand: FromIterator<Self> {
    type Call;
    type Error: From<ArgumentError>;

    /// The arguments by position, and those by name.
    fn split(call: Self::Call) -> (Vec<Self>, Vec<(Self, Self)>);
    fn mapping(entries: Vec<(Self, Self)>) -> Result<Self, Self::Error>;
    /// The text of an argument's name.
    fn name(&self) -> String;
    fn is_null(&self) -> bool;
    fn is_set(&self) -> Result<bool, Self::Error>;
}

/// A type that a field of [`arguments!`] can have. For plain values, implement [`FromValue`].
pub trait FromOperand<V: Operand>: Sized {
    const ROLE: Role = Role::Required;

    /// `None` counts as left out.
    fn read(name: &'static str, given: V) -> Result<Option<Self>, V::Error>;

    /// What stands for an argument that is left out and has no default, unless it is required.
    fn left_out() -> Option<Self> {
        None
    }
}

impl Operand for Value {
    type Call = Call;
    type Error = ArgumentError;

    fn split(call: Call) -> (Vec<Self>, Vec<(Self, Self)>) {
        (call.positional, call.named.into_iter().collect())
    }

    fn mapping(entries: Vec<(Self, Self)>) -> Result<Self, ArgumentError> {
        Ok(Map::from_iter(entries).into())
    }

    fn name(&self) -> String {
        self.to_string()
    }

    fn is_null(&self) -> bool {
        Self::is_null(self)
    }

    fn is_set(&self) -> Result<bool, ArgumentError> {
        Ok(self.is_truthy())
    }
}

impl<T: FromValue> FromOperand<Value> for T {
    const ROLE: Role = <T as FromValue>::ROLE;

    fn read(name: &'static str, given: Value) -> Result<Option<Self>, ArgumentError> {
        if given.is_null() {
            return Ok(T::from_null());
        }
        let invalid = |problem| ArgumentError::Invalid { name, problem };
        T::from_value(given).map(Some).map_err(invalid)
    }

    fn left_out() -> Option<Self> {
        T::from_null().filter(|_| <T as FromValue>::ROLE != Role::Required)
    }
}
