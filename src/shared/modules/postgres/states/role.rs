//! Users and groups.

use super::{Login, done, execute, removal};
use crate::modules::Plan;
use crate::modules::postgres::{Role, Server, identifier, role};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map};

/// `False` takes the password away, and empty text leaves it alone.
fn password(given: &Value) -> Option<String> {
    match given {
        Value::Bool(false) => Some(String::new()),
        Value::Null => None,
        other => Some(other.to_string()).filter(|text| !text.is_empty()),
    }
}

/// `kind` is `User` or `Group`.
fn present(
    machine: &Observe,
    server: Server,
    kind: &str,
    mut role: Role,
    refresh_password: bool,
    default_password: Option<String>,
) -> Result<Plan> {
    let (name, noun) = (role.name.clone(), kind.to_lowercase());
    let to_create = format!("{kind} {name} is set to be created");
    if !observed!(
        role.narrow(machine, &server, refresh_password),
        "{to_create}"
    ) {
        role.password = role.password.or(default_password);
        let done = done(
            format!("The {noun} {name} has been created"),
            &name,
            "Present",
        );
        return Ok(execute(
            server,
            role.sql(&format!("CREATE {kind}"))?,
            Outcome::pending(to_create),
            done,
        ));
    }
    let update = role.describe();
    if update.is_empty() {
        return Ok(Plan::unchanged(format!("{kind} {name} is already present")));
    }
    let preview = Outcome::pending(format!("{kind} {name} is set to be updated"));
    let preview = preview.with_changes(map! {&name => update.clone()});
    let done = done(format!("The {noun} {name} has been updated"), &name, update);
    Ok(execute(server, role.sql("ALTER ROLE")?, preview, done))
}

fn absent(machine: &Observe, server: Server, kind: &str, name: &str) -> Result<Plan> {
    let exists = role::exists(machine, &server, name);
    removal(
        server,
        kind,
        name,
        exists,
        format!("DROP ROLE {}", identifier(name)),
    )
}

arguments! {
    /// Creates a PostgreSQL user, or corrects what the state says about it.
    ///
    /// ```yaml
    /// app:
    ///   postgres_user.present:
    ///     - password: {{ pillar.app.db_password | json }}
    ///     - encrypted: scram-sha-256
    /// ```
    pub struct UserPresent {
        /// The user.
        name: String,
        /// Its password, or a hash of it. `False` takes the password away.
        password: Value = Value::Null,
        /// A password that is set only when the user is created.
        default_password: Option<String>,
        /// Sets the password on each run, for a server that does not show its hashes.
        refresh_password: bool = false,
        description: role::Description as Included,
        login: Login as Included,
    }
}

pub fn user_present(machine: &Observe, state: UserPresent) -> Result<Plan> {
    let role = state
        .description
        .role(&state.name, password(&state.password).as_deref());
    present(
        machine,
        state.login.server(),
        "User",
        role,
        state.refresh_password,
        state.default_password,
    )
}

arguments! {
    /// Creates a PostgreSQL group, or corrects what the state says about it.
    ///
    /// ```yaml
    /// readers: postgres_group.present
    /// ```
    pub struct GroupPresent {
        /// The group.
        name: String,
        /// Its password, or a hash of it. `False` takes the password away.
        password: Value = Value::Null,
        /// Sets the password on each run, for a server that does not show its hashes.
        refresh_password: bool = false,
        description: role::Description as Included,
        login: Login as Included,
    }
}

pub fn group_present(machine: &Observe, state: GroupPresent) -> Result<Plan> {
    let role = state
        .description
        .role(&state.name, password(&state.password).as_deref());
    present(
        machine,
        state.login.server(),
        "Group",
        role,
        state.refresh_password,
        None,
    )
}

arguments! {
    /// Drops a PostgreSQL user.
    ///
    /// ```yaml
    /// former: postgres_user.absent
    /// ```
    pub struct UserAbsent {
        /// The user.
        name: String,
        login: Login as Included,
    }
}

pub fn user_absent(machine: &Observe, state: UserAbsent) -> Result<Plan> {
    absent(machine, state.login.server(), "User", &state.name)
}

arguments! {
    /// Drops a PostgreSQL group.
    ///
    /// ```yaml
    /// interns: postgres_group.absent
    /// ```
    pub struct GroupAbsent {
        /// The group.
        name: String,
        login: Login as Included,
    }
}

pub fn group_absent(machine: &Observe, state: GroupAbsent) -> Result<Plan> {
    absent(machine, state.login.server(), "Group", &state.name)
}
