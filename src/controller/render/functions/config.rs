//! Looking for a value in the settings, the grains and the pillar, in that order.

use super::Sees::Everything;
use super::nested::{self, follow};
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::object::{Dict, Object};
use crate::value::pattern::glob;

pub fn functions() -> Vec<DataFunction> {
    vec![
        data("config.get", Everything, get),
        data("config.option", Everything, option),
        data("config.items", Everything, items),
    ]
}

/// The mappings to search, most important first. `omitted` is in the same order.
fn sources(session: &Session, omitted: [bool; 4]) -> Result<Vec<Object>> {
    let pillar = session.pillar_dict();
    let master = pillar
        .field("master")?
        .and_then(|master| master.as_dict().cloned());
    let all = [
        Some(session.opts_dict()),
        Some(session.grain_dict()),
        Some(pillar),
        master,
    ];
    let kept = all
        .into_iter()
        .zip(omitted)
        .filter(|(_, is_omitted)| !is_omitted);
    Ok(kept
        .filter_map(|(source, _)| source.map(Object::Dict))
        .collect())
}

arguments! {
    /// Returns the value at a path in the first of these that has it: the settings, the grains,
    /// the pillar, and the pillar's key `master`. An `sdb://` address there gives its value.
    ///
    /// ```jinja
    /// {% set lookup = salt['config.get']('nginx:lookup', {}) %}
    /// ```
    struct Get for Object {
        /// The path.
        key: Object,
        /// For a missing value.
        default: Object = "",
        /// What separates the keys of the path.
        delimiter: String = ":",
        /// `recurse` merges the mappings that all of them have there; `overwrite` does not.
        merge: Option<Object>,
        /// Skip the settings.
        omit_opts: bool = false,
        /// Skip the pillar.
        omit_pillar: bool = false,
        /// Skip the pillar's key `master`.
        omit_master: bool = false,
        /// Skip the grains.
        omit_grains: bool = false,
    }
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let omitted = [
        get.omit_opts,
        get.omit_grains,
        get.omit_pillar,
        get.omit_master,
    ];
    let merges = get
        .merge
        .is_some_and(|merge| merge.as_str() != Some("overwrite"));
    let merge_lists = session.setting("pillar_merge_lists").is_true()?;
    let mut best: Option<Object> = None;
    for source in sources(session, omitted)? {
        let Some(found) = follow(&source, &get.key, &get.delimiter)? else {
            continue;
        };
        if !merges {
            return resolved(session, found);
        }
        // Wrapped, so that lists and single values merge by the same rules as mappings.
        let wrap = |value| Dict::of([("", value)]).map(Object::from);
        let merged = wrap(found.deep_copy()?)?;
        if let Some(better) = best {
            nested::update(&merged, &wrap(better)?, merge_lists)?;
        }
        best = merged.dict()?.field("")?;
    }
    best.map_or(Ok(get.default), |found| resolved(session, found))
}

fn resolved(session: &Session, found: Object) -> Result<Object> {
    match found.as_str().filter(|text| text.starts_with("sdb://")) {
        Some(uri) => Ok(session.read_sdb(uri)?.into()),
        None => Ok(found),
    }
}

arguments! {
    /// Like `config.get`, for a top-level key, whose name may hold colons.
    ///
    /// ```sh
    /// salina '*' config.option mysql.host
    /// ```
    struct OptionNamed for Object {
        /// The key.
        value: Object,
        /// For a missing key. Without one: empty text, or with `wildcard` an empty mapping.
        default: Option<Object>,
        /// Skip the settings.
        omit_opts: bool = false,
        /// Skip the grains.
        omit_grains: bool = false,
        /// Skip the pillar.
        omit_pillar: bool = false,
        /// Skip the pillar's key `master`.
        omit_master: bool = false,
        /// Skip all four.
        omit_all: bool = false,
        /// Take the key as a glob, and return a mapping of all that match.
        wildcard: bool = false,
    }
}

fn option(session: &Session, option: OptionNamed) -> Result<Object> {
    let omitted = [
        option.omit_opts,
        option.omit_grains,
        option.omit_pillar,
        option.omit_master,
    ];
    let sources = sources(session, omitted.map(|omit| omit || option.omit_all))?;
    if !option.wildcard {
        let found = sources
            .iter()
            .map(|source| source.dict()?.get(&option.value));
        let found = found.filter_map(Result::transpose).next().transpose()?;
        return Ok(found.or(option.default).unwrap_or("".into()));
    }
    let matches = Dict::default();
    for source in sources.iter().rev() {
        for (key, value) in source.dict()?.entries()? {
            if glob(option.value.string()?, &key.text()?) {
                matches.insert(key, value)?;
            }
        }
    }
    let default = option.default.filter(|_| matches.is_empty());
    Ok(default.unwrap_or(matches.into()))
}

arguments! {
    /// Returns the settings, as templates see them in `opts`.
    ///
    /// ```sh
    /// salina web1 config.items
    /// ```
    struct Items for Object {}
}

fn items(session: &Session, _: Items) -> Result<Object> {
    Ok(Object::Dict(session.opts_dict()))
}
