//! How an existing user differs from what `user.present` asks for.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use super::present::Present;
use crate::refuse;
use crate::system::accounts::shadow::{self, Shadow};
use crate::system::accounts::{self, GECOS_FIELDS, Settings};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Result};
use crate::value::Value;

pub const REDACTED: &str = "XXX-REDACTED-XXX";

/// The state's names for the numbers in `/etc/shadow`, in their order there.
pub const AGEING_ARGUMENTS: [&str; 6] = [
    "date",
    "mindays",
    "maxdays",
    "warndays",
    "inactdays",
    "expire",
];

#[derive(Default)]
pub struct Difference {
    /// One line for each attribute, as the preview lists them.
    pub lines: Vec<String>,
    pub settings: Settings,
    hash: Option<String>,
    ageing: [Option<i64>; 6],
}

impl Difference {
    pub fn between(user: &User, state: &Present) -> Result<Self> {
        let mut difference = Self::default();
        difference.compare_numbers(user, state)?;
        difference.compare_groups(user, state);
        difference.compare_login(user, state);
        difference.compare_shadow(state)?;
        difference.compare_gecos(user, state)?;
        difference.settings.check()?;
        Ok(difference)
    }

    /// The difference in the password and its ageing alone.
    pub fn in_shadow(state: &Present) -> Result<Self> {
        let mut difference = Self::default();
        difference.compare_shadow(state)?;
        Ok(difference)
    }

    pub fn write_shadow(&self, machine: &Act, name: &str) -> Result<()> {
        if self.hash.is_none() && self.ageing == [None; 6] {
            return Ok(());
        }
        shadow::update(machine, name, self.hash.as_deref(), self.ageing)
    }

    fn note(&mut self, attribute: &str, value: impl Display) {
        self.lines.push(format!("{attribute}: {value}\n"));
    }

    fn compare_numbers(&mut self, user: &User, state: &Present) -> Result<()> {
        let mut refusals = String::new();
        let mut change = |kind, old, new: &dyn Display, is_allowed: bool| {
            self.lines.push(format!("{kind}: {new}\n"));
            if !is_allowed {
                refusals += &format!(
                    "\n- Changing {kind} ({old} -> {new}) not permitted, set allow_{kind}_change to True \
                     to force this change. Note that this will not change file ownership."
                );
            }
        };
        let uid = state.uid()?.filter(|&uid| uid != user.uid);
        if let Some(uid) = uid {
            change("uid", user.uid, &uid, state.allow_uid_change);
        }
        let group = state
            .primary_group()
            .filter(|group| Group::id_of(group) != Some(user.gid));
        if let Some(group) = group {
            change("gid", user.gid, group, state.allow_gid_change);
        }
        if !refusals.is_empty() {
            refuse!(
                "Encountered error checking for needed changes. Additional info follows:\n{refusals}"
            );
        }
        self.settings.uid = uid;
        self.settings.gid = group.and_then(|group| Group::id_of(group));
        Ok(())
    }

    /// Groups are compared by number, since one can have several names.
    fn compare_groups(&mut self, user: &User, state: &Present) {
        if state.groups.is_none() && state.optional_groups.is_empty() {
            return;
        }
        let primary = self.settings.gid.unwrap_or(user.gid);
        let named = state.groups.iter().flatten().chain(&state.optional_groups);
        let mut wanted: Vec<_> = named.filter_map(|name| Group::by_name(name)).collect();
        wanted.retain(|group| group.gid != primary);
        let current = accounts::listing_groups(&user.name);
        let is_in = |groups: &[Group], group: &Group| groups.iter().any(|g| g.gid == group.gid);

        // The old primary group is the user's only until `gid` changes.
        let has = |gid| gid != user.gid && user.group_ids().contains(&gid);
        let lacks = |group: &Group| !is_in(&current, group) && !has(group.gid);
        let is_implied =
            |group: &Group| [primary, user.gid].contains(&group.gid) || group.name == user.name;
        let has_too_many = current
            .iter()
            .any(|group| !is_in(&wanted, group) && !is_implied(group));
        if !(wanted.iter().any(lacks) || (state.remove_groups && has_too_many)) {
            return;
        }
        if !state.remove_groups {
            wanted.extend(current);
        }
        let shown = wanted.iter().filter(|group| group.gid != primary);
        let shown: BTreeSet<_> = shown.map(|group| &group.name).collect();
        self.note("groups", shown.into_iter().collect::<Value>());
        self.settings.groups = Some(wanted.into_iter().map(|group| group.name).collect());
    }

