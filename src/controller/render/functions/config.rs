//! Looking for a value in the settings, the grains and the pillar, in that order.

use super::nested::{self, follow};
use super::parameters::parameters;
use super::{Function, entry};
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::object::{Arg, Dict, Object};
use crate::value::pattern::glob;

pub const FUNCTIONS: &[Function] = &[
    entry!("config.get", get: Get),
    entry!("config.option", option: OptionNamed),
    entry!("config.items", items: Items),
];

/// The mappings to search, most important first. `omitted` is in the same order.
fn sources(session: &Session, omitted: [&Arg; 4]) -> Result<Vec<Object>> {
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
    let mut kept = Vec::new();
    for (source, omit) in all.into_iter().zip(omitted) {
        if !omit.flag()? {
            kept.extend(source.map(Object::Dict));
        }
    }
    Ok(kept)
}

parameters! {
    /// Returns the value at a path in the first of these that has it: the settings, the grains,
    /// the pillar, and the pillar's key `master`.
    ///
    /// ```jinja
    /// {% set lookup = salt['config.get']('nginx:lookup', {}) %}
    /// ```
    struct Get {
        /// The path.
        key,
        /// For a missing value.
        default = "",
        /// What separates the keys of the path.
        delimiter = ":",
        /// `recurse` merges the mappings that all of them have there; `overwrite` does not.
        merge: Optional,
        /// Skip the settings.
        omit_opts = false,
        /// Skip the pillar.
        omit_pillar = false,
        /// Skip the pillar's key `master`.
        omit_master = false,
        /// Skip the grains.
        omit_grains = false,
    }
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let omitted = [
        &get.omit_opts,
        &get.omit_grains,
        &get.omit_pillar,
        &get.omit_master,
    ];
    let merges = get
        .merge
        .given()
        .is_some_and(|merge| merge.as_str() != Some("overwrite"));
    let merge_lists = session.setting("pillar_merge_lists").is_true()?;
    let mut best: Option<Object> = None;
    for source in sources(session, omitted)? {
        let Some(found) = follow(&source, get.key.required()?, get.delimiter.string()?)? else {
            continue;
        };
        if !merges {
            return plain(found);
        }
        // Wrapped, so that lists and single values merge by the same rules as mappings.
        let wrap = |value| Dict::of([("", value)]).map(Object::from);
        let merged = wrap(found.deep_copy()?)?;
        if let Some(better) = best {
            nested::update(&merged, &wrap(better)?, merge_lists)?;
        }
        best = merged.dict()?.field("")?;
    }
    best.map_or(Ok(get.default.or(())), plain)
}

fn plain(found: Object) -> Result<Object> {
    if found
        .as_str()
        .is_some_and(|text| text.starts_with("sdb://"))
    {
        fail!("the value is an `sdb://` reference, and salina does not support sdb");
    }
    Ok(found)
}

parameters! {
    /// Like `config.get`, for a top-level key, whose name may hold colons.
    ///
    /// ```sh
    /// salina '*' config.option mysql.host
    /// ```
    struct OptionNamed {
        /// The key.
        value,
        /// For a missing key. Without one: empty text, or with `wildcard` an empty mapping.
        default: Optional,
        /// Skip the settings.
        omit_opts = false,
        /// Skip the grains.
        omit_grains = false,
        /// Skip the pillar.
        omit_pillar = false,
        /// Skip the pillar's key `master`.
        omit_master = false,
        /// Skip all four.
        omit_all = false,
        /// Take the key as a glob, and return a mapping of all that match.
        wildcard = false,
    }
}

fn option(session: &Session, option: OptionNamed) -> Result<Object> {
    let omitted = [
        &option.omit_opts,
        &option.omit_grains,
        &option.omit_pillar,
        &option.omit_master,
    ];
    let sources = if option.omit_all.flag()? {
        Vec::new()
    } else {
        sources(session, omitted)?
    };
    let default = option.default.given().cloned();
    if !option.wildcard.flag()? {
        let found = sources
            .iter()
            .map(|source| source.dict()?.get(option.value.required()?));
        let found = found.filter_map(Result::transpose).next().transpose()?;
        return Ok(found.or(default).unwrap_or("".into()));
    }
    let matches = Dict::default();
    for source in sources.iter().rev() {
        for (key, value) in source.dict()?.entries()? {
            if glob(option.value.string()?, &key.text()?) {
                matches.insert(key, value)?;
            }
        }
    }
    Ok(default
        .filter(|_| matches.is_empty())
        .unwrap_or(matches.into()))
}

parameters! {
    /// Returns the settings, as templates see them in `opts`.
    ///
    /// ```sh
    /// salina web1 config.items
    /// ```
    struct Items {}
}

fn items(session: &Session, _: Items) -> Result<Object> {
    Ok(Object::Dict(session.opts_dict()))
}
