//! Users and groups.

use super::Login;
use crate::modules::Plan;
use crate::modules::postgres::{identifier, role};
use crate::modules::waiting::observed;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map};

arguments! {
    /// What a user and a group have in common.
    struct Wanted {
        /// The role.
        name: String,
        /// Its password, or a hash of it. `False` takes the password away.
        password: Value = Value::Null,
        /// Sets the password on each run, for a server that does not show its hashes.
        refresh_password: bool = false,
        description: role::Description as Included,
        login: Login as Included,
    }
}

impl Wanted {
    /// `kind` is `User` or `Group`. `initial` is the password for a new role that is given none.
    fn plan(self, machine: &Observe, kind: &str, initial: Option<String>) -> Result<Plan> {
        let (name, noun) = (&self.name, kind.to_lowercase());
        // Empty text leaves the password alone.
        let password = match &self.password {
            Value::Bool(false) => Some(String::new()),
            Value::Null => None,
            other => Some(other.to_string()).filter(|text| !text.is_empty()),
        };
        let mut role = self.description.role(name, password.as_deref());
        let object = self.login.object(name);
        let to_create = format!("{kind} {name} is set to be created");
        if password.is_some() || initial.is_some() {
            observed!(role.follow_server(machine, &object.server), "{to_create}");
        }
        let exists = role.narrow(machine, &object.server, self.refresh_password);
        if !observed!(exists, "{to_create}") {
            role.password = role.password.or(initial);
            let sql = role.sql(&format!("CREATE {kind}"))?;
            let done = format!("The {noun} {name} has been created");
            return Ok(object.plan(sql, to_create, done, "Present"));
        }
        let update = role.describe();
        if update.is_empty() {
            return Ok(Plan::unchanged(format!("{kind} {name} is already present")));
        }
        let to_update = format!("{kind} {name} is set to be updated");
        let done = format!("The {noun} {name} has been updated");
        let mut plan = object.plan(role.sql("ALTER ROLE")?, to_update, done, update.clone());
        if let Plan::Change { preview, .. } = &mut plan {
            preview.changes = map! {name => update};
        }
        Ok(plan)
    }
}

arguments! {
    /// Creates a PostgreSQL user, or corrects what the state says about it.
    ///
    /// ```yaml
    /// app:
    ///   postgres_user.present:
    ///     - password: {{ pillar.app.db_password | json }}
    /// ```
    pub struct UserPresent {
        role: Wanted as Included,
        /// A password that is set only when the user is created.
        default_password: Option<String>,
    }
}

pub fn user_present(machine: &Observe, state: UserPresent) -> Result<Plan> {
    state.role.plan(machine, "User", state.default_password)
}

arguments! {
    /// Creates a PostgreSQL group, or corrects what the state says about it.
    ///
    /// ```yaml
    /// readers: postgres_group.present
    /// ```
    pub struct GroupPresent {
        role: Wanted as Included,
    }
}

pub fn group_present(machine: &Observe, state: GroupPresent) -> Result<Plan> {
    state.role.plan(machine, "Group", None)
}

arguments! {
    /// Drops a PostgreSQL user or group.
    ///
    /// ```yaml
    /// former: postgres_user.absent
    /// interns: postgres_group.absent
    /// ```
    pub struct Absent {
        /// The role.
        name: String,
        login: Login as Included,
    }
}

fn absent(machine: &Observe, Absent { name, login }: Absent, kind: &str) -> Result<Plan> {
    let object = login.object(&name);
    let exists = role::exists(machine, &object.server, &name);
    object.removal(kind, exists, format!("DROP ROLE {}", identifier(&name)))
}

pub fn user_absent(machine: &Observe, state: Absent) -> Result<Plan> {
    absent(machine, state, "User")
}

pub fn group_absent(machine: &Observe, state: Absent) -> Result<Plan> {
    absent(machine, state, "Group")
}
