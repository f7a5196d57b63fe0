//! `file.directory`.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::declare::{FromValue, Role};
use crate::modules::file::clean::{self, Patterns, is_excluded};
use crate::modules::file::{Access, effects};
use crate::modules::{Context, Plan};
use crate::protocol::Outcome;
use crate::system::files::{self, FilePath, Mode, Mounts};
use crate::system::text::Limit;
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Makes a directory, and can set the owner and mode of all that is in it or empty it.
    ///
    /// ```yaml
    /// /srv/app:
    ///   file.directory:
    ///     - user: app
    ///     - dir_mode: '0750'
    ///     - file_mode: '0640'
    ///     - recurse: [user, mode]
    /// ```
    #[derive(Default)]
    pub struct Directory {
        /// The directory.
        pub name: FilePath,
        /// The owner's name or ID.
        pub user | "owner": Option<Value>,
        /// The group's name or ID.
        pub group: Option<Value>,
        /// Which of `user`, `group` and `mode` hold below it too; `ignore_files`, `ignore_dirs`
        /// and `silent` may be added.
        pub recurse: Recursion,
        /// How many levels down that goes.
        pub max_depth: Limit<usize> = None,
        /// The mode of directories.
        pub dir_mode | "mode": Option<Mode>,
        /// The mode of the files below it. By default, `dir_mode`.
        pub file_mode: Option<Mode>,
        /// Creates missing directories above it.
        pub makedirs: bool = false,
        /// Removes all that is in it, bar what the states that this one requires manage.
        pub clean: bool = false,
        /// Globs, or regular expressions after `E@`, for what `clean` spares, a folder with its
        /// contents. `recurse` passes over a mount point that is named here.
        pub exclude_pat: Patterns = None,
        /// Sets the owner and mode of what symlinks point to, and not of the links.
        pub follow_symlinks: bool = false,
        /// Removes a file or symlink that is in the way.
        pub force: bool = false,
        /// Where to move such a file or symlink.
        pub backupname: Option<FilePath>,
        /// Whether a symlink to a directory will do.
        pub allow_symlink: bool = true,
        /// Leaves the owner and mode of the directory itself alone.
        pub children_only: bool = false,
    }
    ignores ["win_owner", "win_perms", "win_deny_perms", "win_inheritance", "win_perms_reset"]
}

/// The words of `recurse`.
#[derive(Default)]
pub struct Recursion(Vec<String>);

impl Recursion {
    const WORDS: &str = "user, group, mode, ignore_files, ignore_dirs, silent";

    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }

    /// The part of `access` that holds below the directory.
    fn inherited(&self, access: &Access, mode: Option<Mode>) -> Access {
        Access {
            user: access.user.clone().filter(|_| self.has("user")),
            group: access.group.clone().filter(|_| self.has("group")),
            mode: mode.filter(|_| self.has("mode")),
        }
    }
}

impl FromValue for Recursion {
    const ROLE: Role = Role::Optional;

    fn from_value(value: Value) -> Result<Self, String> {
        if !value.is_truthy() {
            return Ok(Self::default());
        }
        let words = Self(Vec::from_value(value)?);
        let is_known = |word: &String| Self::WORDS.split(", ").any(|known| known == word);
        if !words.0.iter().all(is_known) {
            return Err(format!("must be a list of {}", Self::WORDS));
        }
        if words.has("ignore_files") && words.has("ignore_dirs") {
            return Err("cannot have both ignore_files and ignore_dirs".into());
        }
        Ok(words)
    }

    fn from_null() -> Option<Self> {
        Some(Self::default())
    }
}

pub fn validate(state: &Directory) -> Result<()> {
    state.name.require_absolute()?;
    if state.max_depth.get().is_some() && state.clean {
        refuse!("Cannot specify both max_depth and clean");
    }
    Ok(())
}

pub fn directory(context: &Context, state: Directory) -> Result<Plan> {
    let required = state.clean.then(context.required_paths);
    plan(context, state, &required.unwrap_or_default())
}

