//! Where the settings, the trees and salina's own data are when nothing says otherwise.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::store::paths_in;
use crate::diagnostic::Diagnostic;
use crate::system::passwd::expand_home;
use crate::value::pattern::{glob, is_glob};

pub const SALT_CONFIG_DIR: &str = "/etc/salt";

/// The folder of the master file and the roster, if the user names one.
pub fn named_config_dir(asked_for: Option<&Path>) -> Result<Option<PathBuf>, Diagnostic> {
    let from_environment = variable("SALT_CONFIG_DIR");
    if let Some(folder) = asked_for.or(from_environment.as_deref()) {
        if folder.is_dir() {
            return Ok(Some(absolute(folder)));
        }
        let headline = format!("cannot read the settings in {}", folder.display());
        let hint = "-c and SALT_CONFIG_DIR name the folder that holds `master` and `roster`";
        return Err(Diagnostic::new(headline, "there is no such folder").hint(hint.to_owned()));
    }
    Ok(None)
}

/// The working folder, if it is a project.
pub fn project() -> Option<PathBuf> {
    let has_file = |name| Path::new(name).is_file();
    let is_project = has_file("roster") || has_file("master") || Path::new("states").is_dir();
    let here = is_project.then(|| absolute(Path::new(".")));
    here.filter(|here| here != Path::new(SALT_CONFIG_DIR))
}

pub fn has_own_tree(folder: &Path) -> bool {
    let is_there = |name| folder.join(name).is_dir() || folder.join(name).is_symlink();
    folder != Path::new(SALT_CONFIG_DIR) && (is_there("states") || is_there("pillar"))
}

/// The roots of the states and of the pillar. A project never borrows the machine's pillar.
pub fn default_roots(config_dir: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    if has_own_tree(config_dir) {
        return (
            vec![config_dir.join("states")],
            vec![config_dir.join("pillar")],
        );
    }
    let salts = |name| {
        ["/srv", "/srv/spm"]
            .map(|top| Path::new(top).join(name))
            .into()
    };
    (salts("salt"), salts("pillar"))
}

/// salina's folder below the one that an XDG variable names, or else below `in_home`.
pub fn xdg_folder(name: &str, in_home: &str) -> Result<PathBuf, Diagnostic> {
    let named = variable(name).filter(|folder| folder.is_absolute());
    let folder = named.or_else(|| Some(env::home_dir()?.join(in_home)));
    folder
        .map(|folder| absolute(&folder.join("salina")))
        .ok_or_else(|| {
            Diagnostic::new(
                "cannot find a place for salina's data",
                "there is no home folder",
            )
            .hint(format!(
                "set HOME or {name}, or `cachedir` in the master file"
            ))
        })
}

/// As in Salt, `root_dir` goes in front of a path that is not already inside it.
pub fn below_root_dir(root_dir: &str, path: &str) -> PathBuf {
    let (root_dir, path) = (absolute(&expand_home(root_dir)), expand_home(path));
    if absolute(&path).starts_with(&root_dir) {
        return absolute(&path);
    }
    absolute(&root_dir.join(path.strip_prefix("/").unwrap_or(&path)))
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(Into::into)
}

pub fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.components().collect()
}

/// A path as an error shows it: from the working folder, if it is below that.
pub fn shown(path: &Path) -> String {
    let below = env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok());
    below.unwrap_or(path).display().to_string()
}

/// Whether the part of a shell pattern before its first wildcard is there.
pub fn starts_in_a_folder(pattern: &Path) -> bool {
    let is_plain = |part: &Component| !is_glob(&part.as_os_str().to_string_lossy());
    PathBuf::from_iter(pattern.components().take_while(is_plain)).is_dir()
}

/// The existing paths that a shell pattern matches, sorted.
pub fn expand_glob(pattern: &Path) -> Vec<PathBuf> {
    let step = |found: Vec<PathBuf>, part: Component| {
        let below = |folder: PathBuf| match part.as_os_str().to_str() {
            Some(pattern) if is_glob(pattern) && !folder.join(part).exists() => {
                matching_entries(&folder, pattern)
            }
            _ => vec![folder.join(part)],
        };
        found.into_iter().flat_map(below).collect()
    };
    let mut found = absolute(pattern)
        .components()
        .fold(vec![PathBuf::new()], step);
    found.retain(|path| path.exists());
    found.sort();
    found
}

fn matching_entries(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let matches = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        glob(pattern, &name) && (pattern.starts_with('.') || !name.starts_with('.'))
    };
    paths_in(folder).filter(matches).collect()
}
