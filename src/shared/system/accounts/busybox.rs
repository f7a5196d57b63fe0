//! Accounts on a host without the shadow tools.
//!
//! BusyBox cannot change an account, and many builds leave out `adduser`, so this edits the files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::table::{self, Row, is_for};
use super::{Creation, Membership, Settings, Tools, shadow};
use crate::refuse;
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Result, files};

const USERS: &str = "/etc/passwd";
const GROUPS: &str = "/etc/group";

pub struct BusyBox<'a>(pub &'a Act);

/// The ID that was asked for if it may be had, or else the lowest free one in BusyBox's range.
fn allot<T: Entry>(asked: Option<u32>, system: bool, share: bool) -> Result<u32> {
    let taken: Vec<_> = T::local().iter().map(Entry::id).collect();
    let mut range = if system { 100..1000 } else { 1000..60_000 };
    match asked.or_else(|| range.find(|id| !taken.contains(id))) {
        Some(id) if share || !taken.contains(&id) => Ok(id),
        Some(id) => refuse!("the ID {id} is already in /etc/{}", T::DATABASE),
        None => refuse!("no ID is free in /etc/{}", T::DATABASE),
    }
}

fn must_be_new<T: Entry>(name: &str) -> Result<()> {
    match T::by_name(name) {
        Some(_) => refuse!("{name} is already in /etc/{}", T::DATABASE),
        None => Ok(()),
    }
}

fn must_exist<T: Entry>(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut names = names.into_iter();
    match names.find(|name| T::by_name(name.as_ref()).is_none()) {
        Some(name) => refuse!("{} is not in /etc/{}", name.as_ref(), T::DATABASE),
        None => Ok(()),
    }
}

fn edit_row(machine: &Act, path: &str, name: &str, change: impl Fn(&mut Row)) -> Result<()> {
    table::edit(machine, path, |rows| {
        rows.iter_mut()
            .filter(|row| is_for(row, name))
            .for_each(change)
    })
}

fn remove_row(machine: &Act, path: &str, name: &str) -> Result<()> {
    table::edit(machine, path, |rows| rows.retain(|row| !is_for(row, name)))
}

fn edit_members(group: &mut Row, change: Membership) {
    let listed = group.get(3).cloned().unwrap_or_default();
    let mut members: Vec<_> = listed.split_terminator(',').collect();
    match change {
        Membership::Add(name) if members.contains(&name) => return,
        Membership::Remove(name) if !members.contains(&name) => return,
        Membership::Add(name) => members.push(name),
        Membership::Remove(name) => members.retain(|member| *member != name),
        Membership::Only(names) => members = names.iter().map(String::as_str).collect(),
    }
    table::set(group, [(3, Some(members.join(",")))]);
}

fn set_groups(machine: &Act, user: &str, groups: &[String]) -> Result<()> {
    table::edit(machine, GROUPS, |rows| {
        for row in rows {
            match groups.iter().any(|group| is_for(row, group)) {
                true => edit_members(row, Membership::Add(user)),
                false => edit_members(row, Membership::Remove(user)),
            }
        }
    })
}

fn write_settings(machine: &Act, name: &str, settings: &Settings) -> Result<()> {
    let fields = [
        (2, settings.uid.map(|uid| uid.to_string())),
        (3, settings.gid.map(|gid| gid.to_string())),
        (4, settings.gecos.clone()),
        (5, settings.home.clone()),
        (6, settings.shell.clone()),
    ];
    edit_row(machine, USERS, name, |row| table::set(row, fields.clone()))?;
    let groups = settings.groups.as_ref();
    groups.map_or(Ok(()), |groups| set_groups(machine, name, groups))
}

/// Gives what had the old IDs in the user's own home the new ones, as `usermod` does.
fn hand_over_home(machine: &Act, before: &User, settings: &Settings) -> Result<()> {
    let home = settings.home.as_deref().map_or(&*before.home, Path::new);
    let top = home.symlink_metadata().ok();
    let is_renumbered = settings.uid.or(settings.gid).is_some();
    let Some(top) = top.filter(|top| is_renumbered && is_own_home(before, top)) else {
        return Ok(());
    };
    let mounts = files::Mounts::below(home)?;
    for entry in files::walk(home, None).chain([Ok((home.into(), top))]) {
        let (path, found) = entry?;
        let uid = settings.uid.filter(|_| found.uid() == before.uid);
        let gid = settings.gid.filter(|_| found.gid() == before.gid);
        if uid.or(gid).is_some() && mounts.holding(&path).is_none() {
            machine.entry(&path)?.change_owner(uid, gid)?;
        }
    }
    Ok(())
}

/// Service accounts often have a shared folder, such as /bin, for a home.
fn is_own_home(user: &User, home: &fs::Metadata) -> bool {
    home.is_dir() && home.uid() == user.uid && user.uid != 0
}

