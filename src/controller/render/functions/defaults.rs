//! A formula's default values, and merging others into them.

use super::nested::{self, follow};
use super::parameters::parameters;
use super::{Function, entry};
use crate::render::Session;
use crate::render::error::Result;
use crate::render::filters::Format;
use crate::render::object::{Arg, Dict, Object};
use crate::render::syntax::Source;

pub const FUNCTIONS: &[Function] = &[
    entry!("defaults.get", get: Get),
    entry!("defaults.merge", merge: Merge),
    entry!("defaults.update", update: Update),
    entry!("defaults.deepcopy", deep_copy: DeepCopy),
];

parameters! {
    /// Returns a value from a formula's `defaults.yaml` or `defaults.json`.
    ///
    /// ```jinja
    /// {% set user = salt['defaults.get']('nginx:service:user') %}
    /// ```
    struct Get {
        /// The formula's folder, and after a colon the path in its file.
        key,
        /// For a missing value.
        default = "",
    }
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let key = get.key.string()?;
    let (formula, path) = key.split_once(':').unwrap_or((key, ""));
    let found = [("yaml", Format::Yaml), ("json", Format::Json)]
        .into_iter()
        .find_map(|(ending, format)| {
            let file = session
                .files()
                .find(&session.saltenv(), &format!("{formula}/defaults.{ending}"));
            file.zip(Some(format))
        });
    let defaults = match found {
        Some((file, format)) => format.read(&Source::new(&file.shown, file.text()?))?,
        None => Object::None,
    };
    if path.is_empty() {
        return Ok(defaults);
    }
    Ok(follow(&defaults, &path.into(), ":")?.unwrap_or(get.default.or(())))
}

/// `value`, or an empty mapping in place of `None` if `convert` says so.
fn mapping(value: &Object, convert: &Arg) -> Result<Object> {
    Ok(if value.is_none() && convert.flag()? {
        Dict::default().into()
    } else {
        value.clone()
    })
}

/// The mapping to change: `dest` itself, or a copy.
fn target(dest: &Arg, in_place: &Arg, convert: &Arg) -> Result<Object> {
    if in_place.flag()? {
        return Ok(Object::Dict(dest.dict()?.clone()));
    }
    mapping(dest.required()?, convert)?.deep_copy()
}

parameters! {
    /// Merges one mapping into another at every depth, and returns the result.
    ///
    /// ```jinja
    /// {% do salt['defaults.merge'](defaults, salt['pillar.get']('nginx', {})) %}
    /// ```
    struct Merge {
        /// The mapping to merge into.
        dest,
        /// The mapping that wins.
        src,
        /// Join lists instead of replacing them.
        merge_lists = false,
        /// Change `dest` itself, not a copy.
        in_place = true,
        /// Take `None` for an empty mapping.
        convert_none = true,
    }
}

fn merge(_: &Session, merge: Merge) -> Result<Object> {
    let merged = target(&merge.dest, &merge.in_place, &merge.convert_none)?;
    let source = mapping(merge.src.required()?, &merge.convert_none)?;
    nested::update(&merged, &source, merge.merge_lists.flag()?).map(|()| merged)
}

parameters! {
    /// Lays each value of a mapping over the same defaults.
    ///
    /// ```jinja
    /// {% do salt['defaults.update'](sites, {'port': 80}) %}
    /// ```
    struct Update {
        /// A mapping of mappings.
        dest,
        /// What each of them starts from.
        defaults,
        /// Join lists instead of replacing them.
        merge_lists = true,
        /// Change `dest` itself, not a copy.
        in_place = true,
        /// Take `None` for an empty mapping.
        convert_none = true,
    }
}

fn update(_: &Session, update: Update) -> Result<Object> {
    let all = target(&update.dest, &update.in_place, &update.convert_none)?;
    let defaults = mapping(update.defaults.required()?, &update.convert_none)?;
    for (name, own) in all.dict()?.entries()? {
        let merged = defaults.deep_copy()?;
        nested::update(
            &merged,
            &mapping(&own, &update.convert_none)?,
            update.merge_lists.flag()?,
        )?;
        all.dict()?.insert(name, merged)?;
    }
    Ok(all)
}

parameters! {
    /// Returns a copy that shares nothing with the original.
    ///
    /// ```jinja
    /// {% set site = salt['defaults.deepcopy'](defaults.site) %}
    /// ```
    struct DeepCopy {
        /// The value to copy.
        source,
    }
}

fn deep_copy(_: &Session, copy: DeepCopy) -> Result<Object> {
    copy.source.required()?.deep_copy()
}
