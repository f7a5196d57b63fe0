//! Merging, serializing and rendering from inside a template.

use super::parameters::parameters;
use super::{Function, entry};
use super::{banner, nested};
use crate::fileserver::parse_url;
use crate::render::error::{Result, fail};
use crate::render::filters::Format;
use crate::render::object::{Arg, Args, Dict, Object};
use crate::render::pipeline::Job;
use crate::render::syntax::Source;
use crate::render::{Author, Session, TRUST_TEMPLATE};
use crate::value::Map;
use crate::value::merge::Strategy;
use crate::value::python::repr_str;

pub const FUNCTIONS: &[Function] = &[
    entry!("slsutil.merge", merge: Merge),
    entry!("slsutil.merge_all", merge_all: MergeAll),
    entry!("slsutil.update", update: Update),
    entry!("slsutil.serialize", serialize: Serialize),
    entry!("slsutil.deserialize", deserialize: Deserialize),
    entry!("slsutil.renderer", renderer: Renderer),
    entry!("slsutil.banner", banner::banner: banner::Banner),
    entry!("slsutil.boolstr", bool_text: BoolText),
    entry!("jinja.load_map", load_map: LoadMap),
    entry!("jinja.import_yaml", import_yaml: Import),
    entry!("jinja.import_json", import_json: Import),
];

parameters! {
    /// Returns a copy of one mapping with another laid over it.
    ///
    /// ```jinja
    /// {% set config = salt['slsutil.merge'](defaults, overrides, merge_lists=True) %}
    /// ```
    struct Merge {
        /// The mapping to start from.
        obj_a,
        /// The mapping that wins.
        obj_b,
        /// One of the values of `pillar_source_merging_strategy`.
        strategy = "smart",
        /// The pipeline that the data came from. `smart` means `aggregate` after `yamlex`.
        renderer = "yaml",
        /// Join lists instead of replacing them.
        merge_lists = false,
    }
}

fn merge(_: &Session, merge: Merge) -> Result<Object> {
    let strategy = strategy(&merge.strategy, &merge.renderer)?;
    merged(
        merge.obj_a.required()?,
        merge.obj_b.required()?,
        strategy,
        merge.merge_lists.flag()?,
    )
}

fn strategy(name: &Arg, renderer: &Arg) -> Result<Strategy> {
    Ok(match name.string_or("smart")? {
        "smart" if renderer.string_or("")?.ends_with("yamlex") => Strategy::Aggregate,
        name => match Strategy::named(name) {
            Some(strategy) => strategy,
            None => fail!(
                "there is no merging strategy `{name}`; there are {}",
                Strategy::NAMES.join(", ")
            ),
        },
    })
}

fn merged(base: &Object, over: &Object, strategy: Strategy, merge_lists: bool) -> Result<Object> {
    let merged = base.deep_copy()?;
    match strategy {
        Strategy::Recurse => nested::update(&merged, over, merge_lists)?,
        Strategy::None => nested::update(&merged, over, false)?,
        Strategy::Overwrite | Strategy::Aggregate => merged.dict()?.update(over)?,
        Strategy::List => {
            for (key, ours) in merged.dict()?.entries()? {
                if let Some(theirs) = over.dict()?.get(&key)? {
                    merged
                        .dict()?
                        .insert(key, Object::from_iter([ours, theirs]))?;
                }
            }
        }
    }
    Ok(merged)
}

parameters! {
    /// Merges a list of mappings, each over those before it.
    ///
    /// ```jinja
    /// {% set config = salt['slsutil.merge_all']([defaults, by_os, overrides]) %}
    /// ```
    struct MergeAll {
        /// The mappings.
        lst,
        /// As for `slsutil.merge`.
        strategy = "smart",
        /// As for `slsutil.merge`.
        renderer = "yaml",
        /// Join lists instead of replacing them.
        merge_lists = false,
    }
}

fn merge_all(_: &Session, all: MergeAll) -> Result<Object> {
    let (strategy, merge_lists) = (
        strategy(&all.strategy, &all.renderer)?,
        all.merge_lists.flag()?,
    );
    let mappings = all.lst.required()?.members()?;
    mappings
        .iter()
        .try_fold(Dict::default().into(), |base, over| {
            merged(&base, over, strategy, merge_lists)
        })
}

parameters! {
    /// Merges one mapping into another in place, and returns it.
    ///
    /// ```jinja
    /// {% do salt['slsutil.update'](config, overrides) %}
    /// ```
    struct Update {
        /// The mapping to change.
        dest,
        /// The mapping that wins.
        upd,
        /// Merge nested mappings instead of replacing them.
        recursive_update = true,
        /// Join lists instead of replacing them.
        merge_lists = false,
    }
}

fn update(_: &Session, update: Update) -> Result<Object> {
    let (target, source) = (update.dest.required()?, update.upd.required()?);
    match update.recursive_update.flag()? {
        true => nested::update(target, source, update.merge_lists.flag()?)?,
        false => target.dict()?.update(source)?,
    }
    Ok(target.clone())
}

parameters! {
    /// Returns a value as YAML or JSON.
    ///
    /// ```jinja
    /// {{ salt['slsutil.serialize']('yaml', config, default_flow_style=False) }}
    /// ```
    struct Serialize {
        /// `yaml`, `json` or `configparser`.
        serializer,
        /// The value.
        obj,
        /// Options of PyYAML's `dump` or Python's `json.dumps`, such as `indent`.
        options: Extra,
    }
}

