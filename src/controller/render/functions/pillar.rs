//! Reading the pillar.

use super::nested::{self, Choice, follow};
use super::parameters::parameters;
use super::{Function, entry};
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::object::{Dict, Object};

pub const FUNCTIONS: &[Function] = &[
    entry!("pillar.get", get: Get),
    entry!("pillar.fetch", get: Get),
    entry!("pillar.item", item: Item),
    entry!("pillar.items", items: Items),
    entry!("pillar.data", items: Items),
    entry!("pillar.raw", raw: Raw),
    entry!("pillar.keys", keys: Keys),
    entry!("pillar.ls", list: List),
    entry!("pillar.obfuscate", obfuscate: Obfuscate),
    entry!("pillar.filter_by", filter_by: FilterBy),
];

fn root(session: &Session) -> Object {
    Object::Dict(session.pillar_dict())
}

parameters! {
    /// Returns the pillar value at a path, or a default.
    ///
    /// ```jinja
    /// {% set port = salt['pillar.get']('nginx:listen:port', 80) %}
    /// ```
    struct Get {
        /// The path.
        key,
        /// For a missing value. Without one: empty text, or an error under `pillar_raise_on_missing`.
        default: Optional,
        /// Lay the value over a copy of the default, if both are mappings or both are lists.
        merge = false,
        /// Join the lists inside merged mappings. The default is `pillar_merge_lists`.
        merge_nested_lists: Optional,
        /// What separates the keys of the path.
        delimiter = ":",
    }
    ignores ["unmask"]
    lacks ["pillarenv", "saltenv"]
}

fn get(session: &Session, get: Get) -> Result<Object> {
    // salt-ssh has the delimiter in fourth place, and salt-call in fifth.
    let fourth = get.merge_nested_lists.given();
    let delimiter = fourth
        .and_then(Object::as_str)
        .unwrap_or(get.delimiter.string()?);
    let found = follow(&root(session), get.key.required()?, delimiter)?;
    let Some(default) = &get.default.value else {
        if found.is_none() && session.setting("pillar_raise_on_missing").is_true()? {
            fail!("the pillar has no key `{}`", get.key.required()?.text()?);
        }
        return Ok(found.unwrap_or("".into()));
    };
    if !get.merge.flag()? {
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

parameters! {
    /// Returns the named pillar values as a mapping. Missing ones are left out, or get `default`.
    ///
    /// ```sh
    /// salina '*' pillar.item users nginx:listen
    /// ```
    struct Item {
        /// The paths.
        keys: Rest,
        /// For a missing value.
        default: Optional,
        /// What separates the keys of a path.
        delimiter = ":",
    }
    ignores ["unmask"]
    lacks ["pillarenv", "saltenv"]
}

fn item(session: &Session, item: Item) -> Result<Dict> {
    nested::pick(
        &root(session),
        &item.keys,
        item.delimiter.string()?,
        item.default.value,
    )
}

parameters! {
    /// Returns the whole pillar, or the value of one top-level key.
    ///
    /// ```sh
    /// salina '*' pillar.items
    /// ```
    struct Items {
        /// With several keys, the answer is that of `pillar.item`.
        keys: Rest,
    }
    ignores ["unmask"]
    lacks ["pillar_enc"]
}

fn items(session: &Session, items: Items) -> Result<Object> {
    match items.keys.required()?.members()?.as_slice() {
        [] => Ok(root(session)),
        [key] => top_level(session, key),
        _ => nested::pick(&root(session), &items.keys, ":", None).map(Object::from),
    }
}

parameters! {
    /// Returns the whole pillar, or the value of one top-level key.
    ///
    /// ```sh
    /// salina '*' pillar.raw users
    /// ```
    struct Raw {
        /// The key. A missing one gives an empty mapping.
        key: Optional,
    }
    ignores ["unmask"]
}

fn raw(session: &Session, raw: Raw) -> Result<Object> {
    raw.key
        .given()
        .map_or_else(|| Ok(root(session)), |key| top_level(session, key))
}

fn top_level(session: &Session, key: &Object) -> Result<Object> {
    Ok(session
        .pillar_dict()
        .get(key)?
        .unwrap_or_else(|| Dict::default().into()))
}

parameters! {
    /// Returns the keys of the mapping at a path in the pillar.
    ///
    /// ```sh
    /// salina '*' pillar.keys nginx:sites
    /// ```
    struct Keys {
        /// The path.
        key,
        /// What separates the keys of the path.
        delimiter = ":",
    }
}

fn keys(session: &Session, keys: Keys) -> Result<Object> {
    let path = keys.key.required()?;
    match follow(&root(session), path, keys.delimiter.string()?)? {
        Some(found) => Ok(found.dict()?.keys()?.into_iter().collect()),
        None => fail!("the pillar has no key `{}`", path.text()?),
    }
}

parameters! {
    /// Returns the top-level keys of the pillar.
    ///
    /// ```sh
    /// salina '*' pillar.ls
    /// ```
    struct List {}
}

fn list(session: &Session, _: List) -> Result<Object> {
    Ok(session.pillar_dict().keys()?.into_iter().collect())
}

parameters! {
    /// Returns the pillar with each value replaced by the name of its type.
    ///
    /// ```sh
    /// salina '*' pillar.obfuscate
    /// ```
    struct Obfuscate {}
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

parameters! {
    /// Chooses an entry of a table by a pillar value, as `grains.filter_by` does by a grain.
    ///
    /// ```jinja
    /// {% set workers = salt['pillar.filter_by']({'prod*': 16, 'default': 2}, 'stage') %}
    /// ```
    struct FilterBy {
        /// The table. Its keys are globs.
        lookup_dict,
        /// The path of the pillar value.
        pillar,
        /// A mapping to lay over the chosen entry.
        merge: Optional,
        /// The key to use when none matches.
        default = "default",
        /// The key of an entry to lay the chosen one over.
        base: Optional,
    }
}

fn filter_by(session: &Session, by: FilterBy) -> Result<Object> {
    let choice = Choice {
        table: by.lookup_dict,
        path: by.pillar,
        merge: by.merge,
        default: by.default,
        base: by.base,
    };
    choice.make(session.pillar_dict())
}
