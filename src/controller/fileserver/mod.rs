//! The files behind `salt://`, and those of the pillar: roots on disk and git repositories.

mod backend;
pub mod git;
mod ignore;
mod root;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::memo::Memo;
use crate::protocol::{TreeEntry, TreeKind};
use crate::value::pattern::{glob, is_glob};
use backend::{Backend, Folders};
use git::Gitfs;
use ignore::Ignored;
use root::strip_folder;

pub use backend::{ANY_ENVIRONMENT, folders_of};
pub use root::{Root, normalise};
pub use source::SourceFile;

/// The files of the state tree, or of a pillar tree, by environment and path.
///
/// One serves all hosts of a run, so it holds nothing that was rendered for a host. The settings
/// give it its back ends, and it remembers each look-up so that every host sees the same files. No
/// path that it is given can climb out of a root.
#[derive(Default)]
pub struct FileServer {
    backends: Vec<Box<dyn Backend>>,
    ignored: Ignored,
    roots: Memo<String, Result<Arc<[Root]>, Diagnostic>>,
    files: Memo<(String, String), Option<Arc<SourceFile>>>,
    trees: Memo<(String, String), Option<Arc<[TreeEntry]>>>,
    states: Memo<String, Arc<[String]>>,
    globbed: Memo<(String, String), Vec<String>>,
}

impl FileServer {
    pub fn states(config: &Config) -> Result<Self, Diagnostic> {
        let mut backends = Vec::<Box<dyn Backend>>::new();
        for name in config.setting::<Vec<String>>("fileserver_backend")? {
            match name.as_str() {
                "roots" => backends.push(Box::new(Folders::new(
                    config,
                    "file_roots",
                    &config.file_roots,
                )?)),
                "gitfs" | "git" => {
                    let remotes = Gitfs::all(config)?.into_iter();
                    backends.extend(remotes.map(|remote| Box::new(remote) as Box<dyn Backend>));
                }
                _ => {
                    let cause = format!("salina has `roots` and `gitfs`, and not `{name}`");
                    let hint =
                        format!("if no state needs its files, take `{name}` out of the list");
                    let fault = config.complaint("fileserver_backend", cause);
                    backends.push(Box::new(fault.hint(hint)));
                }
            }
        }
        Self::new(config, backends)
    }

    pub fn pillar(config: &Config) -> Result<Self, Diagnostic> {
        let folders = Folders::new(config, "pillar_roots", &config.pillar_roots)?;
        Self::new(config, vec![Box::new(folders)])
    }

    /// Serves these roots, each in the environment named beside it.
    pub fn over(config: &Config, roots: Vec<(String, Root)>) -> Result<Self, Diagnostic> {
        Self::new(config, vec![Box::new(roots)])
    }

    fn new(config: &Config, backends: Vec<Box<dyn Backend>>) -> Result<Self, Diagnostic> {
        Ok(Self {
            backends,
            ignored: Ignored::new(config)?,
            ..Self::default()
        })
    }

