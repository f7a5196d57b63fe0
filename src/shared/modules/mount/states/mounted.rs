//! `mount.mounted`.

use std::path::Path;

use super::{check_place, persist};
use crate::modules::Plan;
use crate::modules::mount::fstab::{Entry, Fstab};
use crate::modules::mount::{active, options};
use crate::protocol::Outcome;
use crate::system::files::Attributes;
use crate::system::lines::Edit;
use crate::system::text::{Commas, Operand, Word, is_one_line};
use crate::system::{Act, Observe, Result};
use crate::value::pattern::{Flags, Regex};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Mounts a file system and lists it in fstab. Changed options cause a remount, and so does
    /// a change in a watched state.
    ///
    /// ```yaml
    /// /srv/data:
    ///   mount.mounted:
    ///     - device: LABEL=data
    ///     - fstype: ext4
    ///     - opts: [noatime, nodev]
    ///     - mkmnt: True
    /// ```
    pub struct Mounted {
        /// The mount point.
        name: Operand,
        /// The device, share, image or folder, or a tag such as `UUID=...`.
        device: Operand,
        /// The type of file system.
        fstype: Word,
        /// Makes the mount point if it is missing.
        mkmnt: bool = false,
        /// The options. By default, `defaults`.
        opts: Commas,
        /// fstab's fifth field.
        dump: u32 = 0,
        /// fstab's sixth field, the order of checks at boot.
        pass_num: u32 = 0,
        /// The fstab file.
        config: String = "/etc/fstab",
        /// Lists it in fstab.
        persist: bool = true,
        /// Mounts it now.
        mount: bool = true,
        /// The user to run `mount` as.
        user: Option<String>,
        /// The fields that find its old fstab entry. By default `name`, the mount point.
        match_on: Vec<String>,
        /// Regular expressions for other devices that may stay mounted there.
        device_name_regex: Vec<String>,
        /// Options that never cause a remount.
        hidden_opts: Commas,
        /// More such options.
        extra_mount_invisible_options: Commas,
        /// Keys of `key=value` options that never cause a remount.
        extra_mount_invisible_keys: Commas,
        /// Such keys for each type of file system.
        extra_mount_ignore_fs_keys: Map,
        /// Options, each with the form in which the kernel lists it.
        extra_mount_translate_options: Map,
    }
    ignores ["bind_mount_copy_active_opts"]
}

/// Network and FUSE file systems take no new options while they are mounted.
fn is_remote(entry: &Entry) -> bool {
    let is_kind = |kind| entry.kind.starts_with(kind);
    ["nfs", "cvfs", "fuse"].into_iter().any(is_kind)
}

/// What is to happen at the mount point.
enum Step {
    /// With the comment.
    Nothing(String),
    MakeFolder,
    Mount,
    /// With the options that changed.
    Remount(String),
    /// With the device that is there now.
    Replace(String),
}

impl Mounted {
    fn entry(&self) -> Result<Entry> {
        if !self.name.starts_with('/') || !self.opts.0.iter().all(|option| is_one_line(option)) {
            refuse!("mount.mounted needs an absolute path as `name`, and `opts` on one line");
        }
        let entry = Entry::new(&self.device, &self.name, &self.fstype, &self.opts.0);
        Ok(Entry {
            dump: self.dump,
            pass: self.pass_num,
            ..entry
        })
    }

    fn has_option(&self, now: &active::Mounted, option: &str) -> Option<bool> {
        let key = option.split('=').next().unwrap_or(option);
        let by_kind = self.extra_mount_ignore_fs_keys.get(&*self.fstype);
        let lists = [
            &self.hidden_opts,
            &self.extra_mount_invisible_options,
            &self.extra_mount_invisible_keys,
        ];
        if lists
            .iter()
            .flat_map(|list| &list.0)
            .any(|hidden| hidden == option || hidden == key)
            || by_kind.is_some_and(|keys| keys.as_items().contains(&Value::from(key)))
        {
            return None;
        }
        now.has_option(
            self.extra_mount_translate_options
                .get_str(option)
                .unwrap_or(option),
        )
    }

