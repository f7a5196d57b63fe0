//! Reading a project as it was at a git revision, from a copy of its repository's files.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Config, places};

/// Leads each path into the repository to the copy. Both folders are free of symlinks.
#[derive(Clone)]
pub struct Revision {
    pub repository: PathBuf,
    pub copy: PathBuf,
    /// The settings of the working tree, under which the hosts' grains are cached.
    pub working: Arc<Config>,
}

impl Revision {
    /// Where `path` was at the revision. One that leads out of the repository stays outside.
    pub fn place(&self, path: &Path) -> PathBuf {
        let mut path = places::absolute(path);
        if let Ok(below) = path.strip_prefix(&self.copy) {
            path = self.repository.join(below);
        }
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(real.pop()),
                part => real.push(part),
            }
            // A link from outside may lead in. One inside is the working tree's, and is not followed.
            if !real.starts_with(&self.repository) {
                real = real.canonicalize().unwrap_or(real);
            }
        }
        match real.strip_prefix(&self.repository) {
            Ok(below) => places::absolute(&self.copy.join(below)),
            Err(_) => path,
        }
    }

    /// Makes a command or an argument name the copy's files.
    pub fn point_at_copy(&self, text: &mut String) {
        self.point_at_repository(text);
        replace_folder(text, &self.repository, &self.copy);
    }

    /// Makes what was rendered from the copy read as if it had been from the repository.
    pub fn point_at_repository(&self, text: &mut String) {
        replace_folder(text, &self.copy, &self.repository);
    }
}

fn replace_folder(text: &mut String, old: &Path, new: &Path) {
    let (old, new) = (old.to_string_lossy(), new.to_string_lossy());
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let is_whole = |at: &usize| {
        !text[..*at].ends_with(is_in_name) && !text[at + old.len()..].starts_with(is_in_name)
    };
    let starts = text.match_indices(&*old).map(|(at, _)| at);
    for at in Vec::from_iter(starts.filter(is_whole)).into_iter().rev() {
        text.replace_range(at..at + old.len(), &new);
    }
}

pub(super) fn place(revision: Option<&Revision>, path: PathBuf) -> PathBuf {
    match revision {
        Some(revision) => revision.place(&path),
        None => path,
    }
}
