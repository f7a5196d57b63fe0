//! The types that the arguments of a data function can have.

use std::rc::Rc;

use crate::declare::{DefaultFor, FromOperand, Operand, Role};
use crate::render::error::{Error, Result};
use crate::render::object::{Arg, Args, Dict, Object};

impl Operand for Object {
    type Call = Args;
    type Error = Error;

    fn split(args: Args) -> (Vec<Self>, Vec<(Self, Self)>) {
        let named = args
            .named
            .into_iter()
            .map(|(name, value)| (name.into(), value));
        (args.positional, named.collect())
    }

    fn mapping(entries: Vec<(Self, Self)>) -> Result<Self> {
        Dict::of(entries).map(Self::from)
    }

    fn name(&self) -> String {
        self.as_str().unwrap_or_default().into()
    }

    fn is_null(&self) -> bool {
        self.is_none()
    }

    fn is_set(&self) -> Result<bool> {
        self.is_true()
    }
}

impl DefaultFor<Object> for &str {
    fn build(self) -> Object {
        self.into()
    }
}

/// How each type is read from an [`Arg`]. `None` counts as left out.
macro_rules! fields {
    ($($type:ty, $role:ident: |$arg:ident| $read:expr;)+) => {$(
        impl FromOperand<Object> for $type {
            const ROLE: Role = Role::$role;

            fn read(name: &'static str, given: Object) -> Result<Option<Self>> {
                let $arg = Arg::new(name, Some(given));
                Ok($read)
            }
        }
    )+};
}

fields! {
    Object, Required: |arg| arg.value;
    bool, Required: |arg| Some(arg.flag()?);
    String, Required: |arg| arg.optional_string()?.map(String::from);
    i128, Required: |arg| arg.given().map(|_| arg.int()).transpose()?;
    usize, Required: |arg| arg.given().map(|_| arg.size()).transpose()?;
    Rc<Dict>, Required: |arg| Some(arg.dict()?.clone());
    Vec<Object>, Rest: |arg| Some(arg.required()?.members()?);
    Args, Extra: |arg| Some(Args::named(arg.dict()?)?);
}

impl<T: FromOperand<Object>> FromOperand<Object> for Option<T> {
    const ROLE: Role = Role::Optional;

    fn read(name: &'static str, given: Object) -> Result<Option<Self>> {
        if given.is_none() {
            return Ok(None);
        }
        T::read(name, given).map(Some)
    }

    fn left_out() -> Option<Self> {
        Some(None)
    }
}

/// For an argument whose `None` is not the same as leaving it out.
impl FromOperand<Object> for Arg {
    const ROLE: Role = Role::Optional;

    fn read(name: &'static str, given: Object) -> Result<Option<Self>> {
        Ok(Some(Self::new(name, Some(given))))
    }

    fn left_out() -> Option<Self> {
        Some(Self::new("", None))
    }
}