    fn tolerates(&self, device: &str) -> Result<bool> {
        for pattern in &self.device_name_regex {
            let regex = Regex::new(pattern, Flags::default());
            match regex.and_then(|regex| regex.match_start(device)) {
                Ok(None) => {}
                Ok(Some(_)) => return Ok(true),
                Err(error) => refuse!("`device_name_regex` has {pattern:?}: {error}"),
            }
        }
        Ok(false)
    }

    /// `listed` is the old fstab entry, which tells the options that have been dropped since.
    fn step(&self, machine: &Observe, entry: &Entry, listed: Option<Entry>) -> Result<Step> {
        let place = &entry.place;
        let Some(now) = active::at(place)? else {
            return Ok(match (self.mount, Path::new(place).exists()) {
                (true, _) => Step::Mount,
                (false, true) => Step::Nothing(format!("{place} not mounted")),
                (false, false) if self.mkmnt => Step::MakeFolder,
                (false, false) => Step::Nothing(format!("{place} not present and not mounted")),
            });
        };
        if self.mount && !self.tolerates(&now.device)? && !now.is_of(machine, entry)? {
            return Ok(Step::Replace(now.device));
        }
        // A server has a say in these, so what the kernel lists may never equal what is asked.
        let is_agreed = |option: &String| {
            let is_old = listed
                .as_ref()
                .is_some_and(|old| old.options.contains(option));
            is_old && !options::is_common(option) && (is_remote(entry) || entry.kind == "cifs")
        };
        let added = entry.options.iter();
        let added = added.filter(|o| self.has_option(&now, o) == Some(false) && !is_agreed(o));
        let dropped = listed.iter().flat_map(|listed| &listed.options);
        let key = |option: &str| option.split('=').next().map(String::from);
        let dropped = dropped.filter(|old| entry.options.iter().all(|new| key(new) != key(old)));
        let dropped =
            dropped.filter(|old| *old != "rw" && self.has_option(&now, old) == Some(true));
        let mut changed: Vec<&str> = added.chain(dropped).map(String::as_str).collect();
        changed.sort_unstable();
        Ok(match changed.is_empty() || !self.mount {
            true => Step::Nothing("Target was already mounted".into()),
            false => Step::Remount(changed.join(",")),
        })
    }

    fn make_folder(&self, machine: &Act, entry: &Entry) -> Result<()> {
        match Path::new(&entry.place).exists() {
            true => Ok(()),
            false if self.mkmnt => {
                machine.make_folders(entry.place.as_ref(), Attributes::default())
            }
            false => refuse!("Mount directory is not present"),
        }
    }

    fn run_mount(&self, machine: &Act, entry: &Entry, is_remount: bool) -> Result<()> {
        let mount = entry.mount(machine, if is_remount { ",remount" } else { "" });
        mount.user(self.user.as_deref()).run(machine)?;
        if active::at(&entry.place)?.is_none() {
            refuse!(
                "mount reported no error, but nothing is mounted at {}",
                entry.place
            );
        }
        Ok(())
    }

    fn mount_afresh(&self, machine: &Act, entry: &Entry) -> Result<()> {
        let umount = machine.command("umount").user(self.user.as_deref());
        umount.arg(&entry.place).run(machine)?;
        self.run_mount(machine, entry, false)
    }

