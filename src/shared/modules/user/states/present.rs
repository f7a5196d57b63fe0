//! `user.present`

use super::difference::{AGEING_ARGUMENTS, Difference, REDACTED};
use crate::modules::user::Gecos;
use crate::modules::{Context, Plan};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::accounts::shadow::Shadow;
use crate::system::accounts::{self, Accounts, Creation, Settings};
use crate::system::files::Attributes;
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Creates a user, or brings one in line. What is left out stays as it is.
    ///
    /// ```yaml
    /// deploy:
    ///   user.present:
    ///     - shell: /bin/bash
    ///     - groups: [sudo]
    /// ```
    pub struct Present {
        /// The user.
        pub name: String,
        /// The user's number.
        pub uid: Option<String>,
        /// The primary group, by name or number.
        pub gid: Option<String>,
        /// Whether the primary group is one of the user's name. By default the host decides.
        pub usergroup | "gid_from_name": Option<bool>,
        /// The supplementary groups, which must exist.
        pub groups: Option<Vec<String>>,
        /// More supplementary groups, if they exist.
        pub optional_groups: Vec<String>,
        /// Takes the user out of the groups that are not named.
        pub remove_groups: bool = true,
        /// The home folder.
        pub home: Option<String>,
        /// Creates the home if it is missing.
        pub createhome: bool = true,
        /// Moves the old home's content when `home` changes.
        pub persist_home: bool = false,
        /// The password's hash.
        pub password: Option<String>,
        /// Says that `password` is plain text, to be hashed on the host.
        pub hash_password: bool = false,
        /// Sets the password again after the user has changed it.
        pub enforce_password: bool = true,
        /// Lets the user log in without a password.
        pub empty_password: bool = false,
        /// Locks or unlocks the password.
        pub password_lock: Option<bool>,
        /// The login shell.
        pub shell: Option<String> as LoginShell,
        /// With `False`, a new user may share a `uid`.
        unique: bool = true,
        /// Numbers a new user as a system account.
        system: bool = false,
        pub gecos: Gecos as Included,
        /// The day of the last password change, counted from 1970.
        date: Option<i64>,
        /// The fewest days between password changes.
        mindays: Option<i64>,
        /// The most days between password changes.
        maxdays: Option<i64>,
        /// Days of warning before the password expires.
        warndays: Option<i64>,
        /// Days from the password's expiry until the account is locked.
        inactdays: Option<i64>,
        /// The day on which the account expires, counted from 1970.
        expire: Option<i64>,
        /// Keeps a new user out of lastlog and faillog.
        nologinit: bool = false,
        /// Lets `uid` change. Files outside the home keep the old number.
        pub allow_uid_change: bool = false,
        /// Lets `gid` change. Files outside the home keep the old number.
        pub allow_gid_change: bool = false,
        /// Disregards users from a directory service.
        local: bool = false,
    }
    ignores ["loginclass", "win_homedrive", "win_profile", "win_logonscript", "win_description"]
}

pub fn validate(state: &Present) -> Result<()> {
    accounts::check_name(&state.name)?;
    accounts::edit_gecos("", state.gecos.parts())?;
    state.uid().map(drop)
}

pub fn present(context: &Context, mut state: Present) -> Result<Plan> {
    // Formulas pass the empty text for what their pillar leaves out.
    for text in [
        &mut state.gid,
        &mut state.home,
        &mut state.shell,
        &mut state.password,
    ] {
        text.take_if(|text| text.is_empty());
    }
    state
        .optional_groups
        .retain(|group| Group::by_name(group).is_some());
    let mut missing = state.groups.clone().unwrap_or_default();
    missing.retain(|group| Group::by_name(group).is_none());
    let missing = missing.join(",");
    let name = &state.name;

    let user = accounts::find::<User>(name, state.local);
    let (preview, difference) = match &user {
        None if missing.is_empty() => (format!("User {name} set to be added"), None),
        None => (
            format!("User {name} set to be added (pending groups: {missing})"),
            None,
        ),
        Some(user) => {
            let difference = Difference::between(user, &state)?;
            let mut lines = difference.lines.concat();
            if !missing.is_empty() {
                lines += &format!("groups (pending creation): {missing}\n");
            } else if lines.is_empty() {
                return Ok(Plan::unchanged(up_to_date(name)));
            }
            let comment = format!("The following user attributes are set to be changed:\n{lines}");
            (comment, Some(difference))
        }
    };
    let before = user
        .as_ref()
        .map_or(Fingerprint::Absent, |user| Fingerprint::of(&describe(user)));
    let after = Fingerprint::of(&(&preview, context.arguments));
    let touched = Effect::new(Resource::Account(name.clone()), before, after);
    let preview = Outcome::pending(preview);
    if !missing.is_empty() {
        let failure = format!("The following group(s) are not present: {missing}");
        return Ok(Plan::waiting_for(preview, failure).touching([touched]));
    }
    let plan = Plan::change(preview, move |machine| match user.zip(difference) {
        Some((user, difference)) => state.update(machine, &user, &difference),
        None => state.create(machine),
    });
    Ok(plan.touching([touched]))
}

fn up_to_date(name: &str) -> String {
    format!("User {name} is present and up to date")
}

