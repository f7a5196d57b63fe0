//! File systems and swap, now and at boot.

mod entries;
mod mounted;
mod swap;
mod unmounted;

use super::fstab::Fstab;
use crate::modules::State;
use crate::protocol::Outcome;
use crate::state;
use crate::system::lines::Edit;
use crate::system::{Act, Error, Result, files};

pub const STATES: &[State] = &[
    state!("mount.mounted", mounted::plan: mounted::Mounted, on_watch = mounted::remount),
    state!("mount.unmounted", unmounted::plan: unmounted::Unmounted),
    state!("mount.swap", swap::plan: swap::Swap),
    state!("mount.fstab_present", entries::present: entries::Present),
    state!("mount.fstab_absent", entries::absent: entries::Absent),
];

/// Saves an edited fstab, and adds that to a state's outcome.
fn persist(machine: &Act, fstab: &Fstab, edit: Edit, mut outcome: Outcome) -> Result<Outcome> {
    let (change, comment) = match edit {
        Edit::Unchanged => return Ok(outcome),
        Edit::Added => ("new", ". Added new entry to the fstab."),
        Edit::Updated => ("update", ". Updated the entry in the fstab."),
    };
    fstab.save(machine)?;
    outcome.changes.insert("persist", change);
    outcome.comment += comment;
    Ok(outcome)
}

/// `mount` and `umount` follow any symlink. A mount that is stale cannot be looked at, and is left
/// to them.
fn check_place(place: &str) -> Result<()> {
    match files::follow(place.as_ref()) {
        Err(refusal @ Error::Refused(_)) => Err(refusal),
        _ => Ok(()),
    }
}
