//! `file.absent`, `exists`, `missing`, `pruned` and `touch`: whether a path is there at all.

use std::os::unix::fs::MetadataExt;

use crate::modules::Plan;
use crate::modules::file::effects;
use crate::modules::file::prune::Pruning;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::files::{self, Attributes, FilePath};
use crate::system::text::Limit;
use crate::system::{Act, Observe, Result};
use crate::{arguments, map, refuse};

arguments! {
    /// Removes a file, a whole directory, or a symlink but never what it points to. A directory
    /// that is or holds a mount point is refused.
    ///
    /// ```yaml
    /// /etc/nginx/sites-enabled/default:
    ///   file.absent
    /// ```
    pub struct Absent {
        /// The path. Wildcards in it are ordinary characters.
        name: FilePath,
    }
}

pub fn validate_absent(Absent { name }: &Absent) -> Result<()> {
    name.require_absolute()?;
    if name.file_name().is_none() {
        refuse!("Refusing to make \"{name}\" absent");
    }
    Ok(())
}

pub fn absent(_: &Observe, Absent { name }: Absent) -> Result<Plan> {
    name.require_reachable()?;
    let (kind, title) = match name.trimmed().entry() {
        None => return Ok(Plan::unchanged(format!("File {name} is not present"))),
        Some(found) if found.is_dir() => ("directory", "Directory"),
        Some(_) => ("file", "File"),
    };
    let preview = format!("{title} {name} is set for removal");
    observed!(files::check_removal(&name), "{preview}");
    let effect = effects::removing(&name.trimmed());
    let changes = map! {"removed" => &name};
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    let plan = Plan::change(preview, move |machine| {
        machine.remove(&name)?;
        Ok(Outcome::succeeded(format!("Removed {kind} {name}")).with_changes(changes))
    });
    Ok(plan.touching([effect]))
}

arguments! {
    /// Removes a directory if it is empty, or the empty directories in a tree. It removes no file.
    ///
    /// ```yaml
    /// /srv/app/uploads:
    ///   file.pruned:
    ///     - ignore_errors: True
    ///     - older_than: 7
    /// ```
    pub struct Pruned {
        /// The directory.
        name: FilePath,
        /// Removes the empty directories below it first.
        recurse: bool = false,
        /// The same, and a directory that is not empty is no failure.
        ignore_errors: bool = false,
        /// Spares directories that have changed within this many days.
        older_than: Limit<u32> = None,
    }
}

pub fn pruned(_: &Observe, state: Pruned) -> Result<Plan> {
    let name = state.name;
    name.require_absolute()?;
    if !name.is_dir() {
        return Ok(Plan::unchanged(format!("Directory {name} is not present")));
    }
    let recurse = state.recurse || state.ignore_errors;
    let mut pruning = Pruning::find(&name, recurse, &state.older_than)?;
    if state.ignore_errors {
        pruning.errors.clear();
    }
    if pruning.empty.is_empty() && pruning.errors.is_empty() {
        return Ok(Plan::unchanged(format!("Nothing to prune in {name}")));
    }
    let preview = Outcome::pending(format!("Directory {name} is set for removal"));
    let preview = preview.with_changes(map! {"deleted" => &name});
    let effect = effects::cleaning(&name.trimmed(), &pruning.empty);
    let plan = Plan::change(preview, move |machine| {
        pruning.remove(machine);
        Ok(if !pruning.errors.is_empty() {
            Outcome::failed(format!("Failed to remove directory {name}"))
                .with_changes(pruning.report())
        } else if recurse {
            let comment = format!("Recursively removed empty directories under {name}");
            Outcome::succeeded(comment).with_changes(map! {"deleted" => pruning.deleted()})
        } else {
            Outcome::succeeded(format!("Removed directory {name}"))
                .with_changes(map! {"deleted" => &name})
        })
    });
    Ok(plan.touching([effect]))
}

arguments! {
    /// Fails unless a path exists. Changes nothing.
    ///
    /// ```yaml
    /// /etc/ssl/private/site.key:
    ///   file.exists
    /// ```
    pub struct Exists {
        /// The path.
        name: FilePath,
    }
}

pub fn exists(_: &Observe, Exists { name }: Exists) -> Result<Plan> {
    if !name.exists() {
        refuse!("Specified path {name} does not exist");
    }
    Ok(Plan::unchanged(format!("Path {name} exists")))
}

arguments! {
    /// Fails if a path exists. Changes nothing.
    ///
    /// ```yaml
    /// /etc/nologin:
    ///   file.missing
    /// ```
    pub struct Missing {
        /// The path.
        name: FilePath,
    }
}

pub fn missing(_: &Observe, Missing { name }: Missing) -> Result<Plan> {
    if name.as_os_str().is_empty() {
        refuse!("Must provide name to file.missing");
    }
    if name.exists() {
        refuse!("Specified path {name} exists");
    }
    Ok(Plan::unchanged(format!("Path {name} is missing")))
}

arguments! {
    /// Creates an empty file, or sets the times of what is there. With no times, on every run.
    ///
    /// ```yaml
    /// /var/lib/app/restart.txt:
    ///   file.touch:
    ///     - makedirs: True
    /// ```
    pub struct Touch {
        /// The path.
        name: FilePath,
        /// The time of last access, in seconds since 1970.
        atime: Option<i64>,
        /// The time of last change, in seconds since 1970.
        mtime: Option<i64>,
        /// Creates missing directories above the file.
        makedirs: bool = false,
    }
}

pub fn touch(_: &Observe, state: Touch) -> Result<Plan> {
    let name = state.name;
    name.require_absolute()?;
    files::follow(&name)?;
    let (preview, outcome) = match name.metadata() {
        Err(_) => (
            Outcome::pending(format!("File {name} is set to be created")),
            Outcome::succeeded(format!("Created empty file {name}"))
                .with_changes(map! {"new" => &name}),
        ),
        Ok(found) => {
            let is_right = |wanted: Option<i64>, now| wanted.is_none_or(|wanted| wanted == now);
            let are_right =
                is_right(state.atime, found.atime()) && is_right(state.mtime, found.mtime());
            if are_right && state.atime.or(state.mtime).is_some() {
                let comment = format!("File {name} exists and has the correct times");
                return Ok(Plan::unchanged(comment));
            }
            let kind = if found.is_dir() { "directory" } else { "file" };
            (
                Outcome::pending(format!("Times set to be updated on file {name}")),
                Outcome::succeeded(format!("Updated times on {kind} {name}"))
                    .with_changes(map! {"touched" => &name}),
            )
        }
    };
    let preview = preview.with_changes(outcome.changes.clone());
    let effect = effects::touching(&name, (state.atime, state.mtime));
    Ok(Plan::change(preview, move |machine| {
        make_parent(machine, &name, state.makedirs)?;
        machine.touch(&name, state.atime, state.mtime)?;
        Ok(outcome)
    })
    .touching([effect]))
}

/// Makes sure of the directory that a new file is to stand in.
pub fn make_parent(machine: &Act, name: &FilePath, makedirs: bool) -> Result<()> {
    let folder = files::folder_of(name);
    if !makedirs && !folder.is_dir() {
        refuse!("Directory not present to touch file {name}");
    }
    machine.make_folders(folder, Attributes::default())
}
