//! Looking up users and groups.
//!
//! A static program cannot safely load NSS modules, so this reads `/etc/passwd` and `/etc/group`
//! and asks `getent` about whatever is not there.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nix::unistd::geteuid;

use super::files::{bytes_of, text_of};

#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: String,
    pub password: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub password: String,
    pub gid: u32,
    pub members: Vec<String>,
}

/// A line of `/etc/passwd` or `/etc/group`.
pub trait Entry: Sized {
    const DATABASE: &'static str;

    fn parse(fields: &[&str]) -> Option<Self>;
    fn name(&self) -> &str;
    fn id(&self) -> u32;

    /// The entries in the local file.
    fn local() -> Vec<Self> {
        entries(&local_file::<Self>()).collect()
    }

    /// The local entries and those of any directory service that can be listed.
    fn all() -> Vec<Self> {
        let all = getent(None);
        if all.is_empty() { Self::local() } else { all }
    }

    fn by_name(name: &str) -> Option<Self> {
        let (file, start) = (local_file::<Self>(), bytes_of(name));
        let lines = file.split(|&byte| byte == b'\n');
        let mut candidates = lines
            .filter(|line| line.starts_with(&start))
            .flat_map(entries);
        let local = candidates.find(|entry: &Self| entry.name() == name);
        // A directory service may answer in its own letter case. getent takes a number for an ID.
        let is_meant = |entry: &Self| entry.name() == name || name.parse::<u32>().is_err();
        local.or_else(|| getent(Some(name)).into_iter().find(is_meant))
    }

    fn by_id(id: u32) -> Option<Self> {
        let is_meant = |entry: &Self| entry.id() == id;
        let local = entries(&local_file::<Self>()).find(is_meant);
        local.or_else(|| getent(Some(&id.to_string())).into_iter().find(is_meant))
    }

    /// The ID for a name, or for a number, which needs no entry.
    fn id_of(name_or_id: &str) -> Option<u32> {
        let number = name_or_id.parse().ok();
        number.or_else(|| Self::by_name(name_or_id).map(|entry| entry.id()))
    }

    /// The name for an ID, or the number itself where it has no entry.
    fn name_of(id: u32) -> String {
        Self::by_id(id).map_or_else(|| id.to_string(), |entry| entry.name().to_owned())
    }
}

fn local_file<T: Entry>() -> Vec<u8> {
    fs::read(format!("/etc/{}", T::DATABASE)).unwrap_or_default()
}

fn entries<T: Entry>(text: &[u8]) -> impl Iterator<Item = T> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let line = text_of(line);
        T::parse(&line.trim_end_matches('\r').split(':').collect::<Vec<_>>())
    })
}

fn getent<T: Entry>(key: Option<&str>) -> Vec<T> {
    entries(&getent_output(T::DATABASE, key)).collect()
}

fn getent_output(database: &str, key: Option<&str>) -> Vec<u8> {
    if key.is_some_and(|key| key.is_empty() || key.starts_with('-')) {
        return Vec::new();
    }
    let mut getent = Command::new("getent");
    let output = getent.arg(database).args(key).stdin(Stdio::null()).output();
    output.map(|output| output.stdout).unwrap_or_default()
}

/// Whether the text of `nsswitch.conf` takes memberships of groups from the local file alone.
fn has_only_local_groups(switch: &str) -> bool {
    let lines = switch.lines();
    let settings = lines.filter_map(|line| line.split('#').next()?.split_once(':'));
    let own = settings.filter(|(name, _)| matches!(name.trim(), "group" | "initgroups"));
    own.flat_map(|(_, sources)| sources.split_whitespace())
        .eq(["files"])
}

impl Entry for User {
    const DATABASE: &'static str = "passwd";

    fn parse(fields: &[&str]) -> Option<Self> {
        let &[name, password, uid, gid, gecos, home, shell] = fields else {
            return None;
        };
        Some(Self {
            name: name.into(),
            password: password.into(),
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            gecos: gecos.into(),
            home: OsString::from_vec(bytes_of(home)).into(),
            shell: shell.into(),
        })
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> u32 {
        self.uid
    }
}

impl Entry for Group {
    const DATABASE: &'static str = "group";

    fn parse(fields: &[&str]) -> Option<Self> {
        let &[name, password, gid, members] = fields else {
            return None;
        };
        let members = members.split(',').filter(|member| !member.is_empty());
        Some(Self {
            name: name.into(),
            password: password.into(),
            gid: gid.parse().ok()?,
            members: members.map(String::from).collect(),
        })
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> u32 {
        self.gid
    }
}

impl User {
    /// The user that this program runs as.
    pub fn current() -> Option<Self> {
        Self::by_id(geteuid().as_raw())
    }

    /// Its number stands in for an account that has no entry, as in many containers.
    pub fn current_name() -> String {
        Self::current().map_or_else(|| geteuid().to_string(), |user| user.name)
    }

    /// The primary group's ID, then those of the groups that list this user.
    pub fn group_ids(&self) -> Vec<u32> {
        let listed = Group::local().into_iter();
        let local = listed.filter(|group| group.members.contains(&self.name));
        // Else each local account would cost a process in every run.
        let switch = fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
        let is_local = || entries(&local_file::<Self>()).any(|user: Self| user.name == self.name);
        let remote = match has_only_local_groups(&switch) && is_local() {
            true => String::new(),
            false => text_of(&getent_output("initgroups", Some(&self.name))),
        };
        let remote = remote.split_whitespace().skip(1).flat_map(str::parse);
        let mut ids = vec![self.gid];
        for id in local.map(|group| group.gid).chain(remote) {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        ids
    }
}

/// Expands a leading `~` or `~user`, as Python's `os.path.expanduser` does.
pub fn expand_home(path: &str) -> PathBuf {
    let Some(rest) = path.strip_prefix('~') else {
        return path.into();
    };
    let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
    let home = match name {
        "" => std::env::home_dir(),
        name => User::by_name(name).map(|user| user.home),
    };
    match home {
        Some(home) if below.is_empty() => home,
        Some(home) => home.join(below.trim_start_matches('/')),
        None => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_other_source_of_groups_is_asked() {
        let switch = "passwd: files sss\ngroup:\tfiles # sss\n";
        assert!(has_only_local_groups(switch));
        for other in [
            "",
            "group: files sss",
            "group: compat",
            "group: files\ninitgroups: ldap",
        ] {
            assert!(!has_only_local_groups(other), "{other}");
        }
    }
}
