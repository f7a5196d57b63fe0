//! Filters on the members of a list, or of anything else that a loop can visit.

use std::cmp::Ordering;

use super::{Table, numbers};
use crate::render::error::{Error, Result, fail};
use crate::render::limits::{self, costs};
use crate::render::methods::sift;
use crate::render::object::{Args, Object, Shape, Undefined};
use crate::render::syntax::tree::Operator;

pub const FILTERS: Table = &[
    ("avg", average),
    ("batch", batch),
    ("count", |items, _| items.len().map(Object::from)),
    ("difference", |items, args| {
        combine(items, args, |a, b| sift(a, b, false))
    }),
    ("exactly_n_true", |items, mut args| {
        has_true(items, args.take("amount").int_or(1)?)
    }),
    ("exactly_one_true", |items, _| has_true(items, 1)),
    ("first", |items, _| {
        Ok(or_undefined(match items {
            Object::Sequence(items) => items.advance(),
            other => other.members()?.into_iter().next(),
        }))
    }),
    ("flatten", flatten),
    ("intersect", |items, args| {
        combine(items, args, |a, b| sift(a, b, true))
    }),
    ("is_iter", |value, _| {
        Ok(is_collection(value.defined()?).into())
    }),
    ("is_list", |value, _| Ok(value.as_list().is_some().into())),
    ("items", pairs),
    ("last", |items, _| Ok(or_undefined(items.members()?.pop()))),
    ("length", |items, _| items.len().map(Object::from)),
    ("list", |items, _| Ok(Shape::List.of(items.members()?))),
    ("max", |items, args| extreme(items, args, Ordering::Greater)),
    ("min", |items, args| extreme(items, args, Ordering::Less)),
    ("reverse", reverse),
    ("sequence", as_sequence),
    ("slice", slice),
    ("substring_in_list", has_substring),
    ("symmetric_difference", |items, args| {
        combine(items, args, |a, b| {
            Ok([sift(a, b, false)?, sift(b, a, false)?].concat())
        })
    }),
    ("union", |items, args| {
        combine(
            items,
            args,
            |a, b| Ok([a.members()?, b.members()?].concat()),
        )
    }),
    ("unique", |items, args| {
        args.none()
            .and_then(|()| distinct(items.members()?, gives_set(items)))
    }),
];

pub fn or_undefined(member: Option<Object>) -> Object {
    member.unwrap_or_else(|| Undefined::because("an empty list has no member to take"))
}

fn is_collection(value: &Object) -> bool {
    value.is_iterable() && value.as_str().is_none()
}

fn as_sequence(value: &Object, _: Args) -> Result<Object> {
    let is_sequence = is_collection(value) && !value.is_undefined();
    Ok(if is_sequence {
        value.clone()
    } else {
        Shape::List.of([value.clone()])
    })
}

fn pairs(mapping: &Object, _: Args) -> Result<Object> {
    let pairs = if mapping.is_undefined() {
        Vec::new()
    } else {
        mapping.dict()?.pairs()?
    };
    Ok(Shape::Generator.of(pairs))
}

fn reverse(items: &Object, _: Args) -> Result<Object> {
    Ok(match items {
        Object::Str(text) => text.chars().rev().collect::<String>().into(),
        // Jinja2 has to make a list of a generator to reverse it.
        _ if items.as_shape(Shape::Generator).is_some() => {
            items.members()?.into_iter().rev().collect()
        }
        _ => Shape::Generator.of(items.members()?.into_iter().rev()),
    })
}

fn extreme(items: &Object, args: Args, better: Ordering) -> Result<Object> {
    args.none()?;
    let mut items = items.members()?.into_iter();
    let first = items
        .next()
        .ok_or_else(|| Error::new("the list is empty"))?;
    items.try_fold(first, |best, item| {
        Ok(if item.order(&best)? == Some(better) {
            item
        } else {
            best
        })
    })
}

