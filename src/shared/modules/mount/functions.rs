//! The `mount` functions.

use super::{active, swaps};

use super::fstab::Fstab;
use crate::modules::Function;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("mount.active", list_active: Active),
    function!("mount.is_mounted", is_mounted: IsMounted),
    function!("mount.fstab", list_fstab: ListFstab),
    function!("mount.swaps", list_swaps: Swaps),
];

arguments! {
    /// Returns each mount point with its device, type and options.
    ///
    /// ```sh
    /// salina '*' mount.active
    /// ```
    struct Active {}
    lacks ["extended"]
}

fn list_active(_: &Observe, _: Active) -> Result<Map> {
    let mounts = active::all()?.into_iter().map(|mounted| {
        let details = map! {
            "device" => &mounted.device,
            "alt_device" => mounted.device,
            "fstype" => mounted.kind,
            "opts" => mounted.options,
        };
        (mounted.place, details)
    });
    Ok(mounts.collect())
}

arguments! {
    /// Returns whether something is mounted at a path.
    ///
    /// ```sh
    /// salina '*' mount.is_mounted /srv
    /// ```
    struct IsMounted {
        /// The path.
        name: String,
    }
}

fn is_mounted(_: &Observe, call: IsMounted) -> Result<bool> {
    Ok(active::at(&call.name)?.is_some())
}

arguments! {
    /// Returns the entries of fstab by mount point. A repeated one gains a `_`.
    ///
    /// ```sh
    /// salina '*' mount.fstab
    /// ```
    struct ListFstab {
        /// The file.
        config: String = "/etc/fstab",
    }
}

fn list_fstab(_: &Observe, call: ListFstab) -> Result<Map> {
    let mut entries = Map::new();
    for mut entry in Fstab::read(&call.config)?.entries() {
        while entries.contains_key(&entry.place) {
            entry.place.push('_');
        }
        let details = map! {
            "device" => entry.device,
            "fstype" => entry.kind,
            "opts" => entry.options,
            "dump" => entry.dump.to_string(),
            "pass" => entry.pass.to_string(),
        };
        entries.insert(entry.place, details);
    }
    Ok(entries)
}

arguments! {
    /// Returns the swap areas that are in use.
    ///
    /// ```sh
    /// salina '*' mount.swaps
    /// ```
    struct Swaps {}
}

fn list_swaps(_: &Observe, _: Swaps) -> Result<Map> {
    swaps()
}
