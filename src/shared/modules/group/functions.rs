//! The `group` functions.

use crate::modules::Function;
use crate::system::accounts::{Accounts, Membership, describe_group};
use crate::system::passwd::{Entry, Group};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("group.info", info: Named),
    function!("group.delete", delete: Named),
    function!("group.getent", getent: Getent),
    function!("group.add", add: Add),
    function!("group.chgid", chgid: Chgid),
    function!("group.adduser", adduser: Member),
    function!("group.deluser", deluser: Member),
    function!("group.members", members: Members),
];

fn existing(name: &str) -> Result<Group> {
    match Group::by_name(name) {
        Some(group) => Ok(group),
        None => refuse!("Group '{name}' does not exist"),
    }
}

arguments! {
    /// `group.info` returns a group's entry, or an empty mapping. `group.delete` removes the group.
    ///
    /// ```sh
    /// salina '*' group.info sudo
    /// ```
    struct Named {
        /// The group.
        name: String,
    }
    lacks ["root"]
}

fn info(_: &Observe, call: Named) -> Result<Map> {
    Ok(Group::by_name(&call.name)
        .as_ref()
        .map(describe_group)
        .unwrap_or_default())
}

fn delete(machine: &Act, call: Named) -> Result<bool> {
    Accounts::of(machine)
        .remove_group(&existing(&call.name)?)
        .map(|()| true)
}

arguments! {
    /// Returns the entries of all groups.
    ///
    /// ```sh
    /// salina '*' group.getent
    /// ```
    struct Getent {}
    ignores ["refresh"]
    lacks ["root"]
}

fn getent(_: &Observe, _: Getent) -> Result<Value> {
    Ok(Group::all().iter().map(describe_group).collect())
}

arguments! {
    /// Creates a group.
    ///
    /// ```sh
    /// salina '*' group.add builders 3100
    /// ```
    struct Add {
        /// The group.
        name: String,
        /// Its number.
        gid: Option<u32>,
        /// Numbers it as a system group.
        system: bool = false,
        /// Lets it share its number with another.
        non_unique: bool = false,
    }
    ignores ["local"]
    lacks ["root"]
}

fn add(machine: &Act, call: Add) -> Result<bool> {
    Accounts::of(machine)
        .add_group(&call.name, call.gid, call.system, call.non_unique)
        .map(|()| true)
}

arguments! {
    /// Changes a group's number.
    ///
    /// ```sh
    /// salina '*' group.chgid builders 3200
    /// ```
    struct Chgid {
        /// The group.
        name: String,
        /// Its new number.
        gid: u32,
        /// Lets it share its number with another.
        non_unique: bool = false,
    }
    lacks ["root"]
}

fn chgid(machine: &Act, call: Chgid) -> Result<bool> {
    let group = existing(&call.name)?;
    if group.gid != call.gid {
        Accounts::of(machine).renumber_group(&group, call.gid, call.non_unique)?;
    }
    Ok(true)
}

arguments! {
    /// `group.adduser` puts a user in a group, and `group.deluser` takes one out.
    ///
    /// ```sh
    /// salina '*' group.adduser docker deploy
    /// ```
    struct Member {
        /// The group.
        name: String,
        /// The user.
        username: String,
    }
    lacks ["root"]
}

fn adduser(machine: &Act, call: Member) -> Result<bool> {
    change(machine, &call.name, Membership::Add(&call.username))
}

fn deluser(machine: &Act, call: Member) -> Result<bool> {
    if !existing(&call.name)?.members.contains(&call.username) {
        return Ok(true);
    }
    change(machine, &call.name, Membership::Remove(&call.username))
}

arguments! {
    /// Sets all of a group's members.
    ///
    /// ```sh
    /// salina '*' group.members docker deploy,ci
    /// ```
    struct Members {
        /// The group.
        name: String,
        /// The users. Only `[]` means none.
        members_list: Option<Vec<String>>,
    }
    lacks ["root"]
}

fn members(machine: &Act, call: Members) -> Result<bool> {
    let members = crate::modules::user::whole_list("members_list", call.members_list.as_deref())?;
    change(machine, &call.name, Membership::Only(&members))
}

fn change(machine: &Act, group: &str, change: Membership) -> Result<bool> {
    Accounts::of(machine)
        .change_members(&existing(group)?, change)
        .map(|()| true)
}
