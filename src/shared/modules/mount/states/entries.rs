//! The states that edit fstab in its own terms.

use crate::modules::Plan;
use crate::modules::mount::active;
use crate::modules::mount::fstab::{self, Entry, Fstab};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::lines::Edit;
use crate::system::text::{Commas, Operand, Word};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

/// A device in the form that `mount_by` asks for.
fn converted(machine: &Observe, device: &str, mount_by: Option<&str>) -> Result<String> {
    let Some(tag) = mount_by
        .map(str::to_uppercase)
        .filter(|tag| !device.starts_with(&format!("{tag}=")))
    else {
        return Ok(device.into());
    };
    let path = active::resolve(machine, device)?;
    if tag == "DEVICE" {
        return Ok(path);
    }
    let blkid = machine.command("blkid").args(["-o", "value", "-s", &tag]);
    match blkid.arg(path).output()?.text() {
        value if value.is_empty() => refuse!(
            "Device {device} cannot be converted to {}",
            tag.to_lowercase()
        ),
        value => Ok(format!("{tag}={value}")),
    }
}

arguments! {
    /// Puts an entry in fstab, and mounts it if it is new.
    ///
    /// ```yaml
    /// /dev/vdb1:
    ///   mount.fstab_present:
    ///     - fs_file: /srv/data
    ///     - fs_vfstype: ext4
    ///     - mount_by: uuid
    /// ```
    pub struct Present {
        /// The device.
        name: Operand,
        /// The mount point.
        fs_file: Operand,
        /// The type of file system.
        fs_vfstype: Word,
        /// The options. By default, `defaults`.
        fs_mntops: Commas,
        /// fstab's fifth field.
        fs_freq: u32 = 0,
        /// fstab's sixth field, the order of checks at boot.
        fs_passno: u32 = 0,
        /// How the entry names the device: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
        mount_by: Option<Word>,
        /// The fstab file.
        config: String = "/etc/fstab",
        /// Mounts a new entry.
        mount: bool = true,
        /// The fields that find the old entry. By default `name`, the mount point, or `device` for swap.
        match_on: Vec<String>,
        /// Leaves an old entry as it is.
        not_change: bool = false,
    }
    ignores ["fs_mount"]
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, config, place) = (state.name, state.config, fstab::place(&state.fs_file));
    super::check_place(&place)?;
    let to_write = format!("{place} entry will be written in {config}.");
    let device = observed!(
        converted(machine, &name, state.mount_by.as_deref()),
        "{to_write}"
    );
    let entry = Entry::new(&device, &place, &state.fs_vfstype, &state.fs_mntops.0);
    let entry = Entry {
        dump: state.fs_freq,
        pass: state.fs_passno,
        ..entry
    };
    let mut fstab = Fstab::read(&config)?;
    let matches = entry.matcher(&fstab, &state.match_on)?;
    let is_kept = state.not_change && fstab.entries().any(|old| matches(&old));
    let edit = if is_kept {
        Edit::Unchanged
    } else {
        fstab.set(&entry, matches)?
    };
    let mounts =
        edit == Edit::Added && state.mount && entry.kind != "swap" && active::at(&place)?.is_none();
    let (preview, verb, change) = match edit {
        Edit::Unchanged => {
            let [comment, preview] =
                ["was", "is"].map(|verb| format!("{place} entry {verb} already in {config}."));
            return Ok(Plan::unchanged_with_preview(comment, preview));
        }
        Edit::Added if mounts => (
            format!("{to_write}\nWill mount {name} on {place}"),
            "added",
            "new",
        ),
        Edit::Added => (to_write, "added", "new"),
        Edit::Updated => (
            format!("{place} entry will be updated in {config}."),
            "updated",
            "change",
        ),
    };
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        fstab.save(machine)?;
        let saved = format!("{place} entry {verb} in {config}.");
        let outcome = match mounts.then(|| entry.mount(machine, "").run(machine)) {
            None => Outcome::succeeded(saved),
            Some(Ok(_)) => Outcome::succeeded(format!("{saved}\nMounted {name} on {place}")),
            Some(Err(error)) => Outcome::failed(format!("{saved}\nError while mounting: {error}")),
        };
        Ok(outcome.with_changes(map! {"persist" => change}))
    }))
}

arguments! {
    /// Takes an entry out of fstab.
    ///
    /// ```yaml
    /// /dev/vdb1:
    ///   mount.fstab_absent:
    ///     - fs_file: /srv/data
    /// ```
    pub struct Absent {
        /// The device.
        name: Operand,
        /// The mount point.
        fs_file: Operand,
        /// How the entry names the device: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
        mount_by: Option<Word>,
        /// The fstab file.
        config: String = "/etc/fstab",
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (config, place) = (state.config, fstab::place(&state.fs_file));
    // A device that is gone has no tags left to read, and then the mount point alone decides.
    let device = converted(machine, &state.name, state.mount_by.as_deref()).ok();
    // Swap entries all share theirs.
    let device = device.or_else(|| (!place.starts_with('/')).then(|| state.name.to_string()));
    let mut fstab = Fstab::read(&config)?;
    if !fstab.remove(&place, device.as_deref()) {
        return Ok(Plan::unchanged(format!(
            "{place} entry is already missing in {config}."
        )));
    }
    let preview = Outcome::pending(format!("{place} entry will be removed from {config}."));
    let done = Outcome::succeeded(format!("{place} entry removed from {config}."));
    let done = done.with_changes(map! {"persist" => "removed"});
    Ok(Plan::change(preview, move |machine| {
        fstab.save(machine).map(|()| done)
    }))
}
