//! The methods of sets.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Dict, Object};

pub const METHODS: Table = &[
    ("add", |this, args| {
        set(this)?
            .insert(args.single("element")?, Object::None)
            .map(Object::from)
    }),
    ("clear", |this, _| set(this)?.clear().map(Object::from)),
    ("copy", |this, _| Object::set(this.members()?)),
    ("difference", |this, args| narrow(this, args, false)),
    ("discard", |this, args| {
        set(this)?
            .remove(&args.single("element")?)
            .map(|_| Object::None)
    }),
    ("intersection", |this, args| narrow(this, args, true)),
    ("isdisjoint", |this, args| {
        Ok(sift(this, &other(args)?, true)?.is_empty().into())
    }),
    ("issubset", |this, args| {
        this.is_subset(&other(args)?).map(Object::from)
    }),
    ("issuperset", |this, args| {
        other(args)?.is_subset(this).map(Object::from)
    }),
    ("pop", pop),
    ("remove", remove),
    ("symmetric_difference", symmetric_difference),
    ("union", union),
    ("update", |this, args| add_all(this, args).map(Object::from)),
];

/// The members of `source` that are in `other`, or with `common` false, those that are not.
pub fn sift(source: &Object, other: &Object, common: bool) -> Result<Vec<Object>> {
    let mut kept = Vec::new();
    for member in source.members()? {
        if other.contains(&member)? == common {
            kept.push(member);
        }
    }
    Ok(kept)
}

fn set(this: &Object) -> Result<&Dict> {
    match this {
        Object::Set(set) => Ok(set),
        other => other.expected("a set"),
    }
}

fn other(args: Args) -> Result<Object> {
    Object::set(args.single("other")?.members()?)
}

fn narrow(this: &Object, args: Args, common: bool) -> Result<Object> {
    args.positional
        .iter()
        .try_fold(Object::set(this.members()?)?, |kept, other| {
            Object::set(sift(&kept, &Object::set(other.members()?)?, common)?)
        })
}

fn add_all(this: &Object, args: Args) -> Result<()> {
    for other in &args.positional {
        for member in other.members()? {
            set(this)?.insert(member, Object::None)?;
        }
    }
    Ok(())
}

fn union(this: &Object, args: Args) -> Result<Object> {
    let union = Object::set(this.members()?)?;
    add_all(&union, args).map(|()| union)
}

fn symmetric_difference(this: &Object, args: Args) -> Result<Object> {
    let other = other(args)?;
    Object::set([sift(this, &other, false)?, sift(&other, this, false)?].concat())
}

fn pop(this: &Object, args: Args) -> Result<Object> {
    args.none()?;
    match this.members()?.into_iter().next() {
        Some(first) => set(this)?.remove(&first).map(|_| first),
        None => fail!("the set is empty"),
    }
}

fn remove(this: &Object, args: Args) -> Result<Object> {
    let member = args.single("element")?;
    match set(this)?.remove(&member)? {
        Some(_) => Ok(Object::None),
        None => fail!("{} is not in the set", member.repr()?),
    }
}
