//! Merging, serializing and rendering from inside a template.

use super::Sees::{Everything, Grains};
use super::{DataFunction, data};
use super::{banner, nested};
use crate::arguments;
use crate::fileserver::parse_url;
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::filters::Format;
use crate::render::object::{Args, Dict, Object};
use crate::render::pipeline::Job;
use crate::render::syntax::Source;
use crate::render::{Author, TRUST_TEMPLATE};
use crate::value::Map;
use crate::value::merge::Strategy;
use crate::value::python::repr_str;

pub fn functions() -> Vec<DataFunction> {
    let by = |tag| move |session: &Session, file: Import| import(session, tag, &file.path);
    vec![
        data("slsutil.merge", Grains, merge),
        data("slsutil.merge_all", Grains, merge_all),
        data("slsutil.update", Grains, update),
        data("slsutil.serialize", Grains, serialize),
        data("slsutil.deserialize", Grains, deserialize),
        data("slsutil.renderer", Everything, renderer),
        data("slsutil.banner", Grains, banner::banner),
        data("slsutil.boolstr", Grains, bool_text),
        data("jinja.load_map", Everything, load_map),
        data("jinja.import_yaml", Everything, by("import_yaml")),
        data("jinja.import_json", Everything, by("import_json")),
    ]
}

arguments! {
    /// Returns a copy of one mapping with another laid over it.
    ///
    /// ```jinja
    /// {% set config = salt['slsutil.merge'](defaults, overrides, merge_lists=True) %}
    /// ```
    struct Merge for Object {
        /// The mapping to start from.
        obj_a: Object,
        /// The mapping that wins.
        obj_b: Object,
        merging: Merging as Included,
    }
}

fn merge(_: &Session, merge: Merge) -> Result<Object> {
    merged(
        &merge.obj_a,
        &merge.obj_b,
        merge.merging.strategy()?,
        merge.merging.merge_lists,
    )
}

arguments! {
    struct Merging for Object {
        /// One of the values of `pillar_source_merging_strategy`.
        strategy: String = "smart",
        /// The pipeline that the data came from. `smart` means `aggregate` after `yamlex`.
        renderer: String = "yaml",
        /// Join lists instead of replacing them.
        merge_lists: bool = false,
    }
}

