//! The `user`, `group` and `mode` that a state asks for, and how a file differs from them.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{getegid, geteuid};

use crate::declare::FromValue;
use crate::protocol::Fingerprint;
use crate::refuse;
use crate::system::Result;
use crate::system::files::{Attributes, Mode, folder_of};
use crate::system::passwd::{Entry, Group, User};
use crate::value::{Map, Value};

/// A mode, or `keep` for that of the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileMode {
    Keep,
    Given(Mode),
}

impl FromValue for FileMode {
    fn from_value(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some(text) if text.eq_ignore_ascii_case("keep") => Ok(Self::Keep),
            _ => Mode::from_value(value).map(Self::Given),
        }
    }
}

impl FileMode {
    pub fn or_from_source(self, source: Option<u32>) -> Option<Mode> {
        match self {
            Self::Keep => source.map(Mode),
            Self::Given(mode) => Some(mode),
        }
    }
}

/// A user or a group as it was written, which is how changes report it.
#[derive(Clone, Debug)]
pub struct Account {
    pub name: Value,
    /// `None` if there is no such account, though an earlier state may yet make it.
    pub id: Option<u32>,
}

impl Account {
    fn find<T: Entry>(name: Option<Value>) -> Option<Self> {
        let name = name.filter(|name| name.is_truthy() || name.as_int().is_some())?;
        let id = T::id_of(&name.to_string());
        Some(Self { name, id })
    }

    fn with_id<T: Entry>(id: u32) -> Self {
        Self {
            name: T::name_of(id).into(),
            id: Some(id),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<Mode>,
}

impl Access {
    pub fn new(user: Option<Value>, group: Option<Value>, mode: Option<Mode>) -> Self {
        Self {
            user: Account::find::<User>(user),
            group: Account::find::<Group>(group),
            mode,
        }
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self {
            mode,
            ..self.clone()
        }
    }

    /// Where no user or group is given, takes those of an existing file.
    pub fn or_owner_of(mut self, found: &Attributes) -> Self {
        self.user = self.user.or(found.uid.map(Account::with_id::<User>));
        self.group = self.group.or(found.gid.map(Account::with_id::<Group>));
        self
    }

    /// Where they are not given, takes the current user and the user's own group.
    pub fn or_default_owner(self) -> Self {
        let uid = match &self.user {
            Some(user) => user.id,
            None => Some(geteuid().as_raw()),
        };
        let gid = uid.and_then(User::by_id).map(|user| user.gid);
        self.or_owner_of(&Attributes {
            uid,
            gid: gid.or(Some(getegid().as_raw())),
            mode: None,
        })
    }

    /// `user:group`.
    pub fn owner(&self) -> String {
        let name = |account: &Option<Account>| account.as_ref().map(|a| a.name.to_string());
        let names = [name(&self.user), name(&self.group)];
        names.map(Option::unwrap_or_default).join(":")
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&(self.owner(), self.mode.map(|mode| mode.0)))
    }

    /// Fails if the user or the group does not exist.
    pub fn attributes(&self) -> Result<Attributes> {
        let unknown = |account: &&Account| account.id.is_none();
        let user = self.user.as_ref().filter(unknown);
        let group = self.group.as_ref().filter(unknown);
        if user.or(group).is_some() {
            let user = user.map(|user| format!("User {} is not available ", user.name));
            let group = group.map(|group| format!("Group {} is not available", group.name));
            refuse!("{}{}", user.unwrap_or_default(), group.unwrap_or_default());
        }
        Ok(Attributes {
            uid: self.user.as_ref().and_then(|user| user.id),
            gid: self.group.as_ref().and_then(|group| group.id),
            mode: self.mode.map(|mode| mode.0),
        })
    }

    /// What would change on a file, in the form of Salt's changes. A symlink has no mode.
    pub fn drift(&self, found: &Metadata) -> Map {
        let mut now = Attributes::of(found);
        now.mode = now.mode.filter(|_| !found.is_symlink());
        self.drift_from(now)
    }

    /// What would change on a file that this process has just made at `path` with this mode.
    pub fn drift_from_new(&self, path: &Path, mode: u32) -> Map {
        const SET_GROUP: u32 = 0o2000;
        let folder = folder_of(path).metadata().ok();
        let inherited = folder.filter(|folder| folder.mode() & SET_GROUP != 0);
        self.drift_from(Attributes {
            uid: Some(geteuid().as_raw()),
            gid: Some(inherited.map_or(getegid().as_raw(), |folder| folder.gid())),
            mode: Some(mode),
        })
    }

    fn drift_from(&self, now: Attributes) -> Map {
        let mut changes = Map::new();
        for (key, wanted, id) in [
            ("user", &self.user, now.uid),
            ("group", &self.group, now.gid),
        ] {
            if let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.id != id) {
                changes.insert(key, &wanted.name);
            }
        }
        if let Some((wanted, _)) = self.mode.zip(now.mode).filter(|(a, b)| a.0 != *b) {
            changes.insert("mode", wanted.to_string());
        }
        changes
    }

    /// For the folders made above a file: `dir_mode`, or the file's mode with the right to enter
    /// for whoever has any other.
    pub fn for_folders(&self, dir_mode: Option<Mode>) -> Self {
        let enterable = |mode: Mode| {
            let classes = [0o700, 0o070, 0o007].map(|class| (mode.0 & class, class & 0o111));
            let open = classes.iter().filter(|(rights, _)| *rights != 0);
            Mode(open.map(|(rights, enter)| rights | enter).sum())
        };
        self.with_mode(dir_mode.or(self.mode.map(enterable)))
    }
}
