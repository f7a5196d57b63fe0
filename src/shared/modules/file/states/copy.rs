//! `file.copy` and `file.rename`: from one place on the host to another.

use std::path::Path;

use crate::modules::Plan;
use crate::modules::file::{Access, effects};
use crate::protocol::Outcome;
use crate::system::files::{self, Attributes, FilePath, Mode, folder_of};
use crate::system::source::Content;
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

arguments! {
    /// Copies a file or a directory that is on the host.
    ///
    /// ```yaml
    /// /etc/app.conf:
    ///   file.copy:
    ///     - source: /usr/share/doc/app/app.conf.example
    /// ```
    pub struct Copy {
        /// The copy.
        name: FilePath,
        /// The original.
        source: FilePath,
        /// Replaces what is there, if it differs.
        force: bool = false,
        /// Creates missing directories above the copy.
        makedirs: bool = false,
        /// Gives the copy the original's owner, group and mode.
        preserve: bool = false,
        /// The copy's owner. By default, the user that salina runs as.
        user | "owner": Option<Value>,
        /// The copy's group. By default, the owner's.
        group: Option<Value>,
        /// The copy's mode. By default, the original's.
        mode: Option<Mode>,
        /// The mode of the directories that `makedirs` creates.
        dir_mode: Option<Mode>,
        /// If `name` is a directory, puts the copy in it.
        subdir: bool = false,
    }
}

pub fn copy(machine: &Observe, state: Copy) -> Result<Plan> {
    let (mut name, source) = (state.name, state.source);
    name.require_reachable()?;
    let Ok(original) = source.metadata() else {
        refuse!("Source file \"{source}\" is not present");
    };
    let real_source = files::follow(&source)?;
    let comment = format!("Copied \"{source}\" to \"{name}\"");
    if state.subdir && name.is_dir() {
        name.0.push(source.file_name().unwrap_or_default());
        name.require_reachable()?;
    }
    let kept = Attributes::of(&original);
    let kept_mode = kept.mode.map(Mode);
    let access = match state.preserve {
        true => Access::new(None, None, kept_mode).or_owner_of(&kept),
        false => Access::new(state.user, state.group, state.mode.or(kept_mode)).or_default_owner(),
    };
    if let Some(found) = name.trimmed().entry() {
        if !state.force {
            return Ok(not_overwritten(&name));
        }
        if access.drift(&found).is_empty() && is_copy(machine, &real_source, &name.trimmed())? {
            let comment = format!("The target file \"{name}\" is the same as \"{source}\"");
            return Ok(Plan::unchanged(comment));
        }
        if real_source.starts_with(files::resolve(&name)) && found.is_dir() {
            refuse!("{source} is inside {name}");
        }
    }

    let after = (effects::condition(&real_source), access.fingerprint());
    let effect = effects::replacing(&name.trimmed(), &after);
    let preview = format!("File \"{source}\" is set to be copied to \"{name}\"");
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let wanted = access.attributes()?;
        let folders = access.for_folders(state.dir_mode).attributes()?;
        make_parent(machine, &name, state.makedirs, folders)?;
        let is_new = name.trimmed().entry().is_none();
        if !is_new {
            // The old one cannot be brought back if labelling turns out not to work.
            machine.label(std::slice::from_ref(&name.0))?;
        }
        machine.replace_entry(&name.trimmed(), |new| {
            machine.copy(&source, new.path(), &|original| Attributes {
                mode: original.mode,
                ..if state.preserve { original } else { wanted }
            })?;
            wanted.apply_at(new)?;
            let synced = new.open_to_read().and_then(|file| file.sync_all());
            synced.doing("write", &name)
        })?;
        let below = files::walk(&name, None).flatten().map(|(path, _)| path);
        let copies = Vec::from_iter(below.chain([name.0.clone()]));
        match is_new {
            true => machine.label_new(copies)?,
            false => machine.label(&copies)?,
        }
        let mut changes = map! {&name => &source};
        if !state.preserve {
            changes.extend(access.drift_from_new(&name, kept.mode.unwrap_or_default()));
        }
        Ok(Outcome::succeeded(comment).with_changes(changes))
    })
    .touching([effect]))
}

/// Whether `copy` has the same files, with the same content, as `original`.
fn is_copy(machine: &Observe, original: &Path, copy: &Path) -> Result<bool> {
    let is_same = |original: &Path, copy: &Path| -> Result<bool> {
        let kind = |path: &Path| path.symlink_metadata().map(|found| found.file_type()).ok();
        Ok(match kind(original) {
            theirs if theirs != kind(copy) => false,
            Some(kind) if kind.is_file() => Content::open(original)?.is_in(machine, copy)?,
            _ => original.read_link().ok() == copy.read_link().ok(),
        })
    };
    if !is_same(original, copy)? {
        return Ok(false);
    }
    let mut count = 0;
    for entry in files::walk(original, None) {
        let (path, _) = entry?;
        let below = path.strip_prefix(original).unwrap_or(&path);
        if !is_same(&path, &copy.join(below))? {
            return Ok(false);
        }
        count += 1;
    }
    Ok(files::walk(copy, None).count() == count)
}

arguments! {
    /// Moves a file or a directory, if it is still in its old place.
    ///
    /// ```yaml
    /// /etc/motd.orig:
    ///   file.rename:
    ///     - source: /etc/motd
    /// ```
    pub struct Rename {
        /// The new place.
        name: FilePath,
        /// The old place.
        source: FilePath,
        /// Replaces what is in the new place.
        force: bool = false,
        /// Creates missing directories above the new place.
        makedirs: bool = false,
    }
}

pub fn rename(_: &Observe, state: Rename) -> Result<Plan> {
    let (name, source) = (state.name, state.source);
    name.require_reachable()?;
    if source.as_os_str().is_empty() {
        refuse!("`source` is empty");
    }
    files::Place::entry(&source)?;
    if source.entry().is_none() {
        let comment = format!("Source file \"{source}\" has already been moved out of place");
        return Ok(Plan::unchanged(comment));
    }
    if name.entry().is_some() && !state.force {
        return Ok(not_overwritten(&name));
    }
    let arrival = effects::replacing(&name.trimmed(), &source.as_os_str());
    let departure = effects::removing(&source.trimmed());
    files::check_distinct(&name, &source)?;
    let preview = format!("File \"{source}\" is set to be moved to \"{name}\"");
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        make_parent(machine, &name, state.makedirs, Attributes::default())?;
        machine.relocate(&source.trimmed(), &name.trimmed())?;
        let comment = format!("Moved \"{source}\" to \"{name}\"");
        Ok(Outcome::succeeded(comment).with_changes(map! {&name => &source}))
    })
    .touching([arrival, departure]))
}

fn not_overwritten(name: &FilePath) -> Plan {
    Plan::unchanged(format!(
        "The target file \"{name}\" exists and will not be overwritten"
    ))
}

fn make_parent(machine: &Act, name: &Path, makedirs: bool, attributes: Attributes) -> Result<()> {
    let folder = folder_of(name);
    if !makedirs && !folder.is_dir() {
        refuse!("The target directory {} is not present", folder.display());
    }
    machine.make_folders(folder, attributes)
}
