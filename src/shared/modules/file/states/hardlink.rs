//! `file.hardlink`.

use std::os::unix::fs::MetadataExt;

use crate::modules::Plan;
use crate::modules::file::{Access, effects};
use crate::protocol::Outcome;
use crate::system::files::{FilePath, Mode, Place, check_distinct, folder_of};
use crate::system::{IoContext, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Gives a file a second name.
    ///
    /// ```yaml
    /// /srv/jail/etc/resolv.conf:
    ///   file.hardlink:
    ///     - target: /etc/resolv.conf
    /// ```
    pub struct Hardlink {
        /// The new name.
        name: FilePath,
        /// The file.
        target: FilePath,
        /// Replaces a file that is in the way and has no other name.
        force: bool = false,
        /// Creates missing directories above the new name.
        makedirs: bool = false,
        /// The owner of those directories.
        user | "owner": Option<Value>,
        /// Their group.
        group: Option<Value>,
        /// Their mode.
        dir_mode: Option<Mode>,
    }
}

pub fn hardlink(_: &Observe, state: Hardlink) -> Result<Plan> {
    let (name, target) = (state.name, state.target);
    name.require_reachable()?;
    if !target.is_absolute() {
        refuse!("Specified target {target} is not an absolute path");
    }
    target.require_reachable()?;
    let Some(wanted) = target.entry() else {
        refuse!("Target {target} for hard link does not exist");
    };
    if target.is_dir() {
        refuse!("Unable to hard link from directory {target}");
    }
    if name.is_dir() {
        refuse!("Unable to hard link to directory {name}");
    }

    let mut changes = Map::new();
    let mut comment = format!("Created new hard link {name} -> {target}");
    let preview = match name.entry() {
        None => Outcome::pending(format!("Hard link {name} to {target} is set for creation"))
            .with_changes(map! {"new" => &name}),
        Some(found) if (found.dev(), found.ino()) == (wanted.dev(), wanted.ino()) => {
            return Ok(Plan::unchanged_with_preview(
                format!("Target of hard link {name} is already pointing to {target}"),
                format!("The hard link {name} is presently targetting {target}"),
            ));
        }
        Some(found) if found.nlink() > 1 => {
            comment = format!("Set target of hard link {name} -> {target}");
            let comment = format!("Link {name} target is set to be changed to {target}");
            Outcome::pending(comment).with_changes(map! {"change" => &name})
        }
        Some(_) if state.force => {
            changes.insert("forced", "File for hard link was forcibly replaced");
            Outcome::pending(format!(
                "The file or directory {name} is set for removal to make way for a new hard link \
                 targeting {target}"
            ))
        }
        Some(_) => refuse!("File exists where the hard link {name} should be"),
    };
    check_distinct(&name, &target)?;
    changes.insert("new", &name);

    let folders = Access::new(state.user, state.group, state.dir_mode).or_default_owner();
    let effect = effects::replacing(&name, &target.as_os_str());
    Ok(Plan::change(preview, move |machine| {
        let folder = folder_of(&name);
        if !state.makedirs && !folder.is_dir() {
            let folder = folder.display();
            refuse!("Directory {folder} for hard link is not present");
        }
        machine.make_folders(folder, folders.attributes()?)?;
        machine.replace_entry(&name, |new| {
            new.make_hard_link(&Place::entry(&target)?)
                .doing("link", &name)
        })?;
        Ok(Outcome::succeeded(comment).with_changes(changes))
    })
    .touching([effect]))
}
