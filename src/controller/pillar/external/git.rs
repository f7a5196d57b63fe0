//! The `git` pillar: each remote is a pillar tree with a top file of its own.

use std::sync::Arc;

use super::super::Environment;
use super::{Compilation, Layer, Source};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::fileserver::git::{Options, Remote, Role};
use crate::fileserver::{ANY_ENVIRONMENT, FileServer, Root};
use crate::memo::Memo;
use crate::value::Value;

/// The files of one remote and of those that it may include from, with their environment.
type Tree = (String, Arc<FileServer>);

pub struct GitPillar {
    entries: Vec<Entry>,
    shares_includes: bool,
    /// By the pillarenv, and by what `__env__` stands for.
    trees: Memo<(Option<String>, String), Result<Vec<Tree>, Diagnostic>>,
}

struct Entry {
    remote: Remote,
    /// Or `__env__`, to follow the environment that is asked for.
    branch: String,
    environment: Option<String>,
}

impl GitPillar {
    pub fn new(config: &Config, entries: &Value) -> Result<Self, Diagnostic> {
        let entry = |entry: &Value| {
            let options = Options::parse(entry, Role::Pillar, config)?;
            let (branch, url) = match options.id.split_once(char::is_whitespace) {
                Some((branch, url)) => (branch.into(), url.trim()),
                None => (config.setting("git_pillar_branch")?, options.id.as_str()),
            };
            Ok(Entry {
                remote: Remote::new(url, &options)?,
                branch,
                environment: options.text("env")?,
            })
        };
        Ok(Self {
            entries: entries
                .as_items()
                .iter()
                .map(entry)
                .collect::<Result<_, Diagnostic>>()?,
            shares_includes: config.setting("git_pillar_includes")?,
            trees: Memo::default(),
        })
    }

    pub fn into_remotes(self) -> impl Iterator<Item = Remote> {
        self.entries.into_iter().map(|entry| entry.remote)
    }

    fn open_trees(&self, host: &Compilation) -> Result<Vec<Tree>, Diagnostic> {
        let config = &host.pillars.config;
        let mut roots = Vec::new();
        for entry in &self.entries {
            if let Some((branch, environment)) = entry.serves(&host.environment) {
                let root = entry
                    .remote
                    .required_root_at(branch, &entry.remote.placement)?;
                roots.push((environment.to_owned(), root));
            }
        }
        // A remote with a mountpoint has no top file, and is there for the others to use.
        let with_top_files = roots.iter().filter(|(_, root)| root.mountpoint.is_empty());
        let tree = |own: &(String, Root)| {
            let others = roots
                .iter()
                .filter(|other| other.0 == own.0 && self.shares_includes);
            let files =
                FileServer::over(config, [own].into_iter().chain(others).cloned().collect())?;
            Ok((own.0.clone(), Arc::new(files)))
        };
        with_top_files.map(tree).collect()
    }
}

impl Entry {
    /// Its branch and its environment, unless it has nothing for the environment asked for.
    fn serves<'a>(&'a self, asked: &'a Environment) -> Option<(&'a str, &'a str)> {
        let remote = &self.remote;
        let follows = self.branch == ANY_ENVIRONMENT;
        let (branch, implied) = match (follows, asked.name()) {
            (true, "base") => (
                remote.all_saltenvs.as_deref().unwrap_or(&remote.base),
                "base",
            ),
            (true, name) => (remote.all_saltenvs.as_deref().unwrap_or(name), name),
            (false, _) if self.branch == remote.base => (self.branch.as_str(), "base"),
            (false, _) => (self.branch.as_str(), self.branch.as_str()),
        };
        let environment = self.environment.as_deref().unwrap_or(implied);
        let is_wanted = asked
            .pillarenv
            .as_ref()
            .is_none_or(|only| only == environment);
        is_wanted.then_some((branch, environment))
    }
}

impl Source for GitPillar {
    fn leaves_own_trail(&self) -> bool {
        true
    }

    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let asked = &host.environment;
        let key = (asked.pillarenv.clone(), asked.name().into());
        let trees = self.trees.get(key, || self.open_trees(host));
        let mut merged = Layer::default();
        for (name, files) in trees? {
            let (pillarenv, saltenv) = (Some(name), None);
            let layer = host.read_tree(&files, &Environment { pillarenv, saltenv })?;
            merged.data = host.pillars.settings.merging.apply(merged.data, layer.data);
            merged.is_secret |= layer.is_secret;
        }
        Ok(merged)
    }
}
