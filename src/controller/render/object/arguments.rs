//! The arguments of a call in a template, and their binding to parameters.

use std::rc::Rc;

use super::{Dict, Object, Text};
use crate::declare::{ArgumentError, Call};
use crate::render::error::{Error, Result, fail};
use crate::value::suggest::did_you_mean;

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Object>,
    pub named: Vec<(Text, Object)>,
}

/// What one parameter was given, if anything.
pub struct Arg {
    name: &'static str,
    pub value: Option<Object>,
}

impl Args {
    pub fn of(positional: impl IntoIterator<Item = Object>) -> Self {
        Self {
            positional: positional.into_iter().collect(),
            named: Vec::new(),
        }
    }

    /// Python's `**mapping`.
    pub fn named(mapping: &Dict) -> Result<Self> {
        let entries = mapping.entries()?.into_iter();
        let named = entries.map(|(name, value)| Ok((name.text()?, value)));
        Ok(Self {
            positional: Vec::new(),
            named: named.collect::<Result<_>>()?,
        })
    }

    /// Gives each of `names` its argument, and fails if any is left over.
    pub fn bind<const N: usize>(mut self, names: [&'static str; N]) -> Result<[Arg; N]> {
        let given = self.positional.len();
        let bound = names.map(|name| self.take(name));
        self.finish(&names, given)?;
        Ok(bound)
    }

    /// For a call that takes no arguments.
    pub fn none(self) -> Result<()> {
        self.bind([]).map(drop)
    }

    /// For a call that needs exactly one.
    pub fn single(self, name: &'static str) -> Result<Object> {
        let [only] = self.bind([name])?;
        only.required().cloned()
    }

    /// Takes the next positional argument, or else the one called `name`.
    pub fn take(&mut self, name: &'static str) -> Arg {
        if self.positional.is_empty() {
            return self.take_named(name);
        }
        Arg::new(name, Some(self.positional.remove(0)))
    }

    pub fn take_named(&mut self, name: &'static str) -> Arg {
        Arg::new(name, self.remove(name))
    }

    pub fn remove(&mut self, name: &str) -> Option<Object> {
        let index = self.named.iter().position(|(key, _)| &**key == name)?;
        Some(self.named.remove(index).1)
    }

    /// Fails if anything is left, after `names` took theirs from `given` positional arguments.
    pub fn finish(&self, names: &[&'static str], given: usize) -> Result<()> {
        if !self.positional.is_empty() {
            let allowed = names.len();
            return Err(ArgumentError::TooMany { given, allowed }.into());
        }
        let Some((name, _)) = self.named.first() else {
            return Ok(());
        };
        Err(Error::from(
            match names.iter().find(|known| **known == &**name) {
                Some(name) => ArgumentError::Repeated(name),
                None => ArgumentError::Unknown {
                    name: name.to_string(),
                    hint: did_you_mean(name, names),
                },
            },
        ))
    }

    /// Python's `dict(...)`: an optional mapping or pairs, then the named arguments.
    pub fn fill(mut self, dict: &Dict) -> Result<()> {
        let named = std::mem::take(&mut self.named);
        if let [
            Arg {
                value: Some(source),
                ..
            },
        ] = self.bind(["mapping"])?
        {
            dict.update(&source)?;
        }
        named
            .into_iter()
            .try_for_each(|(key, value)| dict.insert(key, value))
    }

    pub fn to_call(&self) -> Result<Call> {
        let named = self
            .named
            .iter()
            .map(|(name, value)| Ok((&**name, value.to_value()?)));
        Ok(Call {
            positional: self
                .positional
                .iter()
                .map(Object::to_value)
                .collect::<Result<_>>()?,
            named: named.collect::<Result<_>>()?,
        })
    }
}

impl From<Call> for Args {
    fn from(call: Call) -> Self {
        let named = call.named.into_iter();
        Self {
            positional: call.positional.into_iter().map(Object::from).collect(),
            named: named
                .map(|(name, value)| (name.to_string().into(), value.into()))
                .collect(),
        }
    }
}

impl Arg {
    pub fn new(name: &'static str, value: Option<Object>) -> Self {
        Self { name, value }
    }

    pub fn required(&self) -> Result<&Object> {
        self.value
            .as_ref()
            .ok_or_else(|| ArgumentError::Missing(self.name).into())
    }

    /// The argument, unless it was left out or is `None`.
    pub fn given(&self) -> Option<&Object> {
        self.value.as_ref().filter(|value| !value.is_none())
    }

    pub fn or(self, default: impl Into<Object>) -> Object {
        self.value.unwrap_or_else(|| default.into())
    }

    fn typed<'a, T>(&'a self, wanted: &str, view: impl Fn(&'a Object) -> Option<T>) -> Result<T> {
        let value = self.required()?.defined()?;
        match view(value) {
            Some(typed) => Ok(typed),
            None => fail!("`{}` must be {wanted}, not {}", self.name, value.kind()),
        }
    }

    pub fn string(&self) -> Result<&str> {
        self.typed("text", Object::as_str)
    }

    pub fn optional_string(&self) -> Result<Option<&str>> {
        self.given().map(|_| self.string()).transpose()
    }

    pub fn string_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        Ok(self.optional_string()?.unwrap_or(default))
    }

    pub fn dict(&self) -> Result<&Rc<Dict>> {
        self.typed("a mapping", Object::as_dict)
    }

    pub fn int(&self) -> Result<i128> {
        self.typed("a whole number", Object::as_int)
    }

    pub fn int_or(&self, default: i128) -> Result<i128> {
        self.given().map_or(Ok(default), |_| self.int())
    }

    /// A length or a count, in which anything below zero means zero.
    pub fn size(&self) -> Result<usize> {
        Ok(usize::try_from(self.int()?.max(0)).unwrap_or(usize::MAX))
    }

    pub fn size_or(&self, default: usize) -> Result<usize> {
        self.given().map_or(Ok(default), |_| self.size())
    }

    pub fn flag(&self) -> Result<bool> {
        self.flag_or(false)
    }

    pub fn flag_or(&self, default: bool) -> Result<bool> {
        self.value.as_ref().map_or(Ok(default), Object::is_true)
    }
}
