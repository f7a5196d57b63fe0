//! Paths as users write them and as Python treats them.

use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

use super::Place;
use super::place::MAX_LINKS;
use crate::declare::FromValue;
use crate::refuse;
use crate::system::Result;
use crate::system::passwd::expand_home;
use crate::value::{Value, pattern};

/// An argument that names a file. A leading `~` is expanded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FilePath(pub PathBuf);

impl FilePath {
    pub fn require_absolute(&self) -> Result<()> {
        if self.as_os_str().is_empty() {
            refuse!("Must provide a name: the path is empty");
        }
        if !self.is_absolute() {
            refuse!("Specified file {self} is not an absolute path");
        }
        Ok(())
    }

    /// Also fails if another user's symlink in the folders above would lead astray.
    pub fn require_reachable(&self) -> Result<()> {
        self.require_absolute()?;
        Place::entry(self).map(drop)
    }

    /// Without a final slash, which would make the system look through a symlink.
    pub fn trimmed(&self) -> Self {
        Self(self.components().collect())
    }

    /// What is at the path itself, even if that is a broken link.
    pub fn entry(&self) -> Option<fs::Metadata> {
        self.symlink_metadata().ok()
    }
}

impl FromValue for FilePath {
    fn from_value(value: Value) -> Result<Self, String> {
        String::from_value(value).map(|path| Self(expand_home(&path)))
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for FilePath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}

impl From<&FilePath> for Value {
    fn from(path: &FilePath) -> Self {
        path.0.as_path().into()
    }
}

pub fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|p| !p.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Takes out `.` and `..` without looking at the disk. Nothing may be left.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

/// Follows every symlink in a path, whoever owns it, and so is only for comparing and showing
/// paths. One that is to be used comes from [`super::follow`].
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for _ in 0..MAX_LINKS {
        let mut ancestors = path.ancestors();
        let Some(existing) = ancestors.find(|above| above.symlink_metadata().is_ok()) else {
            break;
        };
        let rest = path.strip_prefix(existing).into_iter().flatten();
        let with_rest = |start| rest.fold(start, |path: PathBuf, part| path.join(part));
        match (existing.canonicalize(), existing.read_link()) {
            (Ok(real), _) => return normalize(&with_rest(real)),
            (_, Ok(target)) => path = with_rest(folder_of(existing).join(target)),
            _ => break,
        }
    }
    path
}

/// Fails if replacing what is at `name` with a link to `target`, or with `target` itself, would
/// destroy that target. Symlinks such as `/bin` give one file two spellings.
pub fn check_distinct(name: &Path, target: &Path) -> Result<()> {
    let entry = |path: &Path| match path.file_name() {
        Some(last) => resolve(folder_of(path)).join(last),
        None => resolve(path),
    };
    let (replaced, mut next) = (entry(name), Some(entry(target)));
    for _ in 0..MAX_LINKS {
        let Some(step) = next else { break };
        if step.starts_with(&replaced) && replaced.symlink_metadata().is_ok() {
            let (name, target) = (name.display(), target.display());
            refuse!(
                "Refusing to replace {name}: {target} is inside it or is the same file, and would be lost"
            );
        }
        next = step
            .read_link()
            .ok()
            .map(|to| entry(&folder_of(&step).join(to)));
    }
    Ok(())
}

/// The paths that exist and match a shell pattern, sorted. A wildcard passes over hidden names.
pub fn glob(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wildcard = part.to_str().filter(|part| part.contains(['*', '?', '[']));
        let below = |folder: &PathBuf| match wildcard {
            Some(wildcard) => matches_in(folder, wildcard),
            None => vec![folder.join(part)],
        };
        found = found.iter().flat_map(below).collect();
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found.sort();
    found
}

fn matches_in(folder: &Path, wildcard: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(folder));
    let names = entries.into_iter().flatten().flatten();
    let names = names.map(|entry| entry.file_name()).filter(|name| {
        let name = name.to_string_lossy();
        (wildcard.starts_with('.') || !name.starts_with('.')) && pattern::glob(wildcard, &name)
    });
    names.map(|name| folder.join(name)).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn resolves_broken_links_and_survives_loops() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        symlink("second/x", root.join("first")).unwrap();
        symlink("nowhere", root.join("second")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        assert_eq!(resolve(&root.join("first/y")), root.join("nowhere/x/y"));
        assert_eq!(resolve(&root.join("loop")), root.join("loop"));
    }
}