pub fn plan(machine: &Observe, mut state: Directory, required: &[String]) -> Result<Plan> {
    state.name.require_reachable()?;
    state.name = state.name.trimmed();
    let access = Access::new(state.user.take(), state.group.take(), state.dir_mode);
    let obstacle = state.obstacle()?;
    if obstacle.is_some() || !state.name.is_dir() {
        return Ok(state.plan_creation(access, obstacle));
    }

    let is_root = files::follow(&state.name)?.parent().is_none();
    let gives_away = access.user.as_ref().is_some_and(|user| user.id != Some(0));
    if is_root && (gives_away || !state.recurse.0.is_empty()) {
        refuse!(
            "Refusing to give away \"/\" or to recurse from it. Is a variable in the name empty?"
        );
    }

    let repairs = state.repairs(&access)?;
    let (name, exclude) = (&state.name, &state.exclude_pat);
    let strays = match state.clean {
        true => clean::strays(machine, required, name, &[], exclude, None)?,
        false => Vec::new(),
    };
    let drifts = repairs.iter().map(|one| (&*one.path, one.drift.clone()));
    let removal = map! {"removed" => "Removed due to clean"};
    let removals = strays.iter().map(|path| (path.as_path(), removal.clone()));
    let mut changes: Map = drifts.chain(removals).collect();
    if changes.is_empty() {
        let comment = format!("The directory {name} is in the correct state");
        return Ok(Plan::unchanged(comment));
    }

    // A link that is followed may lead out of the folder.
    let (inside, beyond): (Vec<_>, _) = repairs.iter().partition(|one| one.target == one.path);
    let owning = |one: &Repair| effects::owning(&one.target, &one.access);
    let mut touched = Vec::from_iter(beyond.into_iter().map(owning));
    touched.push(effects::within(name, inside.into_iter().map(owning)));
    touched.push(effects::cleaning(name, &strays));
    Ok(Plan::change(preview(&changes), move |machine| {
        let name = &state.name;
        access.attributes()?;
        if state.recurse.has("silent") {
            changes = map! {"recursion" => "Changes silenced"};
        }
        for repair in repairs {
            repair.apply(machine)?;
            changes.extend(repair.drift);
        }
        let comment = if !strays.is_empty() {
            changes.insert("removed", clean::remove(machine, &strays)?);
            format!("Files cleaned from directory {name}")
        } else if state.children_only {
            format!("Directory {name}/* updated")
        } else {
            format!("Directory {name} updated")
        };
        Ok(Outcome::succeeded(comment).with_changes(changes))
    })
    .touching(touched))
}

fn preview(changes: &Map) -> Outcome {
    let mut comment = String::from("The following files will be changed:\n");
    for (path, drift) in changes {
        for (key, value) in drift.as_map().into_iter().flatten() {
            comment += &format!("{path}: {key} - {value}\n");
        }
    }
    Outcome::pending(comment).with_changes(changes.clone())
}

/// One path whose owner or mode is wrong.
struct Repair {
    path: PathBuf,
    /// The same, or what the link there points to.
    target: PathBuf,
    access: Access,
    drift: Map,
}

impl Repair {
    fn apply(&self, machine: &Act) -> Result<()> {
        let path = &self.target;
        match self.access.attributes()?.apply(machine, path) {
            // A busy directory, such as a spool, may have lost the file meanwhile.
            Err(_) if path.symlink_metadata().is_err() => Ok(()),
            applied => applied,
        }
    }
}