fn make_home(machine: &Act, home: &str, uid: u32, gid: u32) -> Result<()> {
    machine.make_folders(Path::new(home), files::Attributes::default())?;
    if Path::new("/etc/skel").is_dir() {
        let copy = machine.command("cp").args(["-a", "--", "/etc/skel/."]);
        copy.arg(home).run(machine)?;
    }
    let owner = format!("{uid}:{gid}");
    let chown = machine.command("chown").args(["-Rh", "--", &owner, home]);
    chown.run(machine).map(drop)
}

impl Tools for BusyBox<'_> {
    fn add_user(&self, name: &str, settings: &Settings, creation: Creation) -> Result<()> {
        must_be_new::<User>(name)?;
        must_exist::<Group>(settings.groups.iter().flatten())?;
        let uid = allot::<User>(settings.uid, creation.system, creation.share_uid)?;
        let gid = match (settings.gid, creation.own_group) {
            (Some(gid), _) => gid,
            (None, Some(false)) => Group::id_of("users").unwrap_or(100),
            (None, _) => {
                let same = Some(uid).filter(|&gid| Group::by_id(gid).is_none());
                let gid = allot::<Group>(same, creation.system, false)?;
                self.add_group(name, Some(gid), creation.system, false)?;
                gid
            }
        };
        let home = settings.home.clone().unwrap_or(format!("/home/{name}"));
        let row = table::row(&format!("{name}:x:{uid}:{gid}::{home}:/bin/sh"));
        table::edit(self.0, USERS, |rows| rows.push(row))?;
        shadow::update(self.0, name, Some("!"), [None; 6])?;
        write_settings(self.0, name, settings)?;
        if creation.make_home && !Path::new(&home).exists() {
            make_home(self.0, &home, uid, gid)?;
        }
        Ok(())
    }

    fn change_user(&self, user: &User, settings: &Settings) -> Result<()> {
        must_exist::<Group>(settings.groups.iter().flatten())?;
        if settings.uid.is_some_and(|uid| uid != user.uid) {
            allot::<User>(settings.uid, false, false)?;
        }
        let moves = settings.move_home && user.home.is_dir();
        if let Some(home) = settings.home.as_ref().filter(|_| moves) {
            let name = &user.name;
            if Path::new(home).exists() {
                refuse!("cannot move the home of {name} to {home}, which exists");
            }
            let mv = self.0.command("mv").arg("--");
            mv.arg(&user.home).arg(home).run(self.0)?;
        }
        write_settings(self.0, &user.name, settings)?;
        hand_over_home(self.0, user, settings)
    }

    fn remove_user(&self, user: &User, purge: bool, _: bool) -> Result<()> {
        remove_row(self.0, USERS, &user.name)?;
        remove_row(self.0, shadow::FILE, &user.name)?;
        set_groups(self.0, &user.name, &[])?;
        let own_group =
            Group::by_id(user.gid).filter(|g| g.name == user.name && g.members.is_empty());
        if own_group.is_some() && User::local().iter().all(|other| other.gid != user.gid) {
            remove_row(self.0, GROUPS, &user.name)?;
        }
        let is_own = |home| is_own_home(user, &home);
        if purge && user.home.is_absolute() && user.home.symlink_metadata().is_ok_and(is_own) {
            self.0.remove(&user.home)?;
        }
        Ok(())
    }

    fn add_group(&self, name: &str, gid: Option<u32>, system: bool, share_gid: bool) -> Result<()> {
        must_be_new::<Group>(name)?;
        let gid = allot::<Group>(gid, system, share_gid)?;
        let row = table::row(&format!("{name}:x:{gid}:"));
        table::edit(self.0, GROUPS, |rows| rows.push(row))
    }

    fn renumber_group(&self, group: &Group, gid: u32, share_gid: bool) -> Result<()> {
        let old = group.gid.to_string();
        let new = allot::<Group>(Some(gid), false, share_gid)?;
        edit_row(self.0, GROUPS, &group.name, |row| {
            table::set(row, [(2, Some(new.to_string()))])
        })?;
        table::edit(self.0, USERS, |rows| {
            let users = rows.iter_mut().filter(|row| row.get(3) == Some(&old));
            users.for_each(|row| table::set(row, [(3, Some(new.to_string()))]));
        })
    }

    fn change_members(&self, group: &str, change: Membership) -> Result<()> {
        match change {
            Membership::Add(name) => must_exist::<User>([name])?,
            Membership::Only(names) => must_exist::<User>(names)?,
            Membership::Remove(_) => {}
        }
        edit_row(self.0, GROUPS, group, |row| edit_members(row, change))
    }

    fn remove_group(&self, group: &Group) -> Result<()> {
        match User::local().iter().find(|user| user.gid == group.gid) {
            Some(user) => refuse!("it is the primary group of {}", user.name),
            None => remove_row(self.0, GROUPS, &group.name),
        }
    }
}
