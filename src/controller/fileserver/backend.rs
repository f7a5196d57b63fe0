//! What gives an environment its roots.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::root::Root;
use crate::config::{self, Config, Roots};
use crate::diagnostic::Diagnostic;

/// In a setting, this stands for whichever environment is asked for.
pub const ANY_ENVIRONMENT: &str = "__env__";

pub trait Backend: Send + Sync {
    fn environments(&self) -> Vec<String>;

    /// In the order that they are searched. None, for an environment that it does not have.
    fn roots(&self, saltenv: &str) -> Result<Vec<Root>, Diagnostic>;
}

/// `file_roots` or `pillar_roots`.
pub struct Folders {
    setting: &'static str,
    roots: Roots,
    /// Only the default folders may be absent.
    are_named: bool,
    trust_symlinks: bool,
}

impl Folders {
    pub fn new(config: &Config, setting: &'static str, roots: &Roots) -> Result<Self, Diagnostic> {
        Ok(Self {
            setting,
            roots: roots.clone(),
            are_named: config.names_roots(setting),
            trust_symlinks: config.setting("fileserver_followsymlinks")?,
        })
    }

    /// Without the folder's files, states would run on their defaults or on another root's.
    fn check(&self, folder: &Path) -> Result<(), Diagnostic> {
        let cause = match fs::read_dir(folder).map_err(|error| (error.kind(), error)) {
            Ok(_) => return Ok(()),
            Err((ErrorKind::NotFound, _)) if !self.are_named && !folder.is_symlink() => {
                return Ok(());
            }
            Err((ErrorKind::NotFound, _)) => "there is no such folder".into(),
            Err((_, error)) => error.to_string(),
        };
        let (folder, setting) = (config::shown(folder), self.setting);
        let fault = Diagnostic::new(format!("cannot list {folder}, of `{setting}`"), cause);
        let hint = format!("make the folder, or correct `{setting}` in the master file");
        Err(fault.hint(hint).discreet(true))
    }
}

impl Backend for Folders {
    fn environments(&self) -> Vec<String> {
        self.roots
            .keys()
            .filter(|name| *name != ANY_ENVIRONMENT)
            .cloned()
            .collect()
    }

    fn roots(&self, saltenv: &str) -> Result<Vec<Root>, Diagnostic> {
        let folders = folders_of(&self.roots, saltenv);
        // Beside other environments, `__env__` provides only those that have a folder.
        let is_implied = !self.roots.contains_key(saltenv) && self.roots.len() > 1;
        let is_absent = |folder: &PathBuf| matches!(folder.try_exists(), Ok(false));
        let folders = if is_implied && folders.iter().all(is_absent) {
            Vec::new()
        } else {
            folders
        };
        // All environments count, since a state may reach into any of them halfway through a run.
        let named = self
            .roots
            .iter()
            .filter(|(name, _)| *name != ANY_ENVIRONMENT);
        for folder in named.flat_map(|(_, folders)| folders).chain(&folders) {
            self.check(folder)?;
        }
        Ok(folders
            .into_iter()
            .map(|folder| Root::local(folder, self.trust_symlinks))
            .collect())
    }
}

/// The folders of an environment, which are those of `__env__` if it has none of its own.
pub fn folders_of(roots: &Roots, saltenv: &str) -> Vec<PathBuf> {
    if let Some(folders) = roots.get(saltenv) {
        return folders.clone();
    }
    // The name becomes part of a path, and must not lead anywhere else.
    if saltenv
        .split('/')
        .any(|part| matches!(part, "" | "." | ".."))
    {
        return Vec::new();
    }
    let fill_in = |folder: &PathBuf| folder.to_string_lossy().replace(ANY_ENVIRONMENT, saltenv);
    let folders = roots.get(ANY_ENVIRONMENT).into_iter().flatten();
    folders.map(|folder| fill_in(folder).into()).collect()
}

/// A back end that salina lacks. It may hold any file, so no file can be served without it.
impl Backend for Diagnostic {
    fn environments(&self) -> Vec<String> {
        Vec::new()
    }

    fn roots(&self, _: &str) -> Result<Vec<Root>, Diagnostic> {
        Err(self.clone())
    }
}

/// Roots that were worked out beforehand, each with its environment.
impl Backend for Vec<(String, Root)> {
    fn environments(&self) -> Vec<String> {
        self.iter().map(|(name, _)| name.clone()).collect()
    }

    fn roots(&self, saltenv: &str) -> Result<Vec<Root>, Diagnostic> {
        let own = self.iter().filter(|(name, _)| name == saltenv);
        Ok(own.map(|(_, root)| root.clone()).collect())
    }
}
