//! `ext_pillar`: sources beside the tree. One that fails, fails the pillar.

mod command;
mod file_tree;
mod git;
mod http_json;
mod python;
mod vault;

use super::{Compilation, Layer};
use crate::config::Config;
use crate::declare::{Arguments, Call};
use crate::diagnostic::Diagnostic;
use crate::fileserver::git::Remote;
use crate::plugins::Plugins;
use crate::protocol::python::Kind;
use crate::render::gpg;
use crate::value::{Map, Value};

const SETTING: &str = "ext_pillar";

pub(super) trait Source: Send + Sync {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>>;

    /// Whether grains can affect what it gives, by themselves or through the pillar so far.
    fn depends_on_grains(&self) -> bool {
        true
    }

    /// Whether an explanation names the files that it reads, or needs no word of it.
    fn leaves_own_trail(&self) -> bool {
        false
    }
}

/// One of the list. The tree's plug-in of its name comes first, then salina's source, then Salt's.
pub(super) struct Entry {
    own: Option<Box<dyn Source>>,
    plug_in: python::PlugIn,
}

impl Entry {
    pub fn name(&self) -> &str {
        &self.plug_in.name
    }

    pub fn source(&self, plugins: &Plugins) -> &dyn Source {
        let own = self.own.as_deref().filter(|_| !self.is_in_tree(plugins));
        own.unwrap_or(&self.plug_in)
    }

    fn is_in_tree(&self, plugins: &Plugins) -> bool {
        let index = plugins.of_tree(&plugins.usual_view(true), Kind::Pillar);
        index.find(&self.plug_in.function()).is_some()
    }
}

/// In the order that they are merged. None is contacted yet.
pub(super) fn sources(config: &Config, plugins: &Plugins) -> Result<Vec<Entry>, Diagnostic> {
    let entry = |(name, options): (String, Value)| {
        let own = own_source(config, &name, options.clone());
        let entry = Entry {
            own: None,
            plug_in: python::PlugIn { name, options },
        };
        match own {
            Ok(own) => Ok(Entry { own, ..entry }),
            Err(_) if entry.is_in_tree(plugins) => Ok(entry),
            Err(fault) => Err(fault),
        }
    };
    entries(config)?.into_iter().map(entry).collect()
}

fn own_source(
    config: &Config,
    name: &str,
    options: Value,
) -> Result<Option<Box<dyn Source>>, Diagnostic> {
    Ok(Some(match name {
        "cmd_yaml" => Box::new(command::Yaml(arguments(config, name, options)?)),
        "cmd_json" => Box::new(command::Json(arguments(config, name, options)?)),
        "file_tree" => Box::new(arguments::<file_tree::FileTree>(config, name, options)?),
        "git" => Box::new(git::GitPillar::new(config, &options)?),
        "gpg" => Box::new(Decryption),
        "http_json" => Box::new(arguments::<http_json::HttpJson>(config, name, options)?),
        "vault" => Box::new(vault::Vault::new(
            config,
            arguments(config, name, options)?,
        )?),
        _ => return Ok(None),
    }))
}

/// The remotes of all `git` sources.
pub fn git_remotes(config: &Config) -> Result<Vec<Remote>, Diagnostic> {
    let mut remotes = Vec::new();
    for (_, options) in entries(config)?.iter().filter(|(name, _)| name == "git") {
        remotes.extend(git::GitPillar::new(config, options)?.into_remotes());
    }
    Ok(remotes)
}

fn entries(config: &Config) -> Result<Vec<(String, Value)>, Diagnostic> {
    let excluded: Vec<String> = config.setting("exclude_ext_pillar")?;
    let entries = config.setting::<Vec<Map>>(SETTING)?.into_iter().flatten();
    let entries = entries.map(|(name, options)| (name.to_string(), options));
    Ok(entries
        .filter(|(name, _)| !excluded.contains(name))
        .collect())
}

fn arguments<T: Arguments>(config: &Config, name: &str, options: Value) -> Result<T, Diagnostic> {
    let call = match options {
        Value::Map(named) => Call::named(named),
        other => Call::positional(other.as_items()),
    };
    T::parse(call).map_err(|error| config.complaint(SETTING, format!("{name}: {error}")))
}

fn failure(source: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot get the pillar from {source}"), cause)
}

impl Layer {
    /// From the document that a source answered with.
    fn public(document: Value, source: &str) -> Result<Self, Vec<Diagnostic>> {
        let data = match document {
            Value::Map(data) => data,
            Value::Null => Map::new(),
            other => {
                let cause = format!("its answer must be a mapping, not {}", other.kind());
                return Err(vec![failure(source, cause)]);
            }
        };
        Ok(Self {
            data,
            ..Self::default()
        })
    }
}

/// Decrypts what the sources before it gave.
struct Decryption;

impl Source for Decryption {
    fn leaves_own_trail(&self) -> bool {
        true
    }

    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let mut pillar = Value::Map(host.facts.pillar.clone());
        gpg::decrypt(&host.pillars.config, &host.facts.host_text, &mut pillar)
            .map_err(|cause| failure("gpg", cause))?;
        let is_secret = true;
        Ok(Layer {
            is_secret,
            ..Layer::public(pillar, "gpg")?
        })
    }
}
