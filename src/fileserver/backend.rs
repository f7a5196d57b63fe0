//! What gives an environment its roots.

use std::path::PathBuf;

use super::root::Root;
use crate::config::Roots;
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
    pub roots: Roots,
    pub trust_symlinks: bool,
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
        let folders = folders_of(&self.roots, saltenv).into_iter();
        Ok(folders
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