    fn remount(&self, machine: &Act, entry: &Entry) -> Result<&'static str> {
        if is_remote(entry) {
            self.mount_afresh(machine, entry)?;
            return Ok("unmount and mount");
        }
        self.run_mount(machine, entry, true).map(|()| "remount")
    }

    /// Remounts, and reports what the kernel made of it.
    fn change_options(&self, machine: &Act, entry: &Entry, options: &str) -> Result<Outcome> {
        let before = active::at(&entry.place)?.map(|before| before.options);
        let how = self.remount(machine, entry)?;
        let mut outcome = Outcome::succeeded("Target was already mounted");
        let Some(now) = active::at(&entry.place)? else {
            return Ok(outcome);
        };
        // A tmpfs takes these without a complaint, and keeps the old ones.
        let is_refused = |option: &&String| {
            let is_about_root = ["mode=", "uid=", "gid="]
                .iter()
                .any(|key| option.starts_with(key));
            is_about_root && now.kind == "tmpfs" && self.has_option(&now, option) == Some(false)
        };
        if let Some(option) = entry.options.iter().find(is_refused) {
            outcome = Outcome::failed(format!(
                "{option} takes effect only after {} has been unmounted",
                entry.place
            ));
        }
        if before != Some(now.options) || is_remote(entry) {
            let change = format!("Forced {how} because options ({options}) changed");
            outcome.changes.insert("umount", change);
        }
        Ok(outcome)
    }

    fn take(&self, machine: &Act, entry: &Entry, step: Step) -> Result<Outcome> {
        let mounted = Outcome::succeeded("Target was successfully mounted");
        Ok(match step {
            Step::Nothing(comment) => Outcome::succeeded(comment),
            Step::MakeFolder => {
                self.make_folder(machine, entry)?;
                Outcome::succeeded(format!("{} was created, not mounted", entry.place))
            }
            Step::Mount => {
                self.make_folder(machine, entry)?;
                self.run_mount(machine, entry, false)?;
                mounted.with_changes(map! {"mount" => true})
            }
            Step::Remount(options) => self.change_options(machine, entry, &options)?,
            Step::Replace(current) => {
                self.mount_afresh(machine, entry)?;
                let wanted = &entry.device;
                let change = format!(
                    "Forced unmount because devices don't match. Wanted: {wanted}, current: {current}"
                );
                mounted.with_changes(map! {"umount" => change, "mount" => true})
            }
        })
    }
}

pub fn plan(machine: &Observe, state: Mounted) -> Result<Plan> {
    let entry = state.entry()?;
    let place = &entry.place;
    check_place(place)?;
    if entry.is_bind() {
        check_place(&entry.device)?;
    }
    let mut fstab = Fstab::read(&state.config)?;
    let listed = fstab
        .entries()
        .find(|old| state.persist && old.place == *place);
    let step = state.step(machine, &entry, listed)?;
    let (edit, already) = match state.persist {
        true => (
            fstab.set(&entry, entry.matcher(&fstab, &state.match_on)?)?,
            ". Entry already exists in the fstab.",
        ),
        false => (Edit::Unchanged, ""),
    };
    let preview = match (&step, edit) {
        (Step::Nothing(comment), Edit::Unchanged) => {
            return Ok(Plan::unchanged_with_preview(
                format!("{comment}{already}"),
                comment,
            ));
        }
        (Step::Nothing(comment), Edit::Added) => {
            format!(
                "{comment}. {place} needs to be written to the fstab in order to be made persistent."
            )
        }
        (Step::Nothing(comment), Edit::Updated) => {
            format!("{comment}. The {place} fstab entry must be updated.")
        }
        (Step::MakeFolder, _) => format!("{place} would be created, but not mounted"),
        (Step::Mount, _) if Path::new(place).exists() => format!("{place} would be mounted"),
        (Step::Mount, _) if state.mkmnt => format!("{place} would be created and mounted"),
        (Step::Mount, _) => format!("{place} does not exist and would not be created"),
        (Step::Remount(options), _) => {
            format!("Remount would be forced because options ({options}) changed")
        }
        (Step::Replace(_), _) => {
            format!(
                "An umount would have been forced because devices do not match.  Watched: {}",
                entry.device
            )
        }
    };
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let mut outcome = state.take(machine, &entry, step)?;
        if edit == Edit::Unchanged {
            outcome.comment += already;
        }
        persist(machine, &fstab, edit, outcome)
    }))
}

pub fn remount(_: &Observe, state: Mounted) -> Result<Plan> {
    let entry = state.entry()?;
    if active::at(&entry.place)?.is_none() {
        return Ok(Plan::unchanged(format!("{} not mounted", entry.place)));
    }
    let preview = Outcome::pending(format!("{} would be remounted", entry.place));
    Ok(Plan::change(preview, move |machine| {
        state.remount(machine, &entry)?;
        Ok(Outcome::succeeded(format!("{} remounted", entry.place)))
    }))
}
