//! `clean: True`, and the patterns that choose files in a tree.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::declare::FromValue;
use crate::refuse;
use crate::system::files::{self, Mounts};
use crate::system::passwd::expand_home;
use crate::system::text::Limit;
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::value::pattern::{self, Flags, Regex};

/// A glob, or after `E@` a regular expression.
pub enum Pattern {
    Glob(String),
    Regex(Box<Regex>),
}

impl FromValue for Pattern {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let Some(regex) = text.strip_prefix("E@") else {
            return Ok(Self::Glob(text));
        };
        match Regex::new(regex, Flags::default()) {
            Ok(regex) => Ok(Self::Regex(regex.into())),
            Err(error) => Err(format!("is no regular expression: {error}")),
        }
    }
}

pub type Patterns = Limit<Vec<Pattern>>;

pub fn matches_any(patterns: &Patterns, path: &str) -> Result<bool> {
    for pattern in patterns.get().into_iter().flatten() {
        let matches = match pattern {
            Pattern::Glob(glob) => pattern::glob(glob, path),
            Pattern::Regex(regex) => regex.search(path)?.is_some(),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `exclude_pat` names a path on the host. A folder may be written with a final slash.
pub fn is_excluded(patterns: &Patterns, top: &Path, path: &Path, is_folder: bool) -> Result<bool> {
    let below = path.strip_prefix(top).unwrap_or(path).to_string_lossy();
    Ok(matches_any(patterns, &below)?
        || (is_folder && matches_any(patterns, &format!("{below}/"))?))
}

/// What each `file.recurse` of this run manages, by its directory.
#[derive(Default)]
pub struct ManagedTrees(pub RefCell<HashMap<PathBuf, Vec<PathBuf>>>);

/// What cleaning a directory removes, each folder before its contents. It spares `managed`, what
/// required states manage, what the patterns match with all that is in it, what lies below
/// `maxdepth` levels of folders, and the folders that hold any of those.
pub fn strays(
    machine: &Observe,
    required: &[String],
    top: &Path,
    managed: &[PathBuf],
    exclude: &Patterns,
    maxdepth: Option<usize>,
) -> Result<Vec<PathBuf>> {
    if files::resolve(top).parent().is_none() {
        refuse!("Refusing to clean \"/\"");
    }
    let trees = machine.note::<ManagedTrees>();
    let trees = trees.0.borrow();
    let required = Vec::from_iter(required.iter().map(|p| files::normalize(&expand_home(p))));
    let mut named: HashSet<_> = managed.iter().chain(&required).collect();
    let mut whole = Vec::new();
    for path in required.iter().filter(|path| path.starts_with(top)) {
        match trees.get(path) {
            Some(tree) => named.extend(tree),
            None if path.is_dir() => whole.push(path),
            None => {}
        }
    }

    let mut strays = Vec::new();
    let mut spared = HashSet::new();
    let mounts = Mounts::below(top)?;
    let mut walk = files::walk(top, None);
    while let Some(entry) = walk.next() {
        let (path, found) = entry?;
        let depth = path.iter().count().saturating_sub(top.iter().count() + 1);
        let is_spared_whole = whole.iter().any(|folder| path.starts_with(folder))
            || maxdepth.is_some_and(|deepest| depth > deepest)
            || is_excluded(exclude, top, &path, found.is_dir())?;
        if is_spared_whole {
            walk.skip_contents();
        }
        if is_spared_whole || named.contains(&path) {
            spared.extend(path.ancestors().skip(1).map(Path::to_owned));
        } else {
            strays.push(path);
        }
    }
    // A folder that a preview has not filled yet will hold managed files too.
    let holders = named.iter().flat_map(|path| path.ancestors());
    spared.extend(holders.map(Path::to_owned));
    strays.retain(|path| !spared.contains(path));
    for path in &strays {
        exclude.forbid_blank("exclude_pat", "`clean` would spare nothing")?;
        let hint = "Name it in `exclude_pat`, or unmount it";
        mounts.keep_out(path, "clean away", hint)?;
    }
    Ok(strays)
}

/// Removes them, and lists those that did not go with their folder.
pub fn remove(machine: &Act, strays: &[PathBuf]) -> Result<Vec<Value>> {
    let mut removed = Vec::new();
    for path in strays {
        if machine.remove(path)? {
            removed.push(path.as_path().into());
        }
    }
    Ok(removed)
}
