//! `ext_pillar`: sources beside the tree. One that fails, fails the pillar.

mod command;
mod file_tree;
mod git;
mod http_json;
mod vault;

use super::{Compilation, Layer};
use crate::config::Config;
use crate::declare::{Arguments, Call};
use crate::diagnostic::Diagnostic;
use crate::fileserver::git::Remote;
use crate::render::gpg;
use crate::value::{Map, Value};

const SETTING: &str = "ext_pillar";

pub(super) trait Source: Send + Sync {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>>;

    /// Whether grains can affect what it gives, by themselves or through the pillar so far.
    fn depends_on_grains(&self) -> bool {
        true
    }
}

/// In the order that they are merged. None is contacted yet.
pub(super) fn sources(config: &Config) -> Result<Vec<Box<dyn Source>>, Diagnostic> {
    let mut sources = Vec::<Box<dyn Source>>::new();
    for (name, options) in entries(config)? {
        sources.push(match name.as_str() {
            "cmd_yaml" => Box::new(command::Yaml(arguments(config, &name, options)?)),
            "cmd_json" => Box::new(command::Json(arguments(config, &name, options)?)),
            "file_tree" => Box::new(arguments::<file_tree::FileTree>(config, &name, options)?),
            "git" => Box::new(git::GitPillar::new(config, &options)?),
            "gpg" => Box::new(Decryption),
            "http_json" => Box::new(arguments::<http_json::HttpJson>(config, &name, options)?),
            "vault" => Box::new(vault::Vault::new(
                config,
                arguments(config, &name, options)?,
            )?),
            _ => {
                let known = "cmd_json, cmd_yaml, file_tree, git, gpg, http_json and vault";
                let cause = format!("salina cannot load `{name}`; it has {known}");
                let hint =
                    format!("to go on without its data, list `{name}` in `exclude_ext_pillar`");
                Box::new(Lacking(config.complaint(SETTING, cause).hint(hint)))
            }
        });
    }
    Ok(sources)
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
        let is_secret = false;
        Ok(Self { data, is_secret })
    }
}

/// A source that salina does not have. Like one that is down, it stops only what needs the pillar.
struct Lacking(Diagnostic);

impl Source for Lacking {
    fn read(&self, _: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        Err(self.0.clone().into())
    }
}

/// Decrypts what the sources before it gave.
struct Decryption;

impl Source for Decryption {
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
