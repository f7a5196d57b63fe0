//! `file.mknod`.

use std::os::unix::fs::MetadataExt;

use nix::sys::stat::SFlag;

use crate::modules::Plan;
use crate::modules::file::{Access, effects};
use crate::protocol::Outcome;
use crate::system::files::{self, FilePath, Mode};
use crate::system::{IoContext, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

arguments! {
    /// Makes a named pipe or a device node.
    ///
    /// ```yaml
    /// /srv/jail/dev/null:
    ///   file.mknod:
    ///     - ntype: c
    ///     - major: 1
    ///     - minor: 3
    ///     - mode: '0666'
    /// ```
    pub struct Mknod {
        /// The path.
        name: FilePath,
        /// `p` for a pipe, `c` for a character device or `b` for a block device.
        ntype: String,
        /// The device's major number.
        major: u32 = 0,
        /// The device's minor number.
        minor: u32 = 0,
        /// The owner's name or ID.
        user: Option<Value>,
        /// The group's name or ID.
        group: Option<Value>,
        /// The permission bits. By default, `0600`.
        mode: Option<Mode>,
    }
}

pub fn mknod(_: &Observe, state: Mknod) -> Result<Plan> {
    let name = state.name;
    name.require_reachable()?;
    let (kind, title) = match state.ntype.as_str() {
        "p" => (SFlag::S_IFIFO, "Fifo pipe"),
        "c" => (SFlag::S_IFCHR, "Character device"),
        "b" => (SFlag::S_IFBLK, "Block device"),
        other => refuse!("`ntype` must be p, c or b, not {other}"),
    };
    let device = libc::makedev(state.major as _, state.minor as _);
    let access = Access::new(state.user, state.group, state.mode.or(Some(Mode(0o600))));

    let Some(found) = name.entry() else {
        let preview = Outcome::pending(format!("{title} {name} is set to be created"));
        let effect = effects::replacing(&name, &(title, device, access.fingerprint()));
        return Ok(Plan::change(preview, move |machine| {
            let attributes = access.attributes()?;
            let folders = access.with_mode(None).attributes()?;
            machine.make_folders(files::folder_of(&name), folders)?;
            let place = machine.entry(&name)?;
            place.make_node(kind, device).doing("create", &name)?;
            attributes.apply_at(&place)?;
            let changes = map! {"new" => format!("{title} {name} created.")};
            Ok(Outcome::succeeded("").with_changes(changes))
        })
        .touching([effect]));
    };
    if found.mode() as libc::mode_t & libc::S_IFMT != kind.bits() {
        let kind = title.to_lowercase();
        refuse!("File {name} exists and is not a {kind}. Refusing to continue");
    }
    if kind != SFlag::S_IFIFO && found.rdev() as libc::dev_t != device {
        refuse!("{title} {name} exists and has a different major/minor. Refusing to continue");
    }
    let changes = access.drift(&found);
    if changes.is_empty() {
        let comment = format!("{title} {name} is in the correct state");
        return Ok(Plan::unchanged(comment));
    }
    let preview = Outcome::pending("").with_changes(changes.clone());
    let effect = effects::owning(&name, &access);
    Ok(Plan::change(preview, move |machine| {
        access.attributes()?.apply(machine, &name)?;
        Ok(Outcome::succeeded("").with_changes(changes))
    })
    .touching([effect]))
}