impl Present {
    /// In the order of `/etc/shadow`. As in Salt, an `expire` of 0 asks for nothing.
    pub fn ageing(&self) -> [Option<i64>; 6] {
        let expire = self.expire.filter(|&day| day != 0);
        [
            self.date,
            self.mindays,
            self.maxdays,
            self.warndays,
            self.inactdays,
            expire,
        ]
    }

    pub fn uid(&self) -> Result<Option<u32>> {
        let parse = |text: &String| match text.parse() {
            Ok(uid) => Ok(uid),
            Err(_) => refuse!("`uid` must be a whole number, not {text}"),
        };
        self.uid
            .as_ref()
            .filter(|text| !text.is_empty())
            .map(parse)
            .transpose()
    }

    /// The primary group that is asked for, by name or number.
    pub fn primary_group(&self) -> Option<&String> {
        let own = Some(&self.name)
            .filter(|name| self.usergroup == Some(true) && Group::by_name(name).is_some());
        self.gid.as_ref().or(own)
    }

    fn read_back(&self) -> Result<User> {
        match User::by_name(&self.name) {
            Some(user) => Ok(user),
            None => refuse!("User {} cannot be found after the change", self.name),
        }
    }

    fn create(&self, machine: &Act) -> Result<Outcome> {
        let name = &self.name;
        let groups = [
            self.groups.as_deref().unwrap_or_default(),
            &self.optional_groups,
        ]
        .concat();
        let primary = self
            .primary_group()
            .or(groups.iter().find(|group| *group == name));
        let gid = primary.map(|group| match Group::id_of(group) {
            Some(gid) => Ok(gid),
            None => refuse!("Failed to create new user {name}: there is no group {group}"),
        });
        let is_primary_alone = groups.iter().all(|group| Some(group) == primary);
        let settings = Settings {
            uid: self.uid()?,
            gid: gid.transpose()?,
            // As in Salt, the primary group alone is not made a supplementary one as well.
            groups: (!is_primary_alone).then_some(groups),
            home: self.home.clone(),
            shell: self.shell.clone(),
            move_home: false,
            gecos: Some(accounts::edit_gecos("", self.gecos.parts())?),
        };
        let creation = Creation {
            system: self.system,
            make_home: self.createhome,
            share_uid: !self.unique,
            own_group: self.usergroup,
            skip_login_records: self.nologinit,
        };
        if let Err(error) = Accounts::of(machine).add_user(name, &settings, creation) {
            refuse!("Failed to create new user {name}: {error}");
        }

        let user = self.read_back()?;
        let mut changes = accounts::describe_user(&user);
        if !self.createhome {
            changes.insert("home", "");
        }
        if let Err(error) =
            Difference::in_shadow(self).and_then(|rest| rest.write_shadow(machine, name))
        {
            let comment = format!("User {name} created but failed to set the password: {error}");
            return Ok(Outcome::failed(comment).with_changes(changes));
        }
        if self.password.is_some() != self.empty_password {
            changes.insert("password", if self.empty_password { "" } else { REDACTED });
        }
        let days = AGEING_ARGUMENTS.into_iter().zip(self.ageing());
        changes.extend(
            days.filter(|&(argument, days)| days.is_some_and(|n| n != 0 || argument == "date")),
        );
        Ok(Outcome::succeeded(format!("New user {name} created")).with_changes(changes))
    }

    fn update(&self, machine: &Act, user: &User, difference: &Difference) -> Result<Outcome> {
        let before = describe(user);
        let applied = self.apply(machine, user, difference);
        let after = describe(&self.read_back()?);
        let changed = after
            .into_iter()
            .filter(|(key, value)| before.get(key) != Some(value));
        let hide = |(key, value): (Value, Value)| match key.as_str() {
            Some("passwd") => (key, REDACTED.into()),
            _ => (key, value),
        };
        let changes: Map = changed.map(hide).collect();
        let outcome = match applied {
            Err(error) => Outcome::failed(format!("These values could not be changed: {error}")),
            Ok(()) if changes.is_empty() => Outcome::succeeded(up_to_date(&self.name)),
            Ok(()) => Outcome::succeeded(format!("Updated user {}", self.name)),
        };
        Ok(outcome.with_changes(changes))
    }

    fn apply(&self, machine: &Act, user: &User, difference: &Difference) -> Result<()> {
        Accounts::of(machine).change_user(user, &difference.settings)?;
        difference.write_shadow(machine, &self.name)?;
        let user = self.read_back()?;
        if self.createhome && !user.home.exists() {
            make_empty_home(machine, &user)?;
        }
        match Difference::between(&user, self)?.lines.concat() {
            remaining if remaining.is_empty() => Ok(()),
            remaining => refuse!("{}", remaining.trim_end()),
        }
    }
}

/// The account with its password and ageing, as far as this user may read them.
pub fn describe(user: &User) -> Map {
    let mut info = accounts::describe_user(user);
    let shadow = Shadow::of(&user.name).ok().flatten();
    info.extend(shadow.unwrap_or(Shadow::blank(&user.name)).describe());
    info
}

/// The folders above it stay root's.
fn make_empty_home(machine: &Act, user: &User) -> Result<()> {
    if let Some(parent) = user.home.parent() {
        machine.make_folders(parent, Attributes::default())?;
    }
    let own = Attributes {
        uid: Some(user.uid),
        gid: Some(user.gid),
        mode: Some(0o755),
    };
    machine.make_folders(&user.home, own)
}
