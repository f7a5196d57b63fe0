//! PostgreSQL roles, databases and what is in them.

mod cluster;
mod database;
mod extension;
mod privileges;
mod role;
mod schema;
mod tablespace;

use super::Server;
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map, state};

pub const STATES: &[State] = &[
    state!("postgres_user.present", role::user_present: role::UserPresent),
    state!("postgres_user.absent", role::user_absent: role::Absent),
    state!("postgres_group.present", role::group_present: role::GroupPresent),
    state!("postgres_group.absent", role::group_absent: role::Absent),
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
    fn object<'a>(&self, name: &'a str) -> Object<'a> {
        let server = Server {
            runas: self.user.clone(),
            user: self.db_user.clone(),
            password: self.db_password.clone(),
            host: self.db_host.clone(),
            port: self.db_port.clone(),
            database: self.maintenance_db.clone(),
        };
        Object { server, name }
    }
}

/// Something on a server that a state manages.
struct Object<'a> {
    server: Server,
    name: &'a str,
}

impl Object<'_> {
    /// The plan that runs `sql`, and reports `change` under the object's name.
    fn plan(self, sql: String, preview: String, done: String, change: impl Into<Value>) -> Plan {
        let done = Outcome::succeeded(done).with_changes(map! {self.name => change});
        let server = self.server;
        Plan::change(Outcome::pending(preview), move |machine| {
            server.execute(machine, &sql).map(|_| done)
        })
    }

    /// The plan that drops a `kind`, such as `Database`, by running `sql`.
    fn removal(self, kind: &str, exists: Result<bool>, sql: String) -> Result<Plan> {
        let subject = format!("{kind} {}", self.name);
        let preview = format!("{subject} is set to be removed");
        if !observed!(exists, "{preview}") {
            let comment = format!("{subject} is not present, so it cannot be removed");
            return Ok(Plan::unchanged(comment));
        }
        let done = format!("{subject} has been removed");
        Ok(self.plan(sql, preview, done, "Absent"))
    }

    /// A database that does not exist holds nothing to remove.
    fn or_empty<T: Default>(&self, machine: &Observe, found: Result<T>) -> Result<T> {
        match found {
            Err(_) if self.server.lacks_database(machine) => Ok(T::default()),
            other => other,
        }
    }
}
