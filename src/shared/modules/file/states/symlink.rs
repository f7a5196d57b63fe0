//! `file.symlink`.

use std::path::{Path, PathBuf};

use crate::modules::Plan;
use crate::modules::file::{Access, effects};
use crate::protocol::Outcome;
use crate::system::files::{Attributes, FilePath, Mode, check_distinct, folder_of, normalize};
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

arguments! {
    /// Makes a symlink, or points an existing one elsewhere in one step.
    ///
    /// ```yaml
    /// /etc/nginx/sites-enabled/shop:
    ///   file.symlink:
    ///     - target: ../sites-available/shop
    /// ```
    #[derive(Default)]
    pub struct Symlink {
        /// The link.
        pub name: FilePath,
        /// What it points to, which need not exist.
        pub target: PathBuf,
        /// Removes a file or directory that is in the way, of the link or of the backup.
        pub force: bool = false,
        /// Where to move what is in the way: an absolute path, or a name in the same directory.
        pub backupname: Option<PathBuf>,
        /// Creates missing directories above the link.
        pub makedirs: bool = false,
        /// The link's owner. By default, the user that salina runs as.
        pub user | "owner": Option<Value>,
        /// The link's group. By default, the owner's.
        pub group: Option<Value>,
        /// The mode of the directories that `makedirs` creates.
        pub mode: Option<Mode>,
        /// Replaces a file that is in the way, but no directory.
        pub atomic: bool = false,
        /// Keeps an existing link's owner and group where none is given.
        pub inherit_user_and_group: bool = false,
    }
    ignores [
        "follow_symlinks", "disallow_copy_and_unlink", "win_owner", "win_perms", "win_deny_perms",
        "win_inheritance",
    ]
}

pub fn validate(state: &Symlink) -> Result<()> {
    state.name.require_absolute()
}

pub fn symlink(_: &Observe, mut state: Symlink) -> Result<Plan> {
    state.name.require_reachable()?;
    state.name = state.name.trimmed();
    let (name, target) = (&state.name, state.target.display());
    let found = name.entry();
    let link = found.as_ref().filter(|found| found.is_symlink());

    let mut access = Access::new(state.user.take(), state.group.take(), state.mode);
    if let Some(link) = link.filter(|_| state.inherit_user_and_group) {
        access = access.or_owner_of(&Attributes::of(link));
    }
    let access = access.or_default_owner();

    let mut preview = if let Some(link) = link {
        if normalize(&name.read_link().doing("read", name)?) == normalize(&state.target) {
            return Ok(plan_ownership(state.name, access, link));
        }
        let comment = format!("Link {name} target is set to be changed to {target}");
        Outcome::pending(comment).with_changes(map! {"change" => name})
    } else if let Some(found) = found {
        if !state.force && state.backupname.is_none() && (found.is_dir() || !state.atomic) {
            let kind = if found.is_dir() { "Directory" } else { "File" };
            refuse!("{kind} exists where the symlink {name} should be");
        }
        state.backupname = state.backup_path()?;
        Outcome::pending(format!(
            "The file or directory {name} is set for removal to make way for a new symlink \
             targeting {target}"
        ))
    } else {
        Outcome::pending(format!("Symlink {name} to {target} is set for creation"))
            .with_changes(map! {"new" => name})
    };
    check_distinct(name, &folder_of(name).join(&state.target))?;
    match folder_of(name) {
        folder if folder.is_dir() => {}
        folder if state.makedirs => {
            preview.comment += &format!("\n{} will be created", folder.display());
        }
        folder => preview.comment += &format!("\n{}", no_folder(folder)),
    }
    let after = (state.target.as_os_str(), access.fingerprint());
    let mut touched = vec![effects::replacing(name, &after)];
    touched.extend(state.backupname.as_deref().map(effects::removing));
    Ok(Plan::change(preview, move |machine| state.create(machine, &access)).touching(touched))
}

fn no_folder(folder: &Path) -> String {
    format!("Directory {} for symlink is not present", folder.display())
}

fn plan_ownership(name: FilePath, access: Access, link: &std::fs::Metadata) -> Plan {
    let owner = access.owner();
    let present = format!("The symlink {name} is present");
    if access.drift(link).is_empty() {
        let comment = format!("Symlink {name} is present and owned by {owner}");
        return Plan::unchanged_with_preview(comment, present);
    }
    let old = Access::default().or_owner_of(&Attributes::of(link)).owner();
    let preview = Outcome::pending(format!(
        "{present}, but the ownership of the symlink would be changed from {old} to {owner}"
    ));
    let effect = effects::owning(&name, &access);
    let preview = preview.with_changes(map! {"ownership" => old});
    Plan::change(preview, move |machine| {
        access.attributes()?.apply(machine, &name)?;
        let comment = format!("Set ownership of symlink {name} to {owner}");
        Ok(Outcome::succeeded(comment).with_changes(map! {"ownership" => owner}))
    })
    .touching([effect])
}

impl Symlink {
    fn backup_path(&self) -> Result<Option<PathBuf>> {
        let Some(given) = &self.backupname else {
            return Ok(None);
        };
        if !given.is_absolute() && given.file_name() != Some(given.as_os_str()) {
            let given = given.display();
            refuse!("Backupname must be an absolute path or a file name: {given}");
        }
        let backup = FilePath(folder_of(&self.name).join(given));
        if backup.entry().is_some() && !self.force {
            refuse!(
                "Symlink & backup dest exists and Force not set. {} -> {} - backup: {backup}",
                self.name,
                self.target.display()
            );
        }
        Ok(Some(backup.0))
    }

    fn create(&self, machine: &Act, access: &Access) -> Result<Outcome> {
        let name = &self.name;
        let attributes = access.attributes()?;
        if !self.makedirs && !folder_of(name).is_dir() {
            refuse!("{}", no_folder(folder_of(name)));
        }
        machine.make_folders(folder_of(name), attributes)?;
        machine.replace_entry(name, |new| {
            new.make_symlink(&self.target).doing("create", name)?;
            attributes.apply_at(new)?;
            match &self.backupname {
                Some(backup) if name.exists() && !name.is_symlink() => {
                    machine.relocate(name, backup)
                }
                _ => Ok(()),
            }
        })?;
        let comment = format!("Created new symlink {name} -> {}", self.target.display());
        Ok(Outcome::succeeded(comment).with_changes(map! {"new" => name}))
    }
}
