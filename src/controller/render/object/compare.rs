//! Equality, order and membership, as Python has them.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Object, Sequence, Shape};
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::render::syntax::tree::Comparison;

impl Object {
    pub fn compare(&self, comparison: Comparison, other: &Self) -> Result<bool> {
        let ordered = |holds: fn(Ordering) -> bool| Ok(self.order(other)?.is_some_and(holds));
        match comparison {
            Comparison::Equal => self.equals(other),
            Comparison::NotEqual => Ok(!self.equals(other)?),
            Comparison::Less => ordered(Ordering::is_lt),
            Comparison::LessOrEqual => ordered(Ordering::is_le),
            Comparison::Greater => ordered(Ordering::is_gt),
            Comparison::GreaterOrEqual => ordered(Ordering::is_ge),
            Comparison::In => other.contains(self),
            Comparison::NotIn => Ok(!other.contains(self)?),
        }
    }

    /// Python's `is`. Scalars that are equal and of one type count as one object.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Sequence(a), Self::Sequence(b)) => Rc::ptr_eq(a, b),
            (Self::Dict(a), Self::Dict(b)) | (Self::Set(a), Self::Set(b)) => Rc::ptr_eq(a, b),
            (Self::Native(a), Self::Native(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub fn is_set_like(&self) -> bool {
        let is_view = |shape| self.as_shape(shape).is_some();
        matches!(self, Self::Set(_)) || is_view(Shape::Keys) || is_view(Shape::Items)
    }

    fn count_comparison(&self, other: &Self) -> Result<()> {
        const LONG: usize = 256;
        let shared = match (self, other) {
            (Self::Str(a), Self::Str(b)) => a.len().min(b.len()),
            (Self::Bytes(a), Self::Bytes(b)) => a.len().min(b.len()),
            _ => 0,
        };
        if shared > LONG {
            return costs::search(shared);
        }
        limits::note_effort(4);
        Ok(())
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        self.count_comparison(other)?;
        match (self, other) {
            _ if self.is(other) => Ok(true),
            (Self::Str(_), Self::Str(_)) | (Self::Int(_), Self::Int(_)) => Ok(false),
            (Self::Undefined(a), b) | (b, Self::Undefined(a)) => a.tolerate(b.is_undefined()),
            _ if self.is_set_like() && other.is_set_like() => {
                Ok(self.order(other)? == Some(Ordering::Equal))
            }
            (Self::Sequence(a), Self::Sequence(b)) => {
                Ok(are_alike(a, b) && a.len() == b.len() && first_difference(a, b)?.is_none())
            }
            (Self::Dict(a), Self::Dict(b)) if a.len()? == b.len()? => {
                let _level = limits::descend()?;
                limits::spend(1)?;
                for (key, value) in a.entries()? {
                    match b.get(&key)? {
                        Some(theirs) if value.equals(&theirs)? => {}
                        _ => return Ok(false),
                    }
                }
                Ok(true)
            }
            _ => Ok(self.as_float().is_some() && self.as_float() == other.as_float()),
        }
    }

    /// `None` where Python answers false to every comparison: with NaN, or overlapping sets.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        self.count_comparison(other)?;
        match (self.defined()?, other.defined()?) {
            (Self::Str(a), Self::Str(b)) => Ok(Some(a.cmp(b))),
            (Self::Bytes(a), Self::Bytes(b)) => Ok(Some(a.cmp(b))),
            (Self::Int(a), Self::Int(b)) => Ok(Some(a.cmp(b))),
            (a, b) if a.is_set_like() && b.is_set_like() => {
                let _level = limits::descend()?;
                Ok(match (a.is_subset(b)?, b.is_subset(a)?) {
                    (true, true) => Some(Ordering::Equal),
                    (true, false) => Some(Ordering::Less),
                    (false, true) => Some(Ordering::Greater),
                    (false, false) => None,
                })
            }
            (Self::Sequence(a), Self::Sequence(b)) if are_alike(a, b) => {
                let _level = limits::descend()?;
                match first_difference(a, b)? {
                    Some((ours, theirs)) => ours.order(&theirs),
                    None => Ok(Some(a.len().cmp(&b.len()))),
                }
            }
            (a, b) => match (a.as_float(), b.as_float()) {
                (Some(a), Some(b)) => Ok(a.partial_cmp(&b)),
                _ => fail!("cannot compare {} with {}", a.kind(), b.kind()),
            },
        }
    }

    pub fn is_subset(&self, other: &Self) -> Result<bool> {
        let mut members = self.members()?.into_iter();
        members.try_fold(true, |all, member| Ok(all && other.contains(&member)?))
    }

    pub fn contains(&self, member: &Self) -> Result<bool> {
        match self {
            Self::Undefined(undefined) => undefined.tolerate(false),
            Self::Str(text) => {
                let found = text.contains(member.string()?);
                // A search that succeeds may have ended early.
                costs::search(if found { text.len() } else { 4 * text.len() }).map(|()| found)
            }
            Self::Sequence(items) => Ok(items.position(member)?.is_some()),
            Self::Dict(dict) | Self::Set(dict) => Ok(dict.get(member)?.is_some()),
            Self::Native(native) => native.contains(member),
            other => fail!("`in` cannot search {}", other.kind()),
        }
    }

    pub fn position_in(&self, items: &[Self]) -> Result<Option<usize>> {
        limits::spend(items.len() / 32)?;
        for (index, item) in items.iter().enumerate() {
            if item.equals(self)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

fn are_alike(a: &Sequence, b: &Sequence) -> bool {
    (a.shape == b.shape && a.shape.is_indexed()) || (a.shape.is_tuple() && b.shape.is_tuple())
}

fn first_difference(a: &Sequence, b: &Sequence) -> Result<Option<(Object, Object)>> {
    let _level = limits::descend()?;
    limits::spend(1 + a.len() / 4)?;
    for (ours, theirs) in (0..).map_while(|index| a.get(index).zip(b.get(index))) {
        if !ours.equals(&theirs)? {
            return Ok(Some((ours, theirs)));
        }
    }
    Ok(None)
}

/// A stable sort. It is a merge sort of our own because a comparison can fail, and the standard
/// library's may panic when the order is not total.
pub fn sort_by_key(
    items: Vec<Object>,
    reverse: bool,
    key: impl Fn(&Object) -> Result<Object>,
) -> Result<Vec<Object>> {
    costs::list(items.len(), 3 * costs::MEMBER)?;
    let keyed = (items.into_iter()).map(|item| limits::check().and(Ok((key(&item)?, item))));
    let overtakes = if reverse {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    let sorted = merge_sort(keyed.collect::<Result<_>>()?, overtakes)?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn merge_sort(
    mut items: Vec<(Object, Object)>,
    overtakes: Ordering,
) -> Result<Vec<(Object, Object)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    limits::spend(items.len() / 4)?;
    let mut merged = Vec::with_capacity(items.len());
    let later = items.split_off(items.len() / 2);
    let mut earlier = merge_sort(items, overtakes)?.into_iter().peekable();
    let mut later = merge_sort(later, overtakes)?.into_iter().peekable();
    while let (Some(first), Some(second)) = (earlier.peek(), later.peek()) {
        let second_leads = second.0.order(&first.0)? == Some(overtakes);
        merged.extend(if second_leads {
            later.next()
        } else {
            earlier.next()
        });
    }
    merged.extend(earlier.chain(later));
    Ok(merged)
}
