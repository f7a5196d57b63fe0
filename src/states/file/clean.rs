//! `clean: True`, and the patterns that choose files in a tree.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::refuse;
use crate::states::Context;
use crate::system::passwd::expand_home;
use crate::system::{Result, files};
use crate::value::Value;
use crate::value::arguments::FromValue;
use crate::value::pattern::{self, Flags, Regex};

/// A glob, or after `E@` a regular expression.
pub enum Pattern {
    Glob(String),
    Regex(Box<Regex>),
}

impl FromValue for Pattern {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        match text
            .strip_prefix("E@")
            .map(|regex| Regex::new(regex, Flags::default()))
        {
            Some(Ok(regex)) => Ok(Self::Regex(regex.into())),
            Some(Err(error)) => Err(format!("is no regular expression: {error}")),
            None => Ok(Self::Glob(text)),
        }
    }
}

pub fn matches_any(patterns: &[Pattern], path: &str) -> Result<bool> {
    for pattern in patterns {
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

/// What each `file.recurse` of this run manages, by its directory.
#[derive(Default)]
pub struct ManagedTrees(pub RefCell<HashMap<PathBuf, Vec<PathBuf>>>);

/// What cleaning a directory removes, each folder before its contents. It spares `managed`, what
/// required states manage, what the patterns match, and the folders that hold any of those.
pub fn strays(
    context: &Context,
    top: &Path,
    managed: &[PathBuf],
    exclude: &[Pattern],
) -> Result<Vec<PathBuf>> {
    if files::resolve(top).parent().is_none() {
        refuse!("Refusing to clean \"/\"");
    }
    let trees = context.note::<ManagedTrees>();
    let trees = trees.0.borrow();
    let required = context.required_paths.iter();
    let required: Vec<_> = required
        .map(|p| files::normalize(&expand_home(p)))
        .collect();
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
    for entry in files::walk(top, None) {
        let (path, _) = entry?;
        let below = path.strip_prefix(top).unwrap_or(&path).to_string_lossy();
        if named.contains(&path)
            || whole.iter().any(|folder| path.starts_with(folder))
            || matches_any(exclude, &below)?
        {
            spared.extend(path.ancestors().skip(1).map(Path::to_owned));
        } else {
            strays.push(path);
        }
    }
    // A folder that a preview has not filled yet will hold managed files too.
    spared.extend(
        named
            .iter()
            .flat_map(|path| path.ancestors())
            .map(Path::to_owned),
    );
    strays.retain(|path| !spared.contains(path));
    Ok(strays)
}

/// Removes them, and lists those that did not go with their folder.
pub fn remove(strays: &[PathBuf]) -> Result<Vec<Value>> {
    let mut removed = Vec::new();
    for path in strays {
        if files::remove(path)? {
            removed.push(path.as_path().into());
        }
    }
    Ok(removed)
}
