//! The `postgres` functions.

use super::{Server, database, role};
use crate::modules::Function;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("postgres.psql_query", psql_query: PsqlQuery),
    function!("postgres.db_exists", db_exists: DbExists),
    function!("postgres.user_exists", user_exists: UserExists),
    function!("postgres.user_create", user_create: UserCreate),
];

arguments! {
    /// How a function reaches the server, but for `runas`, which Salt takes last.
    struct Login {
        /// The role to log in as.
        user: Option<String> as Setting("postgres.user"),
        /// The server's host, or the folder of its socket.
        host: Option<String> as Setting("postgres.host"),
        /// Its port.
        port: Option<String> as Setting("postgres.port"),
        /// The database to connect to. By default, `postgres`.
        maintenance_db: Option<String> as Setting("postgres.maintenance_db"),
        /// The password to log in with.
        password: Option<String> as Setting("postgres.pass"),
    }
}

impl Login {
    fn server(self, runas: Option<String>) -> Server {
        Server {
            runas,
            user: self.user,
            password: self.password,
            host: self.host,
            port: self.port,
            database: self.maintenance_db,
        }
    }
}

arguments! {
    /// Runs a query, and returns its rows with each value as text.
    ///
    /// ```sh
    /// salina db1 postgres.psql_query 'select count(*) from orders' maintenance_db=shop
    /// ```
    pub struct PsqlQuery {
        /// The SQL.
        query: String,
        login: Login as Included,
        /// Allows statements that change data.
        write: bool = false,
        /// The system account that runs `psql`. For a local server, `postgres` by default.
        runas: Option<String>,
    }
}

fn psql_query(machine: &Act, call: PsqlQuery) -> Result<Vec<Map>> {
    let guard = if call.write {
        ""
    } else {
        "SET default_transaction_read_only = on;"
    };
    call.login
        .server(call.runas)
        .rows(machine, &format!("{guard}{}\n", call.query))
}

arguments! {
    /// Returns whether a database exists.
    ///
    /// ```sh
    /// salina db1 postgres.db_exists shop
    /// ```
    pub struct DbExists {
        /// The database.
        name: String,
        login: Login as Included,
        /// The system account that runs `psql`. For a local server, `postgres` by default.
        runas: Option<String>,
    }
}

fn db_exists(machine: &Observe, call: DbExists) -> Result<bool> {
    Ok(database(machine, &call.login.server(call.runas), &call.name)?.is_some())
}

arguments! {
    /// Returns whether a role exists.
    ///
    /// ```sh
    /// salina db1 postgres.user_exists app
    /// ```
    pub struct UserExists {
        /// The role.
        name: String,
        login: Login as Included,
        /// The system account that runs `psql`. For a local server, `postgres` by default.
        runas: Option<String>,
    }
}

fn user_exists(machine: &Observe, call: UserExists) -> Result<bool> {
    role::exists(machine, &call.login.server(call.runas), &call.name)
}

arguments! {
    /// Creates a user. Returns `False` if there is one of that name.
    ///
    /// ```sh
    /// salina db1 postgres.user_create app createdb=True
    /// ```
    pub struct UserCreate {
        /// The user.
        username: String,
        login: Login as Included,
        /// Its password, or a hash of it.
        rolepassword: Option<String>,
        /// How many connections it may have at once.
        connlimit: Option<i32>,
        description: role::Description as Included,
        /// The system account that runs `psql`. For a local server, `postgres` by default.
        runas: Option<String>,
    }
}

fn user_create(machine: &Act, call: UserCreate) -> Result<bool> {
    let server = call.login.server(call.runas);
    if role::exists(machine, &server, &call.username)? {
        return Ok(false);
    }
    let password = call.rolepassword.as_deref();
    let mut role = call.description.role(&call.username, password);
    role.follow_server(machine, &server)?;
    role.connection_limit = call.connlimit;
    server.execute(machine, &role.sql("CREATE USER")?)?;
    Ok(true)
}
