//! Creating, changing and removing users and groups.

mod busybox;
pub mod shadow;
mod shadow_tools;
mod table;

use std::collections::BTreeSet;

use super::passwd::{Entry, Group, User};
use super::process::which;
use super::{Act, Result, files};
use crate::value::{Map, Value};
use crate::{map, refuse};

/// Salt's names for the parts of a user's comment field, in their order there.
pub const GECOS_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// What to give a user. `None` keeps what there is, or gives a new user the usual.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// All of the supplementary groups.
    pub groups: Option<Vec<String>>,
    pub home: Option<String>,
    /// Takes the old home's content along to a new `home`.
    pub move_home: bool,
    pub shell: Option<String>,
    pub gecos: Option<String>,
}

/// Choices that only matter while a user is created.
#[derive(Clone, Copy, Debug, Default)]
pub struct Creation {
    pub system: bool,
    pub make_home: bool,
    pub share_uid: bool,
    /// Whether the user gets a group of the same name. By default the host decides.
    pub own_group: Option<bool>,
    pub skip_login_records: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Membership<'a> {
    Add(&'a str),
    Remove(&'a str),
    Only(&'a [String]),
}

/// A way to change the accounts. The names and settings have been checked.
trait Tools {
    fn add_user(&self, name: &str, settings: &Settings, creation: Creation) -> Result<()>;
    fn change_user(&self, user: &User, settings: &Settings) -> Result<()>;
    fn remove_user(&self, user: &User, purge: bool, force: bool) -> Result<()>;
    fn add_group(&self, name: &str, gid: Option<u32>, system: bool, share_gid: bool) -> Result<()>;
    fn renumber_group(&self, group: &Group, gid: u32, share_gid: bool) -> Result<()>;
    fn change_members(&self, group: &str, change: Membership) -> Result<()>;
    fn remove_group(&self, group: &Group) -> Result<()>;
}

pub struct Accounts<'a>(Box<dyn Tools + 'a>);

impl<'a> Accounts<'a> {
    pub fn of(machine: &'a Act) -> Self {
        match which("useradd") {
            Some(_) => Self(Box::new(shadow_tools::ShadowTools(machine))),
            None => Self(Box::new(busybox::BusyBox(machine))),
        }
    }

    pub fn add_user(&self, name: &str, settings: &Settings, creation: Creation) -> Result<()> {
        check_name(name)?;
        settings.check()?;
        self.0.add_user(name, settings, creation)
    }

    pub fn change_user(&self, user: &User, settings: &Settings) -> Result<()> {
        settings.check()?;
        if *settings == Settings::default() {
            return Ok(());
        }
        self.0.change_user(user, settings)
    }

    /// `purge` removes the home too, and `force` goes ahead while the user is logged in.
    pub fn remove_user(&self, user: &User, purge: bool, force: bool) -> Result<()> {
        let (name, real_home) = (&user.name, user.home.canonicalize());
        if purge && real_home.is_ok_and(|home| home.parent().is_none()) {
            refuse!("the home of {name} is the root folder, which is never purged");
        }
        if purge && user.home.is_dir() {
            files::check_removal(&user.home)?;
        }
        self.0.remove_user(user, purge, force)
    }

    pub fn add_group(
        &self,
        name: &str,
        gid: Option<u32>,
        system: bool,
        share_gid: bool,
    ) -> Result<()> {
        check_name(name)?;
        self.0.add_group(name, gid, system, share_gid)
    }

    pub fn renumber_group(&self, group: &Group, gid: u32, share_gid: bool) -> Result<()> {
        self.0.renumber_group(group, gid, share_gid)
    }

    pub fn change_members(&self, group: &Group, change: Membership) -> Result<()> {
        match change {
            Membership::Add(name) | Membership::Remove(name) => check_name(name)?,
            Membership::Only(names) => names.iter().try_for_each(|name| check_name(name))?,
        }
        self.0.change_members(&group.name, change)
    }

    pub fn remove_group(&self, group: &Group) -> Result<()> {
        self.0.remove_group(group)
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let texts = [
            ("home", &self.home),
            ("shell", &self.shell),
            ("full name", &self.gecos),
        ];
        for (what, text) in texts {
            table::check_field(what, text.as_deref().unwrap_or_default())?;
        }
        let mut groups = self.groups.iter().flatten();
        groups.try_for_each(|name| check_name(name))
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || matches!(c, ':' | ',' | '/');
    if matches!(name, "" | "." | "..") || name.starts_with(['-', '+']) || name.contains(is_odd) {
        refuse!(
            "{} cannot be the name of a user or group",
            Value::from(name).repr()
        );
    }
    Ok(())
}

/// The entry of this name; with `local`, only from the machine's own file.
pub fn find<T: Entry>(name: &str, local: bool) -> Option<T> {
    match local {
        true => T::local().into_iter().find(|entry| entry.name() == name),
        false => T::by_name(name),
    }
}

/// The parts of a comment field, as [`GECOS_FIELDS`] names them.
pub fn split_gecos(gecos: &str) -> [&str; 5] {
    let mut parts = gecos.splitn(GECOS_FIELDS.len(), ',');
    GECOS_FIELDS.map(|_| parts.next().unwrap_or_default())
}

/// A comment field with some of its parts replaced.
pub fn edit_gecos(gecos: &str, new: [Option<&str>; 5]) -> Result<String> {
    // Only the last part can hold a comma.
    if let Some(part) = new.iter().take(4).flatten().find(|part| part.contains(',')) {
        refuse!("Unsupported char ',' in {part}");
    }
    let parts = new.into_iter().zip(split_gecos(gecos));
    let parts: Vec<_> = parts.map(|(new, old)| new.unwrap_or(old)).collect();
    Ok(parts.join(",").trim_end_matches(',').into())
}

/// The groups in the machine's own file that list the user.
pub fn listing_groups(user: &str) -> Vec<Group> {
    let mut groups = Group::local();
    groups.retain(|group| group.members.iter().any(|member| member == user));
    groups
}

/// The names of all of a user's groups, the primary one among them.
pub fn group_names(user: &User) -> BTreeSet<String> {
    user.group_ids().into_iter().map(Group::name_of).collect()
}

/// What `user.info` returns.
pub fn describe_user(user: &User) -> Map {
    let mut info = map! {
        "gid" => user.gid,
        "groups" => group_names(user).into_iter().collect::<Value>(),
        "home" => user.home.as_path(),
        "name" => &user.name,
        "passwd" => &user.password,
        "shell" => &user.shell,
        "uid" => user.uid,
    };
    info.extend(GECOS_FIELDS.into_iter().zip(split_gecos(&user.gecos)));
    info
}

/// What `group.info` returns.
pub fn describe_group(group: &Group) -> Map {
    map! {
        "name" => &group.name,
        "passwd" => &group.password,
        "gid" => group.gid,
        "members" => group.members.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_one_part_of_a_comment_field() {
        let room = [None, Some("12"), None, None, None];
        assert_eq!(edit_gecos("Ann,,,", room).unwrap(), "Ann,12");
        assert_eq!(edit_gecos("Ann,1,,,a, b", room).unwrap(), "Ann,12,,,a, b");
        assert!(edit_gecos("", [Some("Lee, Ann"), None, None, None, None]).is_err());
    }

    #[test]
    fn text_cannot_become_an_option_or_another_entry() {
        for name in ["", "-o", "a:0", "a\nroot", "a,b", "../x"] {
            assert!(check_name(name).is_err(), "{name}");
        }
        let settings = Settings {
            shell: Some("/bin/sh\nevil::0:0:::".into()),
            ..Settings::default()
        };
        assert!(settings.check().is_err());
    }
}
