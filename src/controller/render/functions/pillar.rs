//! Reading the pillar.

use std::rc::Rc;

use super::Sees::Pillar;
use super::nested::{self, Choice, Picking, follow};
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::object::{Arg, Dict, Object};

pub fn functions() -> Vec<DataFunction> {
    vec![
        data("pillar.get", Pillar, get),
        data("pillar.fetch", Pillar, get),
        data("pillar.item", Pillar, item),
        data("pillar.items", Pillar, items),
        data("pillar.data", Pillar, items),
        data("pillar.raw", Pillar, raw),
        data("pillar.keys", Pillar, keys),
        data("pillar.ls", Pillar, list),
        data("pillar.obfuscate", Pillar, obfuscate),
        data("pillar.filter_by", Pillar, filter_by),
    ]
}

fn root(session: &Session) -> Object {
    Object::Dict(session.pillar_dict())
}

arguments! {
    /// Returns the pillar value at a path, or a default.
    ///
    /// ```jinja
    /// {% set port = salt['pillar.get']('nginx:listen:port', 80) %}
    /// ```
    struct Get for Object {
        /// The path.
        key: Object,
        /// For a missing value. Without one: empty text, or an error under `pillar_raise_on_missing`.
        default: Arg,
        /// Lay the value over a copy of the default, if both are mappings or both are lists.
        merge: bool = false,
        /// Join the lists inside merged mappings. The default is `pillar_merge_lists`.
        merge_nested_lists: Option<Object>,
        /// What separates the keys of the path.
        delimiter: String = ":",
    }
    ignores ["unmask"]
    lacks ["pillarenv", "saltenv"]
}

fn get(session: &Session, get: Get) -> Result<Object> {
    // salt-ssh has the delimiter in fourth place, and salt-call in fifth.
    let fourth = get.merge_nested_lists.as_ref();
    let delimiter = fourth.and_then(Object::as_str).unwrap_or(&get.delimiter);
    let found = follow(&root(session), &get.key, delimiter)?;
    let Some(default) = &get.default.value else {
        if found.is_none() && session.setting("pillar_raise_on_missing").is_true()? {
            fail!("the pillar has no key `{}`", get.key.text()?);
        }
        return Ok(found.unwrap_or("".into()));
    };
    if !get.merge {
        return Ok(found.unwrap_or_else(|| default.clone()));
    }
    match (default, found) {
        (_, None) => default.deep_copy(),
        (Object::Dict(_), Some(found @ Object::Dict(_))) => {
            let merge_lists = fourth.filter(|fourth| fourth.as_str().is_none()).cloned();
            let merge_lists = merge_lists.unwrap_or_else(|| session.setting("pillar_merge_lists"));
            let merged = default.deep_copy()?;
            nested::update(&merged, &found, merge_lists.is_true()?).map(|()| merged)
        }
        (_, Some(found)) if default.as_list().and(found.as_list()).is_some() => {
            nested::joined(default, &found)
        }
        (_, Some(found)) => Ok(found),
    }
}

arguments! {
    /// Returns the named pillar values as a mapping. Missing ones are left out, or get `default`.
    ///
    /// ```sh
    /// salina '*' pillar.item users nginx:listen
    /// ```
    struct Item for Object {
        picking: Picking as Included,
    }
    ignores ["unmask"]
    lacks ["pillarenv", "saltenv"]
}

fn item(session: &Session, item: Item) -> Result<Dict> {
    item.picking.pick(&root(session))
}

arguments! {
    /// Returns the whole pillar, or the value of one top-level key.
    ///
    /// ```sh
    /// salina '*' pillar.items
    /// ```
    struct Items for Object {
        /// With several keys, the answer is that of `pillar.item`.
        keys: Vec<Object>,
    }
    ignores ["unmask"]
    lacks ["pillar_enc"]
}

fn items(session: &Session, items: Items) -> Result<Object> {
    match items.keys.as_slice() {
        [] => Ok(root(session)),
        [key] => top_level(session, key),
        keys => nested::pick(&root(session), keys, ":", None).map(Object::from),
    }
}

arguments! {
    /// Returns the whole pillar, or the value of one top-level key.
    ///
    /// ```sh
    /// salina '*' pillar.raw users
    /// ```
    struct Raw for Object {
        /// The key. A missing one gives an empty mapping.
        key: Option<Object>,
    }
    ignores ["unmask"]
}

fn raw(session: &Session, raw: Raw) -> Result<Object> {
    raw.key
        .as_ref()
        .map_or_else(|| Ok(root(session)), |key| top_level(session, key))
}

fn top_level(session: &Session, key: &Object) -> Result<Object> {
    Ok(session
        .pillar_dict()
        .get(key)?
        .unwrap_or_else(|| Dict::default().into()))
}

arguments! {
    /// Returns the keys of the mapping at a path in the pillar.
    ///
    /// ```sh
    /// salina '*' pillar.keys nginx:sites
    /// ```
    struct Keys for Object {
        /// The path.
        key: Object,
        /// What separates the keys of the path.
        delimiter: String = ":",
    }
}

fn keys(session: &Session, keys: Keys) -> Result<Object> {
    match follow(&root(session), &keys.key, &keys.delimiter)? {
        Some(found) => Ok(found.dict()?.keys()?.into_iter().collect()),
        None => fail!("the pillar has no key `{}`", keys.key.text()?),
    }
}

arguments! {
    /// Returns the top-level keys of the pillar.
    ///
    /// ```sh
    /// salina '*' pillar.ls
    /// ```
    struct List for Object {}
}

fn list(session: &Session, _: List) -> Result<Object> {
    Ok(session.pillar_dict().keys()?.into_iter().collect())
}

arguments! {
    /// Returns the pillar with each value replaced by the name of its type.
    ///
    /// ```sh
    /// salina '*' pillar.obfuscate
    /// ```
    struct Obfuscate for Object {}
}

fn obfuscate(session: &Session, _: Obfuscate) -> Result<Object> {
    masked(&root(session))
}

fn masked(value: &Object) -> Result<Object> {
    let _level = crate::render::limits::descend()?;
    Ok(match value {
        Object::Dict(dict) => dict.map_values(masked)?.into(),
        Object::Sequence(items) => items.to_vec().iter().map(masked).collect::<Result<_>>()?,
        Object::None => "<NoneType>".into(),
        Object::Bool(_) => "<bool>".into(),
        Object::Int(_) => "<int>".into(),
        Object::Float(_) => "<float>".into(),
        Object::Bytes(_) => "<bytes>".into(),
        _ => "<str>".into(),
    })
}

arguments! {
    /// Chooses an entry of a table by a pillar value, as `grains.filter_by` does by a grain.
    ///
    /// ```jinja
    /// {% set workers = salt['pillar.filter_by']({'prod*': 16, 'default': 2}, 'stage') %}
    /// ```
    struct FilterBy for Object {
        /// The table. Its keys are globs.
        lookup_dict: Rc<Dict>,
        /// The path of the pillar value.
        pillar: Object,
        choice: Choice as Included,
    }
}

fn filter_by(session: &Session, by: FilterBy) -> Result<Object> {
    by.choice
        .make(&by.lookup_dict, follow(&root(session), &by.pillar, ":")?)
}