impl Directory {
    /// What stands in the directory's place and may be taken away: `File` or `Symlink`.
    fn obstacle(&self) -> Result<Option<&'static str>> {
        let name = &self.name;
        let kind = match name.entry() {
            None => return Ok(None),
            Some(found) if found.is_dir() => return Ok(None),
            Some(_) if name.is_dir() && self.allow_symlink && !self.force => return Ok(None),
            Some(found) if found.is_symlink() && !name.is_file() => "Symlink",
            Some(_) => "File",
        };
        match &self.backupname {
            _ if self.force => {}
            Some(backup) if backup.entry().is_some() => {
                refuse!("File exists where the backup target {backup} should go")
            }
            Some(_) => {}
            None => refuse!(
                "Specified location {name} exists and is a {}",
                kind.to_lowercase()
            ),
        }
        Ok(Some(kind))
    }

    fn plan_creation(self, access: Access, obstacle: Option<&'static str>) -> Plan {
        let name = self.name;
        let mut changes = map! {&name => map! {"directory" => "new"}};
        let mut preview = preview(&changes);
        let backup = self.backupname.filter(|_| obstacle.is_some());
        if let Some(backup) = &backup {
            preview.comment =
                format!("{name} would be backed up and replaced with a new directory");
            let foreseen = &mut preview.changes;
            foreseen.insert("backup", format!("{name} would be renamed to {backup}"));
            if backup.entry().is_some() {
                let forced = format!("Existing file at backup path {backup} would be removed");
                foreseen.insert("forced", forced);
            }
        } else if let Some(kind) = obstacle {
            let foreseen = format!("{kind} would be forcibly replaced");
            preview.changes.insert("forced", foreseen);
            changes.insert("forced", format!("{kind} was forcibly replaced"));
        }
        let mut touched = vec![effects::replacing(&name, &access.fingerprint())];
        touched.extend(backup.as_deref().map(effects::removing));
        Plan::change(preview, move |machine| {
            let attributes = access.attributes()?;
            if !self.makedirs && !files::folder_of(&name).is_dir() {
                refuse!("No directory to create {name} in");
            }
            if let Some(backup) = backup {
                machine.relocate(&name, &backup)?;
            } else if obstacle.is_some() {
                machine.entry(&name)?.remove_file().doing("remove", &name)?;
            }
            machine.make_folders(&name, attributes)?;
            Ok(Outcome::succeeded("").with_changes(changes))
        })
        .touching(touched)
    }

    fn repairs(&self, access: &Access) -> Result<Vec<Repair>> {
        let mut repairs = Vec::new();
        let mut check = |path: &Path, found: Metadata, access: &Access| -> Result<bool> {
            let follows_link = self.follow_symlinks && found.is_symlink() && path.exists();
            let target = follows_link.then(|| path.metadata().ok()).flatten();
            let drift = access.drift(&target.unwrap_or(found));
            if drift.is_empty() {
                return Ok(false);
            }
            repairs.push(Repair {
                path: path.into(),
                target: match follows_link {
                    true => files::follow(path)?,
                    false => path.into(),
                },
                access: access.clone(),
                drift,
            });
            Ok(true)
        };
        let recurse = &self.recurse;
        if !recurse.0.is_empty() {
            let of_folders = recurse.inherited(access, self.dir_mode);
            let of_files = recurse.inherited(access, self.file_mode.or(self.dir_mode));
            let mounts = Mounts::below(&self.name)?;
            let mut walk = files::walk(&self.name, self.max_depth.get().copied());
            while let Some(entry) = walk.next() {
                let (path, found) = entry?;
                if mounts.points().contains(&path)
                    && is_excluded(&self.exclude_pat, &self.name, &path, found.is_dir())?
                {
                    walk.skip_contents();
                    continue;
                }
                let is_wrong = match found.is_dir() || (found.is_symlink() && path.is_dir()) {
                    true if !recurse.has("ignore_dirs") => check(&path, found, &of_folders)?,
                    false if !recurse.has("ignore_files") => check(&path, found, &of_files)?,
                    _ => false,
                };
                if is_wrong {
                    self.max_depth
                        .forbid_blank("max_depth", "`recurse` would reach every level")?;
                    let hint = "Name it in `exclude_pat` to pass over it, and give it a state of \
                                its own to change it";
                    mounts.keep_out(&path, "change the owner or mode of", hint)?;
                }
            }
        }
        if let Some(found) = self.name.entry().filter(|_| !self.children_only) {
            check(&self.name, found, access)?;
        }
        Ok(repairs)
    }
}
