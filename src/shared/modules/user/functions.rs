//! The `user` functions.

use super::{Gecos, existing, names, whole_list};
use crate::modules::Function;
use crate::system::accounts::{self, Accounts, Creation, Settings};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("user.info", info: Named),
    function!("user.list_groups", list_groups: Named),
    function!("user.primary_group", primary_group: Named),
    function!("user.list_users", list_users: List),
    function!("user.getent", getent: List),
    function!("user.add", add: Add),
    function!("user.delete", delete: Delete),
    function!("user.chuid", chuid: Change),
    function!("user.chgid", chgid: Change),
    function!("user.chshell", chshell: Change),
    function!("user.chfullname", chfullname: Change),
    function!("user.chhome", chhome: Chhome),
    function!("user.chgroups", chgroups: Chgroups),
];

fn group_id(group: &str) -> Result<u32> {
    match Group::id_of(group) {
        Some(gid) => Ok(gid),
        None => refuse!("Group '{group}' does not exist"),
    }
}

arguments! {
    /// `user.info` returns a user's entry, or an empty mapping. `user.list_groups` and
    /// `user.primary_group` return the names of the user's groups.
    ///
    /// ```sh
    /// salina '*' user.info deploy
    /// ```
    struct Named {
        /// The user.
        name: String,
    }
    lacks ["root"]
}

fn info(_: &Observe, call: Named) -> Result<Map> {
    let user = User::by_name(&call.name);
    Ok(user.iter().flat_map(accounts::describe_user).collect())
}

fn list_groups(_: &Observe, call: Named) -> Result<Value> {
    let user = User::by_name(&call.name);
    Ok(user.iter().flat_map(accounts::group_names).collect())
}

fn primary_group(_: &Observe, call: Named) -> Result<String> {
    Ok(Group::name_of(existing(&call.name)?.gid))
}

arguments! {
    /// `user.list_users` returns the names of all users, and `user.getent` their entries.
    ///
    /// ```sh
    /// salina '*' user.list_users
    /// ```
    struct List {}
    ignores ["refresh"]
    lacks ["root"]
}

fn list_users(_: &Observe, _: List) -> Result<Vec<String>> {
    let mut names: Vec<_> = User::all().into_iter().map(|user| user.name).collect();
    names.sort();
    Ok(names)
}

fn getent(_: &Observe, _: List) -> Result<Value> {
    Ok(User::all().iter().map(accounts::describe_user).collect())
}

arguments! {
    /// Creates a user. The state `user.present` describes the arguments more fully.
    ///
    /// ```sh
    /// salina '*' user.add deploy shell=/bin/bash
    /// ```
    struct Add {
        /// The user.
        name: String,
        /// The user's number.
        uid: Option<u32>,
        /// The primary group, by name or number.
        gid: Option<String>,
        /// The supplementary groups.
        groups: Vec<String>,
        /// The home folder.
        home: Option<String>,
        /// The login shell.
        shell: Option<String>,
        /// With `False`, the user may share a `uid`.
        unique: bool = true,
        /// Numbers the user as a system account.
        system: bool = false,
        gecos: Gecos as Included,
        /// Creates the home.
        createhome: bool = true,
        /// Keeps the user out of lastlog and faillog.
        nologinit: bool = false,
        /// Whether the user gets a group of the same name.
        usergroup: Option<bool>,
    }
    ignores ["loginclass", "local"]
    lacks ["root"]
}

fn add(machine: &Act, call: Add) -> Result<bool> {
    let settings = Settings {
        uid: call.uid,
        gid: call.gid.as_deref().map(group_id).transpose()?,
        groups: Some(names(&call.groups)).filter(|groups| !groups.is_empty()),
        gecos: Some(accounts::edit_gecos("", call.gecos.parts())?),
        home: call.home,
        shell: call.shell,
        move_home: false,
    };
    let creation = Creation {
        system: call.system,
        make_home: call.createhome,
        share_uid: !call.unique,
        own_group: call.usergroup,
        skip_login_records: call.nologinit,
    };
    Accounts::of(machine)
        .add_user(&call.name, &settings, creation)
        .map(|()| true)
}

arguments! {
    /// Removes a user.
    ///
    /// ```sh
    /// salina '*' user.delete deploy remove=True
    /// ```
    struct Delete {
        /// The user.
        name: String,
        /// Removes the home too.
        remove: bool = false,
        /// Goes ahead while the user is logged in.
        force: bool = false,
    }
    ignores ["local"]
    lacks ["root"]
}

fn delete(machine: &Act, call: Delete) -> Result<bool> {
    Accounts::of(machine)
        .remove_user(&existing(&call.name)?, call.remove, call.force)
        .map(|()| true)
}

arguments! {
    /// Changes a user's number, primary group, shell or full name, as the function's name says.
    ///
    /// ```sh
    /// salina '*' user.chshell deploy /bin/bash
    /// ```
    struct Change {
        /// The user.
        name: String,
        /// The new value.
        value | "uid" | "gid" | "shell" | "fullname": String,
    }
    lacks ["root"]
}

fn change(machine: &Act, name: &str, edit: impl FnOnce(&mut Settings)) -> Result<bool> {
    let mut settings = Settings::default();
    edit(&mut settings);
    Accounts::of(machine).change_user(&existing(name)?, &settings)?;
    Ok(true)
}

fn chuid(machine: &Act, call: Change) -> Result<bool> {
    let Ok(uid) = call.value.parse() else {
        refuse!("`uid` must be a whole number, not {}", call.value);
    };
    change(machine, &call.name, |new| new.uid = Some(uid))
}

fn chgid(machine: &Act, call: Change) -> Result<bool> {
    let gid = group_id(&call.value)?;
    change(machine, &call.name, |new| new.gid = Some(gid))
}

fn chshell(machine: &Act, call: Change) -> Result<bool> {
    change(machine, &call.name, |new| new.shell = Some(call.value))
}

fn chfullname(machine: &Act, call: Change) -> Result<bool> {
    let old = existing(&call.name)?.gecos;
    let gecos = accounts::edit_gecos(&old, [Some(&call.value), None, None, None, None])?;
    change(machine, &call.name, |new| new.gecos = Some(gecos))
}

arguments! {
    /// Changes a user's home.
    ///
    /// ```sh
    /// salina '*' user.chhome deploy /srv/deploy persist=True
    /// ```
    struct Chhome {
        /// The user.
        name: String,
        /// The new home.
        home: String,
        /// Moves the old home's content there.
        persist: bool = false,
    }
    lacks ["root"]
}

fn chhome(machine: &Act, call: Chhome) -> Result<bool> {
    change(machine, &call.name, |new| {
        new.home = Some(call.home);
        new.move_home = call.persist;
    })
}

arguments! {
    /// Sets a user's supplementary groups.
    ///
    /// ```sh
    /// salina '*' user.chgroups deploy docker append=True
    /// ```
    struct Chgroups {
        /// The user.
        name: String,
        /// The groups. Only `[]` means none.
        groups: Option<Vec<String>>,
        /// Keeps the groups that the user has.
        append: bool = false,
    }
    lacks ["root"]
}

fn chgroups(machine: &Act, call: Chgroups) -> Result<bool> {
    let mut groups = whole_list("groups", call.groups.as_deref())?;
    if call.append {
        let current = accounts::listing_groups(&call.name);
        groups.extend(current.into_iter().map(|group| group.name));
    }
    change(machine, &call.name, |new| new.groups = Some(groups))
}
