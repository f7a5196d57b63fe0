//! Accounts.

use std::fmt;

use crate::modules::Plan;
use crate::modules::mysql::{Server, identifier, literal, password};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

/// How the server checks an account's logins.
#[derive(PartialEq)]
pub struct Stored {
    plugin: String,
    hash: Vec<u8>,
}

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

    pub fn find(&self, machine: &Observe, server: &Server) -> Result<Option<Stored>> {
        let (user, host) = (literal(self.user), literal(&self.host.to_lowercase()));
        let query = format!(
            "SELECT plugin, HEX(authentication_string) AS hash FROM mysql.user WHERE User = {user} AND Host = {host}"
        );
        Ok(server.query(machine, &query)?.pop().map(|row| Stored {
            plugin: row.get_str("plugin").unwrap_or_default().into(),
            hash: hex::decode(row.get_str("hash").unwrap_or_default()).unwrap_or_default(),
        }))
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
    Hash(&'a str),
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
        /// The authentication plugin. By default the one that the account has, else the server's.
        auth_plugin: Option<String>,
        server: Server as Included,
    }
    ignores ["password_column"]
}

impl Present {
    fn login(&self) -> Result<Login<'_>> {
        Ok(match (given(&self.password), given(&self.password_hash)) {
            _ if self.unix_socket => Login::Socket,
            (Some(password), _) => Login::Password(password),
            (None, Some(hash)) => Login::Hash(hash),
            (None, None) if self.allow_passwordless => Login::Open,
            (None, None) => refuse!(
                "Either password or password_hash must be specified, unless allow_passwordless is True"
            ),
        })
    }

    fn plugin(&self, machine: &Observe, login: &Login, found: Option<&Stored>) -> Result<String> {
        let by_form = match login {
            Login::Hash(hash) => password::plugin_of(hash),
            _ => None,
        };
        let own = found.map(|found| &*found.plugin);
        let own = own.filter(|own| password::keeps_a_password(own));
        match given(&self.auth_plugin).or(by_form).or(own) {
            Some(plugin) => Ok(plugin.into()),
            None => self.server.default_plugin(machine),
        }
    }

    /// Whether the account logs in as it should. `None` if only setting the password can tell.
    fn is_met(&self, machine: &Observe, login: &Login, found: &Stored) -> Result<Option<bool>> {
        Ok(match login {
            Login::Socket => Some(found.plugin.ends_with("_socket")),
            Login::Open => Some(found.hash.is_empty()),
            _ if self.plugin(machine, login, Some(found))? != found.plugin => Some(false),
            Login::Hash(hash) => Some(found.hash == hash.as_bytes()),
            // The hash comes first, since a failed login may count towards locking the account.
            Login::Password(text) => match password::verifies(&found.plugin, &found.hash, text) {
                None => self.server.admits(machine, &self.name, &self.host, text)?,
                known => known,
            },
        })
    }

    fn identified(
        &self,
        machine: &Observe,
        login: &Login,
        found: Option<&Stored>,
    ) -> Result<String> {
        let is_mariadb = self.server.version(machine)?.contains("MariaDB");
        let plugin = self.plugin(machine, login, found)?;
        let proof = match login {
            Login::Socket if is_mariadb => return Ok("WITH unix_socket".into()),
            Login::Socket => return Ok("WITH auth_socket".into()),
            Login::Open => return Ok("BY ''".into()),
            Login::Hash(hash) => format!("AS {}", literal(hash)),
            Login::Password(text) if plugin == password::NATIVE => {
                format!("AS '{}'", password::native_hash(text))
            }
            Login::Password(text) if is_mariadb => format!("AS PASSWORD({})", literal(text)),
            Login::Password(text) => format!("BY {}", literal(text)),
        };
        Ok(format!("WITH {} {proof}", identifier(&plugin)))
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
    let (manner, verb, ending) = match login {
        Login::Socket => (" using unix_socket", "changed", ""),
        Login::Open => (
            " with passwordless login",
            "cleared",
            " with passwordless login",
        ),
        Login::Hash(_) => ("", "changed", " with the desired password hash"),
        Login::Password(_) => ("", "changed", " with the desired password"),
    };
    let to_add = format!("User {account} is set to be added{manner}");
    let found = observed!(account.find(machine, server), "{to_add}");
    let already = format!("User {account} is already present{ending}");
    let is_met = match &found {
        Some(found) => state.is_met(machine, &login, found)?,
        None => Some(false),
    };
    if is_met == Some(true) {
        return Ok(Plan::unchanged(already));
    }
    let identified = state.identified(machine, &login, found.as_ref())?;
    let definition = format!("USER {} IDENTIFIED {identified}", account.quoted());
    if found.is_none() {
        let done = format!("The user {account} has been added{manner}");
        let changes = map! {&state.name => "Present"};
        return Ok(server.plan(format!("CREATE {definition}"), to_add, done, changes));
    }
    let preview = Outcome::pending(match is_met {
        Some(_) => format!("Password for user {account} is set to be {verb}"),
        None => {
            format!("Password for user {account} cannot be checked from this host, and will be set")
        }
    });
    let done = Outcome::succeeded(format!("Password for user {account} has been {verb}"));
    Ok(Plan::change(preview, move |machine| {
        state
            .server
            .execute(machine, &format!("ALTER {definition}"))?;
        let now = Account::new(&state.name, &state.host).find(machine, &state.server)?;
        Ok(match now == found {
            true => Outcome::succeeded(already),
            false => done.with_changes(map! {&state.name => "Updated"}),
        })
    }))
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
