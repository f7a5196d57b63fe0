//! The `postgres` functions.

use super::{Role, Server, database, role};
use crate::modules::Function;
use crate::system::{Machine, Result};
use crate::value::Map;
use crate::{arguments, function, role_arguments};

pub const FUNCTIONS: &[Function] = &[
    function!("postgres.psql_query", psql_query: PsqlQuery),
    function!("postgres.db_exists", db_exists: DbExists),
    function!("postgres.user_exists", user_exists: UserExists),
    function!("postgres.user_create", user_create: UserCreate),
];

/// Declares a function's first argument, then the ones that reach the server, then the rest.
macro_rules! function_arguments {
    (
        $(#[doc = $doc:literal])*
        pub struct $name:ident { #[doc = $first_doc:literal] $first:ident: String, $($rest:tt)* }
    ) => {
        arguments! {
            $(#[doc = $doc])*
            pub struct $name {
                #[doc = $first_doc]
                $first: String,
                /// The role to log in as.
                user: Option<String>,
                /// The server's host, or the folder of its socket.
                host: Option<String>,
                /// Its port.
                port: Option<String>,
                /// The database to connect to. By default, `postgres`.
                maintenance_db: Option<String>,
                /// The password to log in with.
                password: Option<String>,
                $($rest)*
                /// The system account that runs `psql`. For a local server, `postgres` by default.
                runas: Option<String>,
            }
        }

        impl $name {
            fn server(&self) -> Server {
                Server {
                    runas: self.runas.clone(),
                    user: self.user.clone(),
                    password: self.password.clone(),
                    host: self.host.clone(),
                    port: self.port.clone(),
                    database: self.maintenance_db.clone(),
                }
            }
        }
    };
}

function_arguments! {
    /// Runs a query, and returns its rows with each value as text.
    ///
    /// ```sh
    /// salina db1 postgres.psql_query 'select count(*) from orders' maintenance_db=shop
    /// ```
    pub struct PsqlQuery {
        /// The SQL.
        query: String,
        /// Allows statements that change data.
        write: bool = false,
    }
}

fn psql_query(machine: &Machine, call: PsqlQuery) -> Result<Vec<Map>> {
    let guard = if call.write {
        ""
    } else {
        "SET default_transaction_read_only = on;"
    };
    call.server()
        .rows(machine, &format!("{guard}{}\n", call.query))
}

function_arguments! {
    /// Returns whether a database exists.
    ///
    /// ```sh
    /// salina db1 postgres.db_exists shop
    /// ```
    pub struct DbExists {
        /// The database.
        name: String,
    }
}

fn db_exists(machine: &Machine, call: DbExists) -> Result<bool> {
    Ok(database(machine, &call.server(), &call.name)?.is_some())
}

function_arguments! {
    /// Returns whether a role exists.
    ///
    /// ```sh
    /// salina db1 postgres.user_exists app
    /// ```
    pub struct UserExists {
        /// The role.
        name: String,
    }
}

fn user_exists(machine: &Machine, call: UserExists) -> Result<bool> {
    role::exists(machine, &call.server(), &call.name)
}

role_arguments! {
    function_arguments!
    /// Creates a user. Returns `False` if there is one of that name.
    ///
    /// ```sh
    /// salina db1 postgres.user_create app createdb=True
    /// ```
    pub struct UserCreate {
        /// The user.
        username: String,
        /// Its password, or a hash of it.
        rolepassword: Option<String>,
        /// How many connections it may have at once.
        connlimit: Option<i32>,
    }
}

fn user_create(machine: &Machine, call: UserCreate) -> Result<bool> {
    let server = call.server();
    if role::exists(machine, &server, &call.username)? {
        return Ok(false);
    }
    let role = call.role(&call.username, call.rolepassword.as_deref());
    let role = Role {
        connection_limit: call.connlimit,
        ..role
    };
    server
        .execute(machine, &role.sql("CREATE USER")?)
        .map(|_| true)
}
