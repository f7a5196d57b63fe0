//! Reading and setting a file's owner and mode.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use super::inspect::status;
use crate::system::files::{Attributes, FilePath, Mode};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

/// The name for an ID, or the number where it has none.
pub fn account_name<T: Entry>(id: u32) -> Value {
    T::by_id(id).map_or(id.into(), |entry| entry.name().into())
}

/// Fails for an account that does not exist. An empty name stands for none.
pub fn account_id<T: Entry>(name: Option<&str>) -> Result<Option<u32>> {
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    match T::id_of(name) {
        None => refuse!("{name} is not in the {} database", T::DATABASE),
        found => Ok(found),
    }
}

pub fn attributes(user: Option<&str>, group: Option<&str>) -> Result<Attributes> {
    Ok(Attributes {
        uid: account_id::<User>(user)?,
        gid: account_id::<Group>(group)?,
        mode: None,
    })
}

arguments! {
    /// Returns one fact about a path: its owner or group, by name or ID, or its mode.
    ///
    /// ```sh
    /// salina '*' file.get_mode /etc/shadow
    /// ```
    pub struct Attribute {
        /// The path.
        path: FilePath,
        /// Whether to describe what a symlink points to.
        follow_symlinks: bool = true,
    }
}

impl Attribute {
    fn status(&self) -> Result<Metadata> {
        status(&self.path, self.follow_symlinks)
    }
}

pub fn get_user(_: &Observe, file: Attribute) -> Result<Value> {
    Ok(account_name::<User>(file.status()?.uid()))
}

pub fn get_group(_: &Observe, file: Attribute) -> Result<Value> {
    Ok(account_name::<Group>(file.status()?.gid()))
}

pub fn get_uid(_: &Observe, file: Attribute) -> Result<u32> {
    Ok(file.status()?.uid())
}

pub fn get_gid(_: &Observe, file: Attribute) -> Result<u32> {
    Ok(file.status()?.gid())
}

pub fn get_mode(_: &Observe, file: Attribute) -> Result<String> {
    Ok(Mode::of(&file.status()?).to_string())
}

arguments! {
    /// Returns the name of a user or group, or the ID again if it has none.
    ///
    /// ```sh
    /// salina '*' file.uid_to_user 33
    /// ```
    pub struct Id {
        /// The ID.
        uid | "gid": u32,
    }
}

pub fn uid_to_user(_: &Observe, id: Id) -> Result<Value> {
    Ok(account_name::<User>(id.uid))
}

pub fn gid_to_group(_: &Observe, id: Id) -> Result<Value> {
    Ok(account_name::<Group>(id.uid))
}

arguments! {
    /// Returns the ID of a user or group, or empty text if there is none of that name.
    ///
    /// ```sh
    /// salina '*' file.user_to_uid www-data
    /// ```
    pub struct Name {
        /// The name.
        user | "group": String,
    }
}

pub fn user_to_uid(_: &Observe, name: Name) -> Result<Value> {
    Ok(User::id_of(&name.user).map_or("".into(), Value::from))
}

pub fn group_to_gid(_: &Observe, name: Name) -> Result<Value> {
    Ok(Group::id_of(&name.user).map_or("".into(), Value::from))
}

arguments! {
    /// Sets a path's owner and group.
    ///
    /// ```sh
    /// salina '*' file.chown /srv/app deploy www-data
    /// ```
    pub struct Chown {
        /// The path.
        path: FilePath,
        /// The owner's name or ID.
        user: Option<String>,
        /// The group's name or ID.
        group: Option<String>,
    }
}

pub fn chown(machine: &Act, wanted: Chown) -> Result<()> {
    let attributes = attributes(wanted.user.as_deref(), wanted.group.as_deref())?;
    give_away(machine, &wanted.path, attributes)
}

/// Unlike the states, this lets the kernel clear the set-ID bits, as `chown` does.
fn give_away(machine: &Act, path: &FilePath, to: Attributes) -> Result<()> {
    machine.find(path)?.change_owner(to.uid, to.gid)
}

arguments! {
    /// Sets a path's group.
    ///
    /// ```sh
    /// salina '*' file.chgrp /srv/app www-data
    /// ```
    pub struct Chgrp {
        /// The path.
        path: FilePath,
        /// The group's name or ID.
        group: String,
    }
}

pub fn chgrp(machine: &Act, Chgrp { path, group }: Chgrp) -> Result<()> {
    give_away(machine, &path, attributes(None, Some(&group))?)
}

arguments! {
    /// Sets a path's permission bits, and returns them.
    ///
    /// ```sh
    /// salina '*' file.set_mode /srv/app 0750
    /// ```
    pub struct SetMode {
        /// The path.
        path: FilePath,
        /// The bits, in octal.
        mode: Mode,
    }
}

pub fn set_mode(machine: &Act, SetMode { path, mode }: SetMode) -> Result<String> {
    Attributes::with_mode(mode.0).apply_at(&machine.find(&path)?)?;
    Ok(Mode::of(&status(&path, true)?).to_string())
}
