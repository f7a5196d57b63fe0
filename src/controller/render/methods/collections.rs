//! The methods of dicts, lists and tuples.

use super::Table;
use crate::render::error::{Error, Result, fail};
use crate::render::limits::{self, costs};
use crate::render::object::{Args, Dict, Object, Sequence, Shape, position, sort_by_key};

pub const DICT: Table = &[
    ("get", get),
    ("items", |this, args| view(this, args, Shape::Items)),
    ("keys", |this, args| view(this, args, Shape::Keys)),
    ("values", |this, args| view(this, args, Shape::Values)),
    ("update", |this, args| {
        args.fill(this.dict()?).map(Object::from)
    }),
    ("pop", pop_key),
    ("popitem", pop_entry),
    ("setdefault", set_default),
    ("copy", |this, _| {
        this.dict()?.shallow_copy().map(Object::from)
    }),
    ("clear", |this, _| this.dict()?.clear().map(Object::from)),
    ("fromkeys", from_keys),
];

pub const LIST: Table = &[
    ("append", append),
    ("extend", extend),
    ("insert", insert),
    ("pop", pop_index),
    ("remove", remove),
    ("sort", sort),
    ("reverse", |this, _| {
        limits::exert(this.len()?)?;
        list(this)?.edit(|items| items.reverse()).map(Object::from)
    }),
    ("copy", |this, _| Ok(Shape::List.of(this.members()?))),
    ("clear", |this, _| {
        list(this)?.edit(Vec::clear).map(Object::from)
    }),
];

pub const SEARCH: Table = &[("index", index), ("count", count)];

fn get(this: &Object, args: Args) -> Result<Object> {
    let [key, default] = args.bind(["key", "default"])?;
    Ok(this.dict()?.get(key.required()?)?.unwrap_or(default.or(())))
}

fn view(this: &Object, args: Args, shape: Shape) -> Result<Object> {
    args.none()?;
    Sequence::view(shape, this.dict()?)
}

fn pop_key(this: &Object, args: Args) -> Result<Object> {
    let [key, default] = args.bind(["key", "default"])?;
    match this.dict()?.remove(key.required()?)?.or(default.value) {
        Some(value) => Ok(value),
        None => fail!("the mapping has no key `{}`", key.required()?.text()?),
    }
}

fn pop_entry(this: &Object, args: Args) -> Result<Object> {
    args.none()?;
    let (key, value) = this
        .dict()?
        .pop()?
        .ok_or_else(|| Error::new("the mapping is empty"))?;
    Ok(Shape::Tuple.of([key, value]))
}

fn set_default(this: &Object, args: Args) -> Result<Object> {
    let [key, default] = args.bind(["key", "default"])?;
    let (dict, key, default) = (this.dict()?, key.required()?, default.or(()));
    match dict.get(key)? {
        Some(present) => Ok(present),
        None => dict.insert(key.clone(), default.clone()).map(|()| default),
    }
}

fn from_keys(_: &Object, args: Args) -> Result<Object> {
    let [keys, value] = args.bind(["iterable", "value"])?;
    let (keys, value) = (keys.required()?.members()?, value.or(()));
    Dict::of(keys.into_iter().map(|key| (key, value.clone()))).map(Object::from)
}

fn list(this: &Object) -> Result<&Sequence> {
    this.as_list()
        .map_or_else(|| this.expected("a list"), |list| Ok(&**list))
}

fn append(this: &Object, args: Args) -> Result<Object> {
    let item = args.single("object")?;
    list(this)?.edit(|items| items.push(item)).map(Object::from)
}

fn extend(this: &Object, args: Args) -> Result<Object> {
    let more = args.single("iterable")?.members()?;
    limits::spend(more.len())?;
    limits::reserve(more.len() * costs::MEMBER)?;
    list(this)?
        .edit(|items| items.extend(more))
        .map(Object::from)
}

fn insert(this: &Object, args: Args) -> Result<Object> {
    let [index, item] = args.bind(["index", "object"])?;
    let (index, item, length) = (index.int()?, item.required()?.clone(), this.len()?);
    let index = position(index, length).unwrap_or(if index < 0 { 0 } else { length });
    limits::spend(length / 256)?;
    limits::exert(length - index)?;
    list(this)?
        .edit(|items| items.insert(index, item))
        .map(Object::from)
}

fn pop_index(this: &Object, args: Args) -> Result<Object> {
    let [index] = args.bind(["index"])?;
    let (index, length) = (index.int_or(-1)?, this.len()?);
    match position(index, length) {
        Some(index) => {
            limits::exert(length - index)?;
            list(this)?.edit(|items| items.remove(index))
        }
        None => fail!("a list of length {length} has no item {index}"),
    }
}

fn absent(wanted: &Object) -> Error {
    let wanted = wanted.repr().unwrap_or_else(|_| wanted.kind().into());
    Error::new(format!("{wanted} is not in the list"))
}

fn remove(this: &Object, args: Args) -> Result<Object> {
    let wanted = args.single("value")?;
    let index = list(this)?
        .position(&wanted)?
        .ok_or_else(|| absent(&wanted))?;
    limits::exert(this.len()? - index)?;
    list(this)?.edit(|items| items.remove(index))?;
    Ok(Object::None)
}

fn sort(this: &Object, args: Args) -> Result<Object> {
    let [key, reverse] = args.bind(["key", "reverse"])?;
    let sorted = sort_by_key(this.members()?, reverse.flag()?, |item| match key.given() {
        Some(key) => key.call(Args::of([item.clone()])),
        None => Ok(item.clone()),
    })?;
    list(this)?.edit(|items| *items = sorted).map(Object::from)
}

fn index(this: &Object, args: Args) -> Result<Object> {
    let [wanted, start, stop] = args.bind(["value", "start", "stop"])?;
    let (wanted, (part, skipped)) = (wanted.required()?, this.window(&start, &stop)?);
    let found = wanted
        .position_in(&part.members()?)?
        .ok_or_else(|| absent(wanted))?;
    Ok((skipped + found).into())
}

fn count(this: &Object, args: Args) -> Result<Object> {
    let wanted = args.single("value")?;
    let mut members = this.members()?.into_iter();
    let count = members.try_fold(0, |count, item| {
        item.equals(&wanted).map(|same| count + usize::from(same))
    });
    count.map(Object::from)
}