fn serialize(_: &Session, serialize: Serialize) -> Result<String> {
    if serialize.serializer.string()? == "configparser" {
        let data = serialize.obj.required()?.to_value()?;
        return crate::value::ini::dump(&data).map_err(crate::render::error::Error::new);
    }
    let options = Args::named(serialize.options.dict()?)?;
    Format::named(serialize.serializer.string()?)?.write(serialize.obj.required()?, options)
}

parameters! {
    /// Reads YAML or JSON.
    ///
    /// ```jinja
    /// {% set status = salt['slsutil.deserialize']('json', answer) %}
    /// ```
    struct Deserialize {
        /// `yaml` or `json`.
        serializer,
        /// The text.
        stream_or_string,
    }
}

fn deserialize(_: &Session, text: Deserialize) -> Result<Object> {
    Format::named(text.serializer.string()?)?.read_object(text.stream_or_string.required()?)
}

parameters! {
    /// Renders a file or a text through a pipeline.
    ///
    /// ```jinja
    /// {% set users = salt['slsutil.renderer']('salt://users/list.sls', team='web') %}
    /// ```
    struct Renderer {
        /// A `salt://` URL, or a path on the host.
        path: Optional,
        /// The text, in place of a file.
        string: Optional,
        /// The pipeline, unless the first line names one.
        default_renderer = "jinja|yaml",
        /// Variables for the template. `saltenv` also says where files are found.
        variables: Extra,
    }
    ignores ["extra_filerefs"]
}

fn renderer(session: &Session, render: Renderer) -> Result<Object> {
    let mut variables = Args::named(render.variables.dict()?)?;
    let is_trusted = variables.take_named(TRUST_TEMPLATE).flag()?;
    let saltenv = variables.take_named("saltenv");
    let mut saltenv = saltenv
        .optional_string()?
        .map_or_else(|| session.saltenv(), String::from);
    if let Some(context) = variables.take_named("context").given() {
        variables.named.extend(Args::named(context.dict()?)?.named);
    }
    let source = match (
        render.path.optional_string()?,
        render.string.optional_string()?,
    ) {
        (Some(url), _) if url.starts_with("salt://") => {
            let (path, named) = parse_url(url).unwrap_or_default();
            saltenv = named.unwrap_or(saltenv);
            let Some(file) = session.files().find(&saltenv, &path) else {
                fail!("there is no file {url} in the environment `{saltenv}`");
            };
            Source::new(&file.shown, file.text()?)
        }
        (Some(path), _) => Source::new(
            path,
            session
                .invoke("file.read", Args::of([path.into()]))?
                .text()?,
        ),
        (None, Some(text)) => Source::new("the text given to slsutil.renderer", text),
        (None, None) => fail!("either `path` or `string` is needed"),
    };
    let is_hosts = session.host_text().wrote_code(&(&*source.text).into());
    let session = &match (is_hosts, is_trusted) {
        (false, _) => session.clone(),
        (true, false) => session.for_author(Author::Stranger),
        (true, true) => session.for_author(Author::TrustedStranger),
    };
    let job = Job {
        sls: Some(""),
        variables: variables.named,
        ..Job::new(session, &saltenv, &Map::new())
    };
    let value = job.render(source, render.default_renderer.string()?)?.value;
    if is_hosts {
        (session.host_text()).note(&value, "a template from the host");
    }
    Ok(value.into())
}

parameters! {
    /// Returns one of two words for a truth value.
    ///
    /// ```jinja
    /// gzip {{ salt['slsutil.boolstr'](compress, 'on', 'off') }};
    /// ```
    struct BoolText {
        /// The value to test.
        value,
        /// The answer if it is true.
        r#true = "true",
        /// The answer if it is false.
        r#false = "false",
    }
}

fn bool_text(_: &Session, words: BoolText) -> Result<Object> {
    Ok(if words.value.flag()? {
        words.r#true
    } else {
        words.r#false
    }
    .or(()))
}

parameters! {
    /// Returns a variable of a map file, to see what a formula works with on a host.
    ///
    /// ```sh
    /// salina web1 jinja.load_map nginx/map.jinja nginx
    /// ```
    struct LoadMap {
        /// The file, below the root of the states.
        path,
        /// The variable.
        value,
    }
}

fn load_map(session: &Session, map: LoadMap) -> Result<Object> {
    let (path, name) = (repr_str(map.path.string()?), repr_str(map.value.string()?));
    imported(
        session,
        &format!("{{% import {path} as map with context %}}{{% set data = map[{name}] %}}"),
    )
}

parameters! {
    /// Returns a file as the tag of the same name would import it.
    ///
    /// ```sh
    /// salina web1 jinja.import_yaml nginx/defaults.yaml
    /// ```
    struct Import {
        /// The file, below the root of the states.
        path,
    }
}

fn import_yaml(session: &Session, file: Import) -> Result<Object> {
    imported(
        session,
        &format!(
            "{{% import_yaml {} as data %}}",
            repr_str(file.path.string()?)
        ),
    )
}

fn import_json(session: &Session, file: Import) -> Result<Object> {
    imported(
        session,
        &format!(
            "{{% import_json {} as data %}}",
            repr_str(file.path.string()?)
        ),
    )
}

/// The variable `data`, after running `tags`.
fn imported(session: &Session, tags: &str) -> Result<Object> {
    let saltenv = session.saltenv();
    let job = Job {
        sls: Some(""),
        ..Job::new(session, &saltenv, &Map::new())
    };
    let source = Source::new("the command line", format!("{tags}{{{{ data | tojson }}}}"));
    Ok(job.render(source, "jinja|json")?.value.into())
}
