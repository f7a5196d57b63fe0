//! A formula's default values, and merging others into them.

use super::Sees::{Everything, Grains};
use super::nested::{self, follow};
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::filters::Format;
use crate::render::object::{Arg, Dict, Object};
use crate::render::syntax::Source;

pub fn functions() -> Vec<DataFunction> {
    vec![
        data("defaults.get", Everything, get),
        data("defaults.merge", Grains, merge),
        data("defaults.update", Grains, update),
        data("defaults.deepcopy", Grains, deep_copy),
    ]
}

arguments! {
    /// Returns a value from a formula's `defaults.yaml` or `defaults.json`.
    ///
    /// ```jinja
    /// {% set user = salt['defaults.get']('nginx:service:user') %}
    /// ```
    struct Get for Object {
        /// The formula's folder, and after a colon the path in its file.
        key: String,
        /// For a missing value.
        default: Object = "",
    }
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let (formula, path) = get.key.split_once(':').unwrap_or((&get.key, ""));
    let (files, saltenv) = (session.files(), session.saltenv());
    let find = |ending| files.find(&saltenv, &format!("{formula}/defaults.{ending}"));
    let as_yaml = find("yaml").zip(Some(Format::Yaml));
    let found = as_yaml.or_else(|| find("json").zip(Some(Format::Json)));
    let defaults = match found {
        Some((file, format)) => format.read(&Source::new(&file.shown, file.text()?))?,
        None => Object::None,
    };
    if path.is_empty() {
        return Ok(defaults);
    }
    Ok(follow(&defaults, &path.into(), ":")?.unwrap_or(get.default))
}

arguments! {
    struct Manner for Object {
        /// Change `dest` itself, not a copy.
        in_place: bool = true,
        /// Take `None` for an empty mapping.
        convert_none: bool = true,
    }
}

impl Manner {
    fn mapping(&self, value: Object) -> Object {
        match value {
            Object::None if self.convert_none => Dict::default().into(),
            other => other,
        }
    }

    /// The mapping to change: `dest` itself, or a copy.
    fn target(&self, dest: Object) -> Result<Object> {
        if self.in_place {
            return Ok(Object::Dict(Arg::new("dest", Some(dest)).dict()?.clone()));
        }
        self.mapping(dest).deep_copy()
    }
}

arguments! {
    /// Merges one mapping into another at every depth, and returns the result.
    ///
    /// ```jinja
    /// {% do salt['defaults.merge'](defaults, salt['pillar.get']('nginx', {})) %}
    /// ```
    struct Merge for Object {
        /// The mapping to merge into.
        dest: Object,
        /// The mapping that wins.
        src: Object,
        /// Join lists instead of replacing them.
        merge_lists: bool = false,
        manner: Manner as Included,
    }
}

fn merge(_: &Session, merge: Merge) -> Result<Object> {
    let merged = merge.manner.target(merge.dest)?;
    nested::update(&merged, &merge.manner.mapping(merge.src), merge.merge_lists).map(|()| merged)
}

arguments! {
    /// Lays each value of a mapping over the same defaults.
    ///
    /// ```jinja
    /// {% do salt['defaults.update'](sites, {'port': 80}) %}
    /// ```
    struct Update for Object {
        /// A mapping of mappings.
        dest: Object,
        /// What each of them starts from.
        defaults: Object,
        /// Join lists instead of replacing them.
        merge_lists: bool = true,
        manner: Manner as Included,
    }
}

fn update(_: &Session, update: Update) -> Result<Object> {
    let all = update.manner.target(update.dest)?;
    let defaults = update.manner.mapping(update.defaults);
    for (name, own) in all.dict()?.entries()? {
        let merged = defaults.deep_copy()?;
        nested::update(&merged, &update.manner.mapping(own), update.merge_lists)?;
        all.dict()?.insert(name, merged)?;
    }
    Ok(all)
}

arguments! {
    /// Returns a copy that shares nothing with the original.
    ///
    /// ```jinja
    /// {% set site = salt['defaults.deepcopy'](defaults.site) %}
    /// ```
    struct DeepCopy for Object {
        /// The value to copy.
        source: Object,
    }
}

fn deep_copy(_: &Session, copy: DeepCopy) -> Result<Object> {
    copy.source.deep_copy()
}
