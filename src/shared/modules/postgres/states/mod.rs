//! PostgreSQL roles, databases and what is in them.

mod cluster;
mod database;
mod extension;
mod privileges;
mod role;
mod schema;
mod tablespace;

use super::Server;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::Result;
use crate::value::Value;
use crate::{arguments, map, state};

pub const STATES: &[State] = &[
    state!("postgres_user.present", role::user_present: role::UserPresent),
    state!("postgres_user.absent", role::user_absent: role::UserAbsent),
    state!("postgres_group.present", role::group_present: role::GroupPresent),
    state!("postgres_group.absent", role::group_absent: role::GroupAbsent),
    state!("postgres_database.present", database::present: database::Present),
    state!("postgres_database.absent", database::absent: database::Absent),
    state!("postgres_schema.present", schema::present: schema::Present),
    state!("postgres_schema.absent", schema::absent: schema::Absent),
    state!("postgres_extension.present", extension::present: extension::Present),
    state!("postgres_extension.absent", extension::absent: extension::Absent),
    state!("postgres_privileges.present", privileges::present: privileges::Present, validate = privileges::validate_present),
    state!("postgres_privileges.absent", privileges::absent: privileges::Absent, validate = privileges::validate_absent),
    state!("postgres_tablespace.present", tablespace::present: tablespace::Present),
    state!("postgres_tablespace.absent", tablespace::absent: tablespace::Absent),
    state!("postgres_cluster.present", cluster::present: cluster::Present),
    state!("postgres_cluster.absent", cluster::absent: cluster::Absent),
];

arguments! {
    /// How a state reaches the server.
    struct Login {
        /// The system account that runs `psql`. For a local server, `postgres` by default.
        user: Option<String>,
        /// The database to connect to. By default, `postgres`.
        maintenance_db: Option<String> as Setting("postgres.maintenance_db"),
        /// The role to log in as.
        db_user: Option<String> as Setting("postgres.user"),
        /// The password to log in with.
        db_password: Option<String> as Setting("postgres.pass"),
        /// The server's host, or the folder of its socket.
        db_host: Option<String> as Setting("postgres.host"),
        /// Its port.
        db_port: Option<String> as Setting("postgres.port"),
    }
}

impl Login {
    fn server(&self) -> Server {
        Server {
            runas: self.user.clone(),
            user: self.db_user.clone(),
            password: self.db_password.clone(),
            host: self.db_host.clone(),
            port: self.db_port.clone(),
            database: self.maintenance_db.clone(),
        }
    }
}

fn done(comment: String, name: &str, change: impl Into<Value>) -> Outcome {
    Outcome::succeeded(comment).with_changes(map! {name => change})
}

fn execute(server: Server, sql: String, preview: Outcome, done: Outcome) -> Plan {
    Plan::change(preview, move |machine| {
        server.execute(machine, &sql).map(|_| done)
    })
}

/// The plan for a state that removes `kind`, such as `Database`, by running `sql`.
fn removal(
    server: Server,
    kind: &str,
    name: &str,
    exists: Result<bool>,
    sql: String,
) -> Result<Plan> {
    let preview = format!("{kind} {name} is set to be removed");
    if !crate::modules::waiting::observed!(exists, "{preview}") {
        return Ok(Plan::unchanged(format!(
            "{kind} {name} is not present, so it cannot be removed"
        )));
    }
    let done = done(format!("{kind} {name} has been removed"), name, "Absent");
    Ok(execute(server, sql, Outcome::pending(preview), done))
}

/// A database that does not exist holds nothing to remove.
fn or_empty<T: Default>(found: Result<T>) -> Result<T> {
    match found {
        Err(error)
            if error
                .to_string()
                .split_once("FATAL:  database \"")
                .is_some_and(|(_, rest)| rest.contains("\" does not exist")) =>
        {
            Ok(T::default())
        }
        other => other,
    }
}