    /// In the order of the settings.
    pub fn environments(&self) -> Vec<String> {
        let names = self
            .backends
            .iter()
            .flat_map(|backend| backend.environments());
        names.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Also true of one that only `__env__` or a commit ID provides.
    pub fn has_environment(&self, saltenv: &str) -> bool {
        !self.roots(saltenv).is_ok_and(|roots| roots.is_empty())
    }

    /// Fails if a back end of this environment cannot be read, which leaves its listings empty.
    pub fn check(&self, saltenv: &str) -> Result<(), Diagnostic> {
        self.roots(saltenv).map(drop)
    }

    /// Where an environment's files are looked for, in words for an error.
    pub fn describe_roots(&self, saltenv: &str) -> String {
        let roots = self.roots(saltenv).unwrap_or_default();
        let places: Vec<_> = roots
            .iter()
            .map(|root| format!("{}/", root.shown))
            .collect();
        match places.is_empty() {
            true => format!("there is no environment `{saltenv}`"),
            false => format!("the environment `{saltenv}` is {}", places.join(", ")),
        }
    }

    pub fn find(&self, saltenv: &str, path: &str) -> Option<Arc<SourceFile>> {
        let path = normalise(path)?;
        let search = || match self.roots(saltenv) {
            _ if self.ignored.hides(&path) => None,
            Ok(roots) => roots.iter().find_map(|root| root.find(&path)),
            Err(error) => Some(SourceFile::new(&path, format!("salt://{path}"), Err(error))),
        };
        self.files.get((saltenv.into(), path.clone()), search)
    }

    /// The environment and the path of each file that has been looked for, found or not.
    pub fn looked_up(&self) -> Vec<(String, String)> {
        self.files.keys()
    }

    /// `a.b` is `a/b.sls`, or else `a/b/init.sls`.
    pub fn find_sls(&self, saltenv: &str, sls: &str) -> Option<Arc<SourceFile>> {
        let stem = sls.replace('.', "/");
        let as_folder = || self.find(saltenv, &format!("{stem}/init.sls"));
        self.find(saltenv, &format!("{stem}.sls"))
            .or_else(as_folder)
    }

    /// What is in a folder at any depth, sorted. Where roots overlap, the first one wins.
    pub fn tree(&self, saltenv: &str, folder: &str) -> Option<Vec<TreeEntry>> {
        self.shared_tree(saltenv, folder).map(|all| all.to_vec())
    }

    fn shared_tree(&self, saltenv: &str, folder: &str) -> Option<Arc<[TreeEntry]>> {
        let folder = normalise(folder)?;
        self.trees.get((saltenv.into(), folder.clone()), || {
            self.walk(saltenv, &folder)
        })
    }

    pub fn list_files(&self, saltenv: &str) -> Vec<String> {
        self.list(saltenv, TreeKind::File)
    }

    pub fn list_folders(&self, saltenv: &str) -> Vec<String> {
        self.list(saltenv, TreeKind::Folder)
    }

    /// The names of all SLS files, sorted.
    pub fn list_states(&self, saltenv: &str) -> Arc<[String]> {
        self.states.get(saltenv.into(), || {
            let files = self.list_files(saltenv);
            let stems = files
                .iter()
                .filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
            let names: BTreeSet<_> = stems.map(|stem| stem.replace('/', ".")).collect();
            names.into_iter().collect()
        })
    }

    /// The SLS names that a shell pattern matches. Any other name, or a pattern that matches
    /// nothing, comes back alone, for the caller to find or to report.
    pub fn expand_sls(&self, saltenv: &str, pattern: &str) -> Vec<String> {
        if !is_glob(pattern) {
            return vec![pattern.into()];
        }
        self.globbed.get((saltenv.into(), pattern.into()), || {
            let mut names = Vec::new();
            let states = self.list_states(saltenv);
            names.extend(states.iter().filter(|name| glob(pattern, name)).cloned());
            // A folder that cannot be listed may hold a match. Its name is kept, so that reading fails.
            let unlisted = self.list(saltenv, TreeKind::Unreadable).into_iter();
            let unlisted = unlisted.map(|path| path.replace('/', "."));
            let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
            names.extend(
                unlisted.filter(|name| {
                    name.starts_with(fixed) || fixed.starts_with(&format!("{name}."))
                }),
            );
            if names.is_empty() {
                names.push(pattern.into());
            }
            names
        })
    }

    fn list(&self, saltenv: &str, kind: TreeKind) -> Vec<String> {
        let entries = self.shared_tree(saltenv, "").unwrap_or_default();
        entries
            .iter()
            .filter(|entry| entry.kind == kind)
            .map(|entry| entry.path.clone())
            .collect()
    }

    fn walk(&self, saltenv: &str, folder: &str) -> Option<Arc<[TreeEntry]>> {
        let roots = self
            .roots(saltenv)
            .inspect_err(|error| log::error!("{error}"))
            .ok()?;
        let walks: Vec<_> = roots.iter().filter_map(|root| root.walk(folder)).collect();
        let mut by_path = BTreeMap::new();
        for entry in walks
            .iter()
            .flatten()
            .filter(|entry| !self.ignored.hides_entry(entry))
        {
            let path = strip_folder(&entry.path, folder).unwrap_or(&entry.path);
            by_path.entry(path).or_insert_with(|| TreeEntry {
                path: path.into(),
                ..entry.clone()
            });
        }
        (!walks.is_empty()).then(|| by_path.into_values().collect())
    }

    fn roots(&self, saltenv: &str) -> Result<Arc<[Root]>, Diagnostic> {
        self.roots.get(saltenv.into(), || {
            let mut roots = Vec::new();
            for backend in &self.backends {
                roots.extend(backend.roots(saltenv)?);
            }
            Ok(roots.into())
        })
    }
}

/// The path and the environment in `salt://path?saltenv=name`. Nothing for any other URL.
pub fn parse_url(url: &str) -> Option<(String, Option<String>)> {
    let resource = url.strip_prefix("salt://")?;
    // In Salt, `|` keeps a `?` in the path from starting a query.
    let resource = resource
        .strip_prefix('|')
        .unwrap_or(resource)
        .trim_start_matches('/');
    let (path, saltenv) = match resource.split_once("?saltenv=") {
        Some((path, saltenv)) => (path, Some(saltenv.to_owned())),
        // Salt no longer heeds the old spelling, but still cuts it off.
        None => (resource.split("?env=").next().unwrap_or(resource), None),
    };
    Some((path.into(), saltenv.filter(|name| !name.is_empty())))
}
