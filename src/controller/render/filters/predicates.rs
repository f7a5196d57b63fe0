//! The tests that follow `is`.

use super::{FILTERS, patterns};
use crate::render::error::{Error, Result};
use crate::render::methods::call_on_text;
use crate::render::object::{Args, Object};
use crate::render::syntax::tree::{Comparison, Operator};
use crate::value::suggest::did_you_mean;

type KindTest = fn(&Object) -> bool;
type Test = fn(&Object, Args) -> Result<bool>;

/// Tests of what a value is, which take no argument and never fail.
const KINDS: &[(&str, KindTest)] = &[
    ("defined", |value| !value.is_undefined()),
    ("undefined", Object::is_undefined),
    ("string", |value| matches!(value, Object::Str(_))),
    ("mapping", |value| matches!(value, Object::Dict(_))),
    ("none", Object::is_none),
    ("number", |value| value.as_float().is_some()),
    ("list", |value| value.as_list().is_some()),
    ("sequence", is_sequence),
    ("boolean", |value| matches!(value, Object::Bool(_))),
    ("true", |value| matches!(value, Object::Bool(true))),
    ("false", |value| matches!(value, Object::Bool(false))),
    ("integer", |value| matches!(value, Object::Int(_))),
    ("float", |value| matches!(value, Object::Float(_))),
    ("callable", is_callable),
    ("escaped", |_| false),
    ("filter", |name| {
        name.as_str().is_some_and(|name| FILTERS.contains_key(name))
    }),
    ("test", |name| {
        names().any(|known| name.as_str() == Some(known))
    }),
];

const COMPARISONS: &[(&[&str], Comparison)] = &[
    (&["==", "eq", "equalto"], Comparison::Equal),
    (&["!=", "ne"], Comparison::NotEqual),
    (&["<", "lt", "lessthan"], Comparison::Less),
    (&["<=", "le"], Comparison::LessOrEqual),
    (&[">", "gt", "greaterthan"], Comparison::Greater),
    (&[">=", "ge"], Comparison::GreaterOrEqual),
    (&["in"], Comparison::In),
];

const OTHERS: &[(&str, Test)] = &[
    ("iterable", is_iterable),
    ("sameas", |value, args| Ok(value.is(&args.single("other")?))),
    ("match", patterns::matches),
    ("even", |value, _| leaves(value, &2.into(), 0)),
    ("odd", |value, _| leaves(value, &2.into(), 1)),
    ("divisibleby", |value, args| {
        leaves(value, &args.single("num")?, 0)
    }),
    ("lower", |value, args| {
        call_on_text(value, "islower", args)?.is_true()
    }),
    ("upper", |value, args| {
        call_on_text(value, "isupper", args)?.is_true()
    }),
];

pub fn test(name: &str, value: &Object, args: Args) -> Result<bool> {
    if let Some((_, test)) = KINDS.iter().find(|(known, _)| *known == name) {
        args.none().map(|()| test(value))
    } else if let Some((_, test)) = OTHERS.iter().find(|(known, _)| *known == name) {
        test(value, args)
    } else if let Some((_, comparison)) =
        COMPARISONS.iter().find(|(known, _)| known.contains(&name))
    {
        value.compare(*comparison, &args.single("other")?)
    } else {
        Err(Error::new(format!("there is no test `{name}`")).hint(did_you_mean(name, names())))
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    let comparisons = COMPARISONS
        .iter()
        .flat_map(|(names, _)| names.iter().copied());
    let others = OTHERS.iter().map(|(name, _)| *name);
    KINDS
        .iter()
        .map(|(name, _)| *name)
        .chain(others)
        .chain(comparisons)
}

fn is_sequence(value: &Object) -> bool {
    match value {
        Object::Sequence(items) => items.shape.is_indexed(),
        Object::Undefined(undefined) => undefined.tolerate(()).is_ok(),
        other => matches!(other, Object::Str(_) | Object::Bytes(_) | Object::Dict(_)),
    }
}

fn is_callable(value: &Object) -> bool {
    match value {
        Object::Native(native) => native.is_callable(),
        other => other.is_undefined(),
    }
}

fn is_iterable(value: &Object, _: Args) -> Result<bool> {
    match value {
        Object::Undefined(undefined) => undefined.tolerate(true),
        other => Ok(other.is_iterable()),
    }
}

fn leaves(value: &Object, divisor: &Object, remainder: i32) -> Result<bool> {
    value
        .apply(Operator::Remainder, divisor)?
        .equals(&remainder.into())
}
