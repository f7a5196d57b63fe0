//! Python's `%` operator on text.

use super::spec::{Spec, take, take_number};
use crate::render::error::{Error, Result, fail};
use crate::render::limits;
use crate::render::object::{Object, Shape};

pub fn percent_format(pattern: &str, values: &Object) -> Result<String> {
    limits::exert(pattern.len())?;
    let members = values
        .as_shape(Shape::Tuple)
        .or(values.as_shape(Shape::Group));
    let mut unused = members
        .map_or_else(|| vec![values.clone()], |tuple| tuple.to_vec())
        .into_iter();
    let mut next = || {
        unused
            .next()
            .ok_or_else(|| Error::new("the format needs more values"))
    };
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some((plain, after)) = rest.split_once('%') {
        out.push_str(plain);
        rest = after;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let mut named = None;
        if let Some((name, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            let missing = || Error::new(format!("there is no value for `%({name})`"));
            named = Some(values.dict()?.field(name)?.ok_or_else(missing)?);
            rest = after;
        }
        let spec = read_spec(&mut rest, &mut next)?;
        out.push_str(&convert(spec, &named.map_or_else(&mut next, Ok)?)?);
        limits::check_text(out.len())?;
    }
    if unused.len() > 0 && values.as_dict().is_none() && values.as_list().is_none() {
        fail!("the format has fewer places than there are values");
    }
    Ok(out + rest)
}

fn read_spec(rest: &mut &str, next: &mut impl FnMut() -> Result<Object>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| take(rest, "-+ #0")).collect();
    let mut number = |rest: &mut &str| -> Result<usize> {
        match take(rest, "*") {
            Some(_) => Ok(usize::try_from(next()?.integer()?.unsigned_abs()).unwrap_or(usize::MAX)),
            None => Ok(take_number(rest).unwrap_or(0)),
        }
    };
    let width = number(rest)?;
    let precision = take(rest, ".").map(|_| number(rest)).transpose()?;
    take(rest, "hlL");
    let Some(kind) = take(rest, "acdeEfFgGiorsuxX") else {
        fail!("a `%` in the format is not followed by a type; write `%%` for a percent sign");
    };
    let (fill, align) = match (flags.contains('-'), flags.contains('0')) {
        (true, _) => (' ', '<'),
        (_, true) if !"acrs".contains(kind) => ('0', '='),
        _ => (' ', '>'),
    };
    Ok(Spec {
        plus: "+ ".chars().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        precision,
        kind: Some(kind),
        ..Spec::padding(width, fill, align)
    })
}

fn convert(spec: Spec, value: &Object) -> Result<String> {
    let (kind, value) = match (spec.kind, value) {
        (Some('s'), _) | (Some('c'), Object::Str(_)) => (Some('s'), value.text()?.into()),
        (Some('r' | 'a'), _) => (Some('s'), value.repr()?.into()),
        (Some('d' | 'i' | 'u'), Object::Float(number)) => (Some('d'), Object::truncated(*number)?),
        (Some('i' | 'u'), _) => (Some('d'), value.clone()),
        (kind, _) => (kind, value.clone()),
    };
    Spec { kind, ..spec }.apply(&value)
}
