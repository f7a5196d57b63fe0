//! MySQL and MariaDB, through their client program, with the SQL on its standard input.

pub mod functions;
mod password;
mod privileges;
pub mod states;

use crate::system::process::which;
use crate::system::text::given;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, refuse};

/// So that [`literal`] means the same on every server.
const PRELUDE: &str = "SET SESSION sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');";

arguments! {
    /// How to reach a server.
    #[derive(Clone)]
    pub struct Server {
        /// The server's host.
        connection_host: Option<String> as Setting("mysql.host"),
        /// Its port.
        connection_port: Option<String> as Setting("mysql.port"),
        /// The path of its socket.
        connection_unix_socket: Option<String> as Setting("mysql.unix_socket"),
        /// The user to log in as.
        connection_user: Option<String> as Setting("mysql.user"),
        /// The password to log in with.
        connection_pass: Option<String> as Setting("mysql.pass"),
        /// The database to connect to.
        connection_db: Option<String> as Setting("mysql.db"),
        /// An option file that has the login, such as `/etc/mysql/debian.cnf`.
        connection_default_file: Option<String> as LoginFile("mysql.default_file"),
    }
    ignores ["connection_charset", "connection_use_unicode", "saltenv"]
    lacks ["connection_default_group", "connection_conv", "client_flags"]
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\'', "''");
    format!("'{}'", escaped.replace('\0', "\\0"))
}

/// Undoes the escapes of the client's batch output.
fn unescape(field: &str) -> String {
    let plain = |part: &str| {
        part.replace("\\n", "\n")
            .replace("\\t", "\t")
            .replace("\\0", "\0")
    };
    Vec::from_iter(field.split("\\\\").map(plain)).join("\\")
}

impl Server {
    /// The client takes an option file only as its first argument.
    fn options(&self) -> [(&str, &Option<String>); 6] {
        [
            ("--defaults-file", &self.connection_default_file),
            ("--host", &self.connection_host),
            ("--port", &self.connection_port),
            ("--socket", &self.connection_unix_socket),
            ("--user", &self.connection_user),
            ("--database", &self.connection_db),
        ]
    }

    /// Runs statements up to the first that fails. Each row is by column name, and all text.
    pub fn query(&self, machine: &Observe, sql: &str) -> Result<Vec<Map>> {
        let mut client = machine.command(which("mariadb").unwrap_or("mysql".into()));
        if let Some(password) = given(&self.connection_pass) {
            // A password in `~/.my.cnf` would win over the one in the environment.
            let names_no_file = given(self.options()[0].1).is_none();
            client = client
                .env("MYSQL_PWD", password)
                .args(names_no_file.then_some("--no-defaults"));
        }
        let options = self
            .options()
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", given(value)?)));
        // Binary mode turns off the client's own commands.
        let client = client.args(options).args([
            "--batch",
            "--binary-mode",
            "--column-names",
            "--default-character-set=utf8mb4",
        ]);
        let output = client.stdin(format!("{PRELUDE}\n{sql};\n")).output()?;
        if !output.succeeded() {
            // The client also prints the statement, which may hold a password.
            let complaint = output.complaint();
            let last = complaint.lines().last();
            refuse!("{}", last.unwrap_or("the mysql client failed"));
        }
        let listing = output.whole_text()?;
        let mut lines = listing.lines().map(|line| line.split('\t').map(unescape));
        let names: Vec<_> = lines.next().into_iter().flatten().collect();
        Ok(lines
            .map(|fields| names.iter().zip(fields).collect())
            .collect())
    }

    pub fn execute(&self, machine: &Act, sql: &str) -> Result<()> {
        self.query(machine, sql).map(drop)
    }

    /// The first value of each row.
    pub fn column(&self, machine: &Observe, sql: &str) -> Result<Vec<String>> {
        let rows = self.query(machine, sql)?;
        Ok(rows
            .iter()
            .filter_map(|row| Some(row.values().next()?.to_string()))
            .collect())
    }

    /// The plugin that a new account gets.
    pub fn default_plugin(&self, machine: &Observe) -> Result<String> {
        let query = "SHOW VARIABLES WHERE Variable_name IN ('authentication_policy', 'default_authentication_plugin')";
        let rows = self.query(machine, query)?;
        // A policy lists its factors, where `*` is any plugin and `*:name` any with a default.
        let values = rows
            .iter()
            .filter_map(|row| row.get_str("Value")?.split(',').next());
        let mut named = values.map(|first| first.trim().trim_start_matches(['*', ':']));
        let otherwise = if rows.is_empty() {
            password::NATIVE
        } else {
            password::CACHING_SHA2
        };
        Ok(named
            .find(|name| !name.is_empty())
            .unwrap_or(otherwise)
            .into())
    }

    /// Whether the password opens this very account. `None` if it takes no login from here.
    pub fn admits(
        &self,
        machine: &Observe,
        user: &str,
        host: &str,
        password: &str,
    ) -> Result<Option<bool>> {
        let is_near = format!("SUBSTRING_INDEX(USER(), '@', -1) LIKE {}", literal(host));
        let account = &format!("{user}@{}", host.to_lowercase());
        let place = "@@hostname, @@port";
        let expected = format!(
            "SELECT CONCAT({}, {place}) FROM DUAL WHERE {is_near}",
            literal(account)
        );
        let expected = self.column(machine, &expected)?;
        if expected.is_empty() {
            return Ok(None);
        }
        let own = Self {
            connection_user: Some(user.into()),
            connection_pass: Some(password.into()),
            connection_db: None,
            connection_default_file: None,
            ..self.clone()
        };
        let answer = own.column(machine, &format!("SELECT CONCAT(CURRENT_USER(), {place})"));
        Ok(Some(answer.is_ok_and(|answer| answer == expected)))
    }

    pub fn version(&self, machine: &Observe) -> Result<String> {
        Ok(self.column(machine, "SELECT VERSION()")?.concat())
    }
}