impl Merging {
    fn strategy(&self) -> Result<Strategy> {
        let name = &self.strategy;
        if name == "smart" && self.renderer.ends_with("yamlex") {
            return Ok(Strategy::Aggregate);
        }
        let Some(strategy) = Strategy::named(name) else {
            let known = Strategy::NAMES.join(", ");
            fail!("there is no merging strategy `{name}`; there are {known}");
        };
        Ok(strategy)
    }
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

arguments! {
    /// Merges a list of mappings, each over those before it.
    ///
    /// ```jinja
    /// {% set config = salt['slsutil.merge_all']([defaults, by_os, overrides]) %}
    /// ```
    struct MergeAll for Object {
        /// The mappings.
        lst: Object,
        merging: Merging as Included,
    }
}

fn merge_all(_: &Session, all: MergeAll) -> Result<Object> {
    let strategy = all.merging.strategy()?;
    let lay_over = |base: Object, over| merged(&base, &over, strategy, all.merging.merge_lists);
    all.lst
        .members()?
        .into_iter()
        .try_fold(Dict::default().into(), lay_over)
}

arguments! {
    /// Merges one mapping into another in place, and returns it.
    ///
    /// ```jinja
    /// {% do salt['slsutil.update'](config, overrides) %}
    /// ```
    struct Update for Object {
        /// The mapping to change.
        dest: Object,
        /// The mapping that wins.
        upd: Object,
        /// Merge nested mappings instead of replacing them.
        recursive_update: bool = true,
        /// Join lists instead of replacing them.
        merge_lists: bool = false,
    }
}

fn update(_: &Session, update: Update) -> Result<Object> {
    if update.recursive_update {
        nested::update(&update.dest, &update.upd, update.merge_lists)?;
    } else {
        update.dest.dict()?.update(&update.upd)?;
    }
    Ok(update.dest)
}

arguments! {
    /// Returns a value as YAML or JSON.
    ///
    /// ```jinja
    /// {{ salt['slsutil.serialize']('yaml', config, default_flow_style=False) }}
    /// ```
    struct Serialize for Object {
        /// `yaml`, `json` or `configparser`.
        serializer: String,
        /// The value.
        obj: Object,
        /// Options of PyYAML's `dump` or Python's `json.dumps`, such as `indent`.
        options: Args,
    }
}

fn serialize(_: &Session, serialize: Serialize) -> Result<String> {
    if serialize.serializer == "configparser" {
        let data = serialize.obj.to_value()?;
        return crate::value::ini::dump(&data).map_err(crate::render::error::Error::new);
    }
    Format::named(&serialize.serializer)?.write(&serialize.obj, serialize.options)
}

arguments! {
    /// Reads YAML or JSON.
    ///
    /// ```jinja
    /// {% set status = salt['slsutil.deserialize']('json', answer) %}
    /// ```
    struct Deserialize for Object {
        /// `yaml` or `json`.
        serializer: String,
        /// The text.
        stream_or_string: Object,
    }
}

fn deserialize(_: &Session, text: Deserialize) -> Result<Object> {
    Format::named(&text.serializer)?.read_object(&text.stream_or_string)
}

arguments! {
    /// Renders a file or a text through a pipeline.
    ///
    /// ```jinja
    /// {% set users = salt['slsutil.renderer']('salt://users/list.sls', team='web') %}
    /// ```
    struct Renderer for Object {
        /// A `salt://` URL, or a path on the host.
        path: Option<String>,
        /// The text, in place of a file.
        string: Option<String>,
        /// The pipeline, unless the first line names one.
        default_renderer: String = "jinja|yaml",
        /// Variables for the template. `saltenv` also says where files are found.
        variables: Args,
    }
    ignores ["extra_filerefs"]
}

fn renderer(session: &Session, render: Renderer) -> Result<Object> {
    let mut variables = render.variables;
    let is_trusted = variables.take_named(TRUST_TEMPLATE).flag()?;
    let saltenv = variables.take_named("saltenv");
    let mut saltenv = saltenv
        .optional_string()?
        .map_or_else(|| session.saltenv(), String::from);
    if let Some(context) = variables.take_named("context").given() {
        variables.named.extend(Args::named(context.dict()?)?.named);
    }
    let source = match (render.path.as_deref(), render.string.as_deref()) {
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
    let value = job.render(source, &render.default_renderer)?.value;
    if is_hosts {
        (session.host_text()).note(&value, "a template from the host");
    }
    Ok(value.into())
}

arguments! {
    /// Returns one of two words for a truth value.
    ///
    /// ```jinja
    /// gzip {{ salt['slsutil.boolstr'](compress, 'on', 'off') }};
    /// ```
    struct BoolText for Object {
        /// The value to test.
        value: bool,
        /// The answer if it is true.
        r#true: Object = "true",
        /// The answer if it is false.
        r#false: Object = "false",
    }
}

fn bool_text(_: &Session, words: BoolText) -> Result<Object> {
    Ok(if words.value {
        words.r#true
    } else {
        words.r#false
    })
}

arguments! {
    /// Returns a variable of a map file, to see what a formula works with on a host.
    ///
    /// ```sh
    /// salina web1 jinja.load_map nginx/map.jinja nginx
    /// ```
    struct LoadMap for Object {
        /// The file, below the root of the states.
        path: String,
        /// The variable.
        value: String,
    }
}

fn load_map(session: &Session, map: LoadMap) -> Result<Object> {
    let (path, name) = (repr_str(&map.path), repr_str(&map.value));
    imported(
        session,
        &format!("{{% import {path} as map with context %}}{{% set data = map[{name}] %}}"),
    )
}

arguments! {
    /// Returns a file as the tag of the same name would import it.
    ///
    /// ```sh
    /// salina web1 jinja.import_yaml nginx/defaults.yaml
    /// ```
    struct Import for Object {
        /// The file, below the root of the states.
        path: String,
    }
}

fn import(session: &Session, tag: &str, path: &str) -> Result<Object> {
    imported(
        session,
        &format!("{{% {tag} {} as data %}}", repr_str(path)),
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
