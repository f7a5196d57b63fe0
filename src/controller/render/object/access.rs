//! Attributes, items and slices.

use super::{Arg, Object, Shape, Undefined};
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::render::methods;

impl Object {
    /// Python's `getattr`, which never looks at a mapping's keys.
    pub fn own_attribute(&self, name: &str) -> Result<Option<Self>> {
        match (self.defined()?, name) {
            (Self::Native(native), _) => native.clone().attribute(name),
            (Self::Sequence(group), "grouper" | "list") if group.shape == Shape::Group => {
                Ok(group.get(usize::from(name == "list")))
            }
            _ => Ok(methods::find(self, name).map(|method| {
                let receiver = self.clone();
                Self::function(move |args| method(&receiver, args))
            })),
        }
    }

    /// `x.name`: the attribute, or else the item.
    pub fn attribute(&self, name: &str) -> Result<Option<Self>> {
        match (self.own_attribute(name)?, self) {
            (None, Self::Dict(dict)) => dict.field(name),
            (found, _) => Ok(found),
        }
    }

    /// `x[key]`: the item, or else the attribute.
    pub fn item(&self, key: &Self) -> Result<Option<Self>> {
        let index = |length| key.as_int().and_then(|index| position(index, length));
        let found = match self.defined()? {
            Self::Dict(dict) if key.is_hashable()? => dict.get(key)?,
            Self::Sequence(items) if items.shape.is_indexed() => {
                index(items.len()).and_then(|index| items.get(index))
            }
            Self::Str(text) => {
                let at = index(self.len()?);
                costs::search(at.unwrap_or(0))?;
                at.and_then(|at| text.chars().nth(at)).map(Self::from)
            }
            Self::Bytes(bytes) => {
                let byte = index(bytes.len()).and_then(|index| bytes.get(index));
                byte.map(|byte| Self::Int((*byte).into()))
            }
            _ => None,
        };
        match (found, key) {
            (None, Self::Str(name)) => self.own_attribute(name),
            (found, _) => Ok(found),
        }
    }

    pub fn item_or_undefined(&self, key: &Self) -> Result<Self> {
        Ok(self
            .item(key)?
            .unwrap_or_else(|| Undefined::member(self, None, key)))
    }

    /// The part that a search from `start` to `end` looks at, and how many members lie before it.
    pub fn window(&self, start: &Arg, end: &Arg) -> Result<(Self, usize)> {
        if start.given().or(end.given()).is_none() {
            return Ok((self.clone(), 0));
        }
        let (start, end) = (
            start.given().cloned().unwrap_or(0.into()),
            end.given().cloned(),
        );
        let skipped = self
            .slice(&[Self::None, start.clone(), Self::None])?
            .len()?;
        Ok((self.slice(&[start, end.into(), Self::None])?, skipped))
    }

    /// `x[start:stop:step]`, where `None` stands for a bound that is left out.
    pub fn slice(&self, bounds: &[Self; 3]) -> Result<Self> {
        match self.defined()? {
            Self::Str(text) if bounds[2].is_none() => {
                let (start, stop, _) = span(self.len()?, bounds)?;
                let rest = after(text, start);
                Ok(rest[..rest.len() - after(rest, stop - start).len()].into())
            }
            Self::Str(text) => {
                limits::reserve(10 * text.len())?;
                limits::exert(4 * text.len())?;
                let characters: Vec<char> = text.chars().collect();
                Ok(String::from_iter(pick(&characters, bounds)?).into())
            }
            Self::Bytes(bytes) => {
                let part = pick(bytes, bounds)?;
                limits::exert(4 * part.len())?;
                Ok(Self::Bytes(part.into()))
            }
            Self::Sequence(items) if items.shape.is_indexed() => {
                costs::list(items.len(), costs::MEMBER)?;
                Ok(items.shape.of(pick(&self.members()?, bounds)?))
            }
            other => fail!("{} cannot be sliced", other.kind()),
        }
    }
}

/// Where `index`, which counts from the end if it is negative, lies among `length` members.
pub fn position(index: i128, length: usize) -> Option<usize> {
    let from_start = if index < 0 {
        index + length as i128
    } else {
        index
    };
    usize::try_from(from_start)
        .ok()
        .filter(|index| *index < length)
}

/// `text` without its first `count` characters.
fn after(text: &str, count: i128) -> &str {
    let mut characters = text.chars();
    if let Ok(last) = usize::try_from(count - 1) {
        characters.nth(last);
    }
    characters.as_str()
}

fn pick<T: Clone>(items: &[T], bounds: &[Object; 3]) -> Result<Vec<T>> {
    let (start, stop, step) = span(items.len(), bounds)?;
    let item = |index| items.get(usize::try_from(index).ok()?).cloned();
    Ok(steps(start, stop, step).filter_map(item).collect())
}

/// The start, stop and step of a slice among `length` members.
fn span(length: usize, [start, stop, step]: &[Object; 3]) -> Result<(i128, i128, i128)> {
    let length = length as i128;
    let step = if step.is_none() { 1 } else { step.integer()? };
    let (first, last) = match step {
        0 => fail!("the step of a slice cannot be zero"),
        1.. => (0, length),
        _ => (length - 1, -1),
    };
    let bound = |given: &Object, default| -> Result<i128> {
        if given.is_none() {
            return Ok(default);
        }
        let index = given.integer()?;
        let index = if index < 0 { index + length } else { index };
        Ok(index.clamp(first.min(last), first.max(last)))
    };
    Ok((bound(start, first)?, bound(stop, last)?, step))
}

/// The numbers of Python's `range`. `step` is not zero.
pub fn steps(start: i128, stop: i128, step: i128) -> impl Iterator<Item = i128> {
    let numbers = std::iter::successors(Some(start), move |number| number.checked_add(step));
    numbers.take_while(move |number| stop.cmp(number) == step.cmp(&0))
}