    fn compare_login(&mut self, user: &User, state: &Present) {
        if let Some(home) = &state.home
            && user.home != Path::new(home)
        {
            self.settings.move_home = state.persist_home;
            self.note("home", home);
            self.settings.home = Some(home.clone());
        }
        let home = state.home.as_ref().map_or(user.home.as_path(), Path::new);
        if state.createhome && !home.exists() {
            self.note("homeDoesNotExist", home.display());
        }
        if let Some(shell) = state.shell.as_ref().filter(|shell| **shell != user.shell) {
            self.note("shell", shell);
            self.settings.shell = Some(shell.clone());
        }
    }

    fn compare_shadow(&mut self, state: &Present) -> Result<()> {
        let wanted = state.ageing();
        let concerns_password =
            state.password.is_some() || state.empty_password || state.password_lock.is_some();
        if !concerns_password && wanted == [None; 6] {
            return Ok(());
        }
        let old = Shadow::of(&state.name)?.unwrap_or_else(|| Shadow::blank(&state.name));
        let mut hash = old.hash.clone();
        // Where the state has a say about the lock, a locked password is still the same password.
        let current = if state.password_lock.is_some() {
            shadow::unlocked(&old.hash)
        } else {
            &old.hash
        };
        let was_never_set = old.hash.starts_with('!') && shadow::unlocked(&old.hash).is_empty();
        if state.empty_password {
            if !current.is_empty() || (was_never_set && state.password_lock == Some(false)) {
                self.note("empty_password", "True");
                hash.clear();
            }
        } else if let Some(password) = &state.password
            && (state.enforce_password || was_never_set)
            && let Some(new) = new_hash(current, password, state.hash_password)?
        {
            self.note("passwd", REDACTED);
            hash = new;
        }

        self.ageing =
            std::array::from_fn(|i| wanted[i].filter(|&days| days.max(-1) != old.ageing[i]));
        for (argument, days) in AGEING_ARGUMENTS.into_iter().zip(self.ageing) {
            if let Some(days) = days {
                self.note(argument, days);
            }
        }
        if let Some(locked) = state.password_lock {
            hash = shadow::with_lock(&hash, locked);
            if hash.starts_with('!') == locked && old.hash.starts_with('!') != locked {
                self.note("password_lock", Value::from(locked));
            }
        }
        self.hash = Some(hash).filter(|hash| *hash != old.hash);
        Ok(())
    }

    fn compare_gecos(&mut self, user: &User, state: &Present) -> Result<()> {
        let parts = GECOS_FIELDS
            .into_iter()
            .zip(accounts::split_gecos(&user.gecos));
        for ((field, old), new) in parts.zip(state.gecos.parts()) {
            if let Some(new) = new.filter(|new| *new != old) {
                self.note(field, new);
                self.settings.gecos = Some(accounts::edit_gecos(&user.gecos, state.gecos.parts())?);
            }
        }
        Ok(())
    }
}

/// The hash to store, unless the current one already stands for the password.
fn new_hash(current: &str, password: &str, is_plain: bool) -> Result<Option<String>> {
    match is_plain {
        true if shadow::verifies(current, password) => Ok(None),
        true => shadow::hash_password(password).map(Some),
        false => Ok((current != password).then(|| password.into())),
    }
}
