//! `mount.unmounted`.

use crate::arguments;
use crate::modules::Plan;
use crate::modules::mount::active;
use crate::modules::mount::fstab::{self, Fstab};
use crate::protocol::Outcome;
use crate::system::text::{Limit, Operand};
use crate::system::{Observe, Result};

arguments! {
    /// Unmounts a file system.
    ///
    /// ```yaml
    /// /mnt/old:
    ///   mount.unmounted:
    ///     - persist: True
    /// ```
    pub struct Unmounted {
        /// The mount point.
        name: Operand,
        /// Acts only on this device.
        device: Limit<String> = None,
        /// The fstab file.
        config: String = "/etc/fstab",
        /// Also takes it out of fstab.
        persist: bool = false,
        /// The user to run `umount` as.
        user: Option<String>,
    }
    ignores ["fstype", "opts", "mkmnt"]
}

pub fn plan(machine: &Observe, state: Unmounted) -> Result<Plan> {
    let (place, device) = (fstab::place(&state.name), state.device.text());
    let mut fstab = Fstab::read(&state.config)?;
    let is_mounted = match (active::at(&place)?, device) {
        (Some(now), Some(device)) => {
            let is_as = |options: &[String]| {
                now.is_of(
                    machine,
                    &fstab::Entry::new(device, &place, &now.kind, options),
                )
            };
            is_as(&[])? || is_as(&["bind".into()])?
        }
        (now, _) => now.is_some(),
    };
    let is_listed = state.persist && fstab.remove(&place, device);
    let mut done = Outcome::succeeded("Target was already unmounted");
    if is_mounted {
        done.comment = "Target was successfully unmounted".into();
        done.changes.insert("umount", true);
    }
    if is_listed {
        done.comment += ". Removed target from fstab";
        done.changes.insert("persist", "purged");
    } else if state.persist {
        done.comment += ". fstab entry not found";
    }
    let preview = match (is_mounted, is_listed) {
        (true, _) => format!("Mount point {place} is mounted but should not be"),
        (false, true) => format!(
            "Mount point {place} is unmounted but needs to be purged from {} to be made persistent",
            state.config
        ),
        (false, false) => return Ok(Plan::Settled(done)),
    };
    state
        .device
        .forbid_blank("device", "any device there would go")?;
    if is_mounted {
        super::check_place(&place)?;
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        if is_mounted {
            machine
                .command("umount")
                .user(state.user.as_deref())
                .arg(&place)
                .run(machine)?;
        }
        if is_listed {
            fstab.save(machine)?;
        }
        Ok(done)
    }))
}
