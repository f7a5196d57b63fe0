//! Accounts.

use std::fmt;

use sha1::{Digest, Sha1};

use crate::modules::Plan;
use crate::modules::mysql::{Server, identifier, literal};
use crate::modules::waiting::observed;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse};

const NATIVE: &str = "mysql_native_password";

pub struct Account<'a> {
    user: &'a str,
    host: &'a str,
}

impl<'a> Account<'a> {
    pub fn new(user: &'a str, host: &'a str) -> Self {
        Self { user, host }
    }
    pub fn quoted(&self) -> String {
        format!("{}@{}", literal(self.user), literal(self.host))
    }

    /// Its `plugin` and `authentication_string`.
    pub fn find(&self, machine: &Observe, server: &Server) -> Result<Option<Map>> {
        let (user, host) = (literal(self.user), literal(&self.host.to_lowercase()));
        let query = format!(
            "SELECT plugin, authentication_string FROM mysql.user WHERE User = {user} AND Host = {host}"
        );
        Ok(server.query(machine, &query)?.pop())
    }
}

impl fmt::Display for Account<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{}", self.user, self.host)
    }
}

/// How an account proves who it is.
enum Login<'a> {
    Socket,
    Open,
    /// What the plugin stores.
    Hash(String),
    /// For a plugin whose hash only the server can make.
    Password(&'a str),
}

arguments! {
    /// Creates a MySQL or MariaDB account, or corrects its password.
    ///
    /// ```yaml
    /// app:
    ///   mysql_user.present:
    ///     - host: 10.0.%
    ///     - password: {{ pillar.app.db_password | json }}
    /// ```
    pub struct Present {
        /// The user.
        name: String,
        /// The hosts that it may connect from.
        host: String = "localhost",
        /// Its password.
        password: Option<String>,
        /// The hash of its password.
        password_hash: Option<String>,
        /// Lets it have no password.
        allow_passwordless: bool = false,
        /// Lets the system account of the same name log in through the socket.
        unix_socket: bool = false,
        /// The authentication plugin.
        auth_plugin: String = "mysql_native_password",
        server: Server as Included,
    }
    ignores ["password_column"]
}

impl Present {
    fn login(&self) -> Result<Login<'_>> {
        Ok(match (given(&self.password), given(&self.password_hash)) {
            _ if self.unix_socket => Login::Socket,
            (Some(password), _) if self.auth_plugin == NATIVE => Login::Hash(format!(
                "*{}",
                hex::encode_upper(Sha1::digest(Sha1::digest(password)))
            )),
            (Some(password), _) => Login::Password(password),
            (None, Some(hash)) => Login::Hash(hash.into()),
            (None, None) if self.allow_passwordless => Login::Open,
            (None, None) => refuse!(
                "Either password or password_hash must be specified, unless allow_passwordless is True"
            ),
        })
    }

    /// How the comment ends, if the account logs in as it should.
    fn confirm(&self, login: &Login, found: &Map) -> Option<&'static str> {
        let [plugin, stored] =
            ["plugin", "authentication_string"].map(|key| found.get_str(key).unwrap_or_default());
        let (is_right, ending) = match login {
            Login::Socket => (plugin.ends_with("_socket"), ""),
            Login::Open => (stored.is_empty(), " with passwordless login"),
            Login::Hash(hash) if given(&self.password).is_some() => {
                (stored == hash, " with the desired password")
            }
            Login::Hash(hash) => (stored == hash, " with the desired password hash"),
            Login::Password(_) => (plugin == self.auth_plugin, ". Unable to verify password."),
        };
        is_right.then_some(ending)
    }

    fn identified(&self, login: &Login, is_mariadb: bool) -> String {
        let plugin = identifier(&self.auth_plugin);
        match login {
            Login::Socket if is_mariadb => "IDENTIFIED WITH unix_socket".into(),
            Login::Socket => "IDENTIFIED WITH auth_socket".into(),
            Login::Open => "IDENTIFIED BY ''".into(),
            Login::Hash(hash) => format!("IDENTIFIED WITH {plugin} AS {}", literal(hash)),
            Login::Password(text) if is_mariadb => {
                format!("IDENTIFIED WITH {plugin} AS PASSWORD({})", literal(text))
            }
            Login::Password(text) => format!("IDENTIFIED WITH {plugin} BY {}", literal(text)),
        }
    }
}

pub fn validate(state: &Present) -> Result<()> {
    if state.name.is_empty() || state.host.trim().is_empty() {
        refuse!(
            "to the server, an empty name is anyone and an empty `host` anywhere: name both, with `%` for any host"
        );
    }
    state.login().map(drop)
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (account, server) = (Account::new(&state.name, &state.host), &state.server);
    let login = state.login()?;
    let (manner, verb) = match login {
        Login::Socket => (" using unix_socket", "changed"),
        Login::Open => (" with passwordless login", "cleared"),
        _ => ("", "changed"),
    };
    let to_add = format!("User {account} is set to be added{manner}");
    let found = observed!(account.find(machine, server), "{to_add}");
    if let Some(ending) = found.as_ref().and_then(|row| state.confirm(&login, row)) {
        let comment = format!("User {account} is already present{ending}");
        return Ok(Plan::unchanged(comment));
    }
    let added = format!("The user {account} has been added{manner}");
    let altered = |when| format!("Password for user {account} {when} {verb}");
    let (command, [preview, done], change) = match found {
        None => ("CREATE", [to_add, added], "Present"),
        Some(_) => (
            "ALTER",
            ["is set to be", "has been"].map(altered),
            "Updated",
        ),
    };
    let identified = state.identified(&login, server.version(machine)?.contains("MariaDB"));
    let sql = format!("{command} USER {} {identified}", account.quoted());
    Ok(server.plan(sql, preview, done, map! {&state.name => change}))
}

arguments! {
    /// Drops a MySQL or MariaDB account.
    ///
    /// ```yaml
    /// former: mysql_user.absent
    /// ```
    pub struct Absent {
        /// The user. Empty text is the anonymous one.
        name: String,
        /// The hosts that it may connect from.
        host: String = "localhost",
        server: Server as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (account, server) = (Account::new(&state.name, &state.host), &state.server);
    let preview = format!("User {account} is set to be removed");
    if observed!(account.find(machine, server), "{preview}").is_none() {
        return Ok(Plan::unchanged(format!(
            "User {account} is not present, so it cannot be removed"
        )));
    }
    let sql = format!("DROP USER {}", account.quoted());
    let done = format!("User {account} has been removed");
    Ok(server.plan(sql, preview, done, map! {&state.name => "Absent"}))
}
