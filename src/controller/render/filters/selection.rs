//! Filters that look at an attribute of each member: to map, select, sort or group by it.

use super::{CallingTable, Table, apply, test};
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::render::object::{Arg, Args, Object, Shape, Undefined, sort_by_key};
use crate::render::syntax::tree::Operator;

pub const FILTERS: Table = &[
    ("attr", attribute),
    ("d", default),
    ("default", default),
    ("dictsort", sort_dict),
    ("groupby", group_by),
    ("join", join),
    ("method_call", call_method),
    ("reject", |items, args| select(items, None, args, false)),
    ("rejectattr", |items, args| {
        select_by_attribute(items, args, false)
    }),
    ("select", |items, args| select(items, None, args, true)),
    ("selectattr", |items, args| {
        select_by_attribute(items, args, true)
    }),
    ("sort", sort),
    ("sorted_ignorecase", |items, _| sort(items, Args::default())),
    ("sum", sum),
];

pub const CALLING_FILTERS: CallingTable = &[("map", map)];

/// What `path`, such as `address.0`, leads to in `item`. Without a path, the item itself.
fn dig(item: &Object, path: Option<&Object>, default: Option<&Object>) -> Result<Object> {
    limits::spend_statement()?;
    let step = |item: Object, key: Object| {
        let found = item.item_or_undefined(&key)?;
        Ok(default
            .filter(|_| found.is_undefined())
            .cloned()
            .unwrap_or(found))
    };
    match path {
        None => Ok(item.clone()),
        Some(Object::Str(path)) => path
            .split('.')
            .map(|key| {
                key.parse::<usize>()
                    .map_or_else(|_| key.into(), Object::from)
            })
            .try_fold(item.clone(), step),
        Some(key) => step(item.clone(), key.clone()),
    }
}

fn folded(value: Object, case_sensitive: &Arg) -> Result<Object> {
    Ok(match value.as_str() {
        Some(text) if !case_sensitive.flag()? => {
            costs::operation("lower", text)?;
            text.to_lowercase().into()
        }
        _ => value,
    })
}

/// Jinja2 yields nothing for an input that is false, even one that it could not loop over.
fn members_if_any(items: &Object) -> Result<Vec<Object>> {
    if items.is_true()? {
        items.members()
    } else {
        Ok(Vec::new())
    }
}

fn attribute(value: &Object, args: Args) -> Result<Object> {
    let name = args.single("name")?;
    Ok(value
        .own_attribute(name.string()?)?
        .unwrap_or_else(|| Undefined::member(value, None, &name)))
}

fn call_method(value: &Object, mut args: Args) -> Result<Object> {
    let method = value.own_attribute(args.take("f_name").string()?)?;
    method.map_or(Ok(Object::None), |method| method.call(args))
}

fn default(value: &Object, args: Args) -> Result<Object> {
    let [default, if_false] = args.bind(["default_value", "boolean"])?;
    let is_replaced = value.is_undefined() || (if_false.flag()? && !value.is_true()?);
    Ok(if is_replaced {
        default.or("")
    } else {
        value.clone()
    })
}

fn map(session: &Session, items: &Object, mut args: Args) -> Result<Object> {
    let _level = limits::descend()?;
    let items = members_if_any(items)?;
    let mapped: Result<Vec<_>> = if args.positional.is_empty() {
        let [path, default] = args.bind(["attribute", "default"])?;
        let path = path.required()?;
        items
            .iter()
            .map(|item| dig(item, Some(path), default.given()))
            .collect()
    } else {
        let filter = args.take("filter");
        let filter = |item| apply(session, filter.string()?, item, args.clone())?.counted();
        items.iter().map(filter).collect()
    };
    Ok(Shape::Generator.of(mapped?))
}

fn select_by_attribute(items: &Object, mut args: Args, wanted: bool) -> Result<Object> {
    let path = args.take("attribute");
    select(items, Some(path.required()?), args, wanted)
}

fn select(items: &Object, path: Option<&Object>, mut args: Args, wanted: bool) -> Result<Object> {
    let (name, mut kept) = (args.take("test"), Vec::new());
    for item in members_if_any(items)? {
        let value = dig(&item, path, None)?;
        let passes = match name.optional_string()? {
            Some(name) => test(name, &value, args.clone())?,
            None => value.is_true()?,
        };
        kept.extend((passes == wanted).then_some(item));
    }
    Ok(Shape::Generator.of(kept))
}

fn join(items: &Object, args: Args) -> Result<Object> {
    let [separator, path] = args.bind(["d", "attribute"])?;
    let items = items.members()?;
    let texts = items
        .iter()
        .map(|item| Object::from(dig(item, path.given(), None)?.text()?).counted());
    let texts = texts.collect::<Result<Object>>()?;
    crate::render::methods::call_on_text(&separator.or(""), "join", Args::of([texts]))
}

fn sum(items: &Object, args: Args) -> Result<Object> {
    let [path, start] = args.bind(["attribute", "start"])?;
    items
        .members()?
        .iter()
        .try_fold(start.or(0), |total, item| {
            total
                .apply(Operator::Add, &dig(item, path.given(), None)?)?
                .counted()
        })
}

fn sort(items: &Object, args: Args) -> Result<Object> {
    let [reverse, case_sensitive, paths] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Option<Object>> = match paths.given() {
        Some(Object::Str(paths)) => paths.split(',').map(|path| Some(path.into())).collect(),
        other => vec![other.cloned()],
    };
    let key = |item: &Object| {
        let part = |path: &Option<Object>| folded(dig(item, path.as_ref(), None)?, &case_sensitive);
        paths.iter().map(part).collect()
    };
    Ok(sort_by_key(items.members()?, reverse.flag()?, key)?
        .into_iter()
        .collect())
}

fn sort_dict(mapping: &Object, args: Args) -> Result<Object> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let part = match by.string_or("key")? {
        "key" => Object::Int(0),
        "value" => Object::Int(1),
        _ => fail!("`by` must be key or value"),
    };
    let key = |pair: &Object| folded(pair.item_or_undefined(&part)?, &case_sensitive);
    Ok(sort_by_key(mapping.dict()?.pairs()?, reverse.flag()?, key)?
        .into_iter()
        .collect())
}

fn group_by(items: &Object, args: Args) -> Result<Object> {
    let [path, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let label = |item: &Object| dig(item, Some(path.required()?), default.given());
    let key = |item: &Object| folded(label(item)?, &case_sensitive);
    let mut groups: Vec<(Object, Object, Vec<Object>)> = Vec::new();
    for item in sort_by_key(items.members()?, false, key)? {
        match (groups.last_mut(), key(&item)?) {
            (Some((current, _, members)), key) if current.equals(&key)? => members.push(item),
            (_, key) => groups.push((key, label(&item)?, vec![item])),
        }
    }
    let group =
        |(_, label, members)| Shape::Group.of([label, Object::from_iter::<Vec<_>>(members)]);
    Ok(groups.into_iter().map(group).collect())
}