fn average(items: &Object, _: Args) -> Result<Object> {
    if let Some(single) = numbers::as_float(items)? {
        return Ok(single.into());
    }
    let items = items.members()?;
    let total = items.iter().map(Object::number).sum::<Result<f64>>()?;
    Object::Float(total).apply(Operator::Divide, &items.len().into())
}

fn has_true(items: &Object, amount: i128) -> Result<Object> {
    let truths = items
        .members()?
        .into_iter()
        .map(|item| item.is_true().map(i128::from));
    Ok((truths.sum::<Result<i128>>()? == amount).into())
}

fn has_substring(part: &Object, args: Args) -> Result<Object> {
    let mut texts = args.single("list_to_search")?.members()?.into_iter();
    texts
        .try_fold(false, |any, text| Ok(any || text.contains(part)?))
        .map(Object::Bool)
}

/// Salt makes a set of what Python could hash, such as a tuple or a generator.
fn gives_set(items: &Object) -> bool {
    !(items.as_list().is_some() || items.as_dict().is_some() || items.is_set_like())
}

fn distinct(items: Vec<Object>, as_set: bool) -> Result<Object> {
    if as_set {
        return Object::set(items);
    }
    let mut kept = Vec::new();
    for item in items {
        if item.position_in(&kept)?.is_none() {
            kept.push(item);
        }
    }
    Ok(Shape::List.of(kept))
}

fn combine(
    items: &Object,
    args: Args,
    choose: fn(&Object, &Object) -> Result<Vec<Object>>,
) -> Result<Object> {
    let other = args.single("lst2")?;
    if !(gives_set(items) && gives_set(&other)) {
        return distinct(choose(items, &other)?, false);
    }
    // Searching a generator would use it up.
    let [items, other] =
        [items, &other].map(|side| side.members().map(|members| Shape::List.of(members)));
    distinct(choose(&items?, &other?)?, true)
}

fn batch(items: &Object, args: Args) -> Result<Object> {
    let [size, filler] = args.bind(["linecount", "fill_with"])?;
    let (mut items, size) = (items.members()?, size.size()?.max(1));
    if let Some(filler) = filler.given() {
        limits::spend(size)?;
        costs::list(size, 2 * costs::MEMBER)?;
        items.resize(items.len().next_multiple_of(size), filler.clone());
    }
    limits::reserve(items.len() * costs::MEMBER + items.len() / size * costs::COLLECTION)?;
    Ok(Shape::Generator.of(items.chunks(size).map(|row| Shape::List.of(row.to_vec()))))
}

fn slice(items: &Object, args: Args) -> Result<Object> {
    let [count, filler] = args.bind(["slices", "fill_with"])?;
    let (items, count) = (items.members()?, count.size()?);
    if count == 0 {
        fail!("there must be at least one slice");
    }
    limits::spend(count)?;
    limits::reserve(items.len() * costs::MEMBER)?;
    costs::list(count, costs::COLLECTION)?;
    let (size, longer) = (items.len() / count, items.len() % count);
    let mut items = items.into_iter();
    Ok(Shape::Generator.of((0..count).map(|index| {
        let members = items.by_ref().take(size + usize::from(index < longer));
        Shape::List.of(members.chain(filler.given().filter(|_| index >= longer).cloned()))
    })))
}

fn flatten(items: &Object, args: Args) -> Result<Object> {
    fn gather(
        items: &Object,
        levels: i128,
        keep_nulls: bool,
        flat: &mut Vec<Object>,
    ) -> Result<()> {
        let _level = limits::descend()?;
        for item in items.members()? {
            limits::spend(1)?;
            let is_null = item.is_none() || matches!(item.as_str(), Some("None" | "null"));
            if levels > 0 && is_collection(&item) {
                gather(&item, levels - 1, keep_nulls, flat)?;
            } else if keep_nulls || !is_null {
                flat.push(item);
            }
        }
        Ok(())
    }
    let [levels, keep_nulls] = args.bind(["levels", "preserve_nulls"])?;
    let mut flat = Vec::new();
    gather(
        items,
        levels.int_or(i128::MAX)?,
        keep_nulls.flag()?,
        &mut flat,
    )?;
    Ok(Shape::List.of(flat))
}
