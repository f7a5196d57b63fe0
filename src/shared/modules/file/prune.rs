//! Removing empty directories, for the function and the state alike.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::system::files::{self, FilePath, Mounts, folder_of};
use crate::system::text::Limit;
use crate::system::{Act, IoContext, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

#[derive(Default)]
pub struct Pruning {
    /// The directories that go, each before the one that holds it.
    pub empty: Vec<PathBuf>,
    /// Those that cannot, and why.
    pub errors: Vec<(PathBuf, String)>,
}

impl Pruning {
    pub fn find(top: &FilePath, recurse: bool, older_than: &Limit<u32>) -> Result<Self> {
        top.require_reachable()?;
        older_than.forbid_blank("older_than", "new directories would go too")?;
        let top = top.trimmed();
        let Some(found) = top.entry().filter(|found| found.is_dir()) else {
            refuse!("A valid directory was not specified: {top}");
        };
        if files::resolve(&top).parent().is_none() {
            refuse!("Refusing to prune \"/\". Is a variable in the name empty?");
        }
        let mounts = Mounts::below(&top)?;
        let (mut folders, mut occupied) = (vec![(top.0.clone(), found)], HashSet::new());
        let mut walk = files::walk(&top, (!recurse).then_some(1));
        while let Some(entry) = walk.next() {
            let (path, found) = entry?;
            if recurse && found.is_dir() && mounts.holding(&path).is_none() {
                folders.push((path, found));
            } else {
                walk.skip_contents();
                occupied.insert(folder_of(&path).to_owned());
            }
        }

        let days = older_than.get().filter(|days| **days > 0);
        let least_age = days.map(|days| Duration::from_secs(u64::from(*days) * 86_400));
        let (mut pruning, mut changed) = (Self::default(), HashSet::new());
        for (path, found) in folders.into_iter().rev() {
            let above = folder_of(&path).to_owned();
            let age = found.modified().ok().and_then(|time| time.elapsed().ok());
            // A directory that loses a member has just changed.
            if least_age.is_some() && (age < least_age || changed.contains(&path)) {
                occupied.insert(above);
            } else if occupied.contains(&path) {
                occupied.insert(above);
                pruning.errors.push((path, "Directory not empty".into()));
            } else {
                changed.insert(above);
                pruning.empty.push(path);
            }
        }
        Ok(pruning)
    }

    /// A directory that has been filled meanwhile joins the errors.
    pub fn remove(&mut self, machine: &Act) {
        let remove = |path: &Path| machine.entry(path)?.remove_folder().doing("remove", path);
        self.empty.retain(|path| {
            let failure = remove(path).err();
            let failure = failure.map(|error| self.errors.push((path.clone(), error.to_string())));
            failure.is_none()
        });
    }

    pub fn deleted(&self) -> Value {
        let mut paths = Vec::from_iter(self.empty.iter().map(PathBuf::as_path));
        paths.sort();
        paths.into_iter().collect()
    }

    pub fn report(&self) -> Map {
        let pair = |(path, why): &(PathBuf, String)| vec![Value::from(&**path), why.into()];
        let errors: Value = self.errors.iter().map(pair).collect();
        map! {"deleted" => self.deleted(), "errors" => errors}
    }
}
