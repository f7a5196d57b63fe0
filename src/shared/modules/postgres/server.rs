//! Talking to a server through `psql`, with the SQL on its standard input.

use crate::refuse;
use crate::system::text::given;
use crate::system::{Act, Observe, Result};
use crate::value::Map;

/// ASCII's unit separator.
const BETWEEN_FIELDS: &str = "\x1f";

/// How to reach one database.
#[derive(Clone, Default)]
pub struct Server {
    /// The system account that runs `psql`.
    pub runas: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    pub database: Option<String>,
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The `E` form reads the same whatever the server's settings.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

impl Server {
    /// Runs statements up to the first that fails, and gives what they print.
    pub fn execute(&self, machine: &Act, sql: &str) -> Result<String> {
        self.send(machine, sql)
    }

    /// The same server, in another database.
    pub fn inside(&self, database: &str) -> Self {
        let mut server = self.clone();
        server.database = Some(database.into());
        server
    }

    /// Whether the server answers, and says that it has no such database.
    pub fn lacks_database(&self, machine: &Observe) -> bool {
        let name = given(&self.database).unwrap_or("postgres");
        let ask = |other| super::database(machine, &self.inside(other), name);
        matches!(ask("postgres").or_else(|_| ask("template1")), Ok(None))
    }

    fn send(&self, machine: &Observe, sql: &str) -> Result<String> {
        if sql.contains('\0') {
            refuse!("PostgreSQL cannot store a NUL character");
        }
        let is_local = given(&self.host).is_none_or(|host| host.starts_with('/'));
        let mut psql = machine
            .command("psql")
            .user(given(&self.runas).or(is_local.then_some("postgres")));
        // As an argument, a database's name could be taken for a connection string.
        for (name, value) in [
            ("PGUSER", given(&self.user)),
            ("PGPASSWORD", given(&self.password)),
            ("PGHOST", given(&self.host)),
            ("PGPORT", given(&self.port)),
            ("PGDATABASE", given(&self.database).or(Some("postgres"))),
            ("PGCLIENTENCODING", Some("UTF8")),
        ] {
            if let Some(value) = value {
                psql = psql.env(name, value);
            }
        }
        let psql = psql
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align"])
            .args(["--pset=footer=off", "--record-separator-zero"])
            .args(["--field-separator", BETWEEN_FIELDS]);
        // A terse error does not quote the statement, which may hold a password.
        let psql = psql.args(["--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]);
        let output = psql.stdin(format!("{sql};\n")).output()?;
        if !output.succeeded() {
            refuse!("{}", output.complaint());
        }
        output.whole_text()
    }

    /// Each row by column name. Every value is text: `t` or `f` for a boolean, empty for null.
    pub fn rows(&self, machine: &Observe, query: &str) -> Result<Vec<Map>> {
        let listing = self.send(machine, query)?;
        let mut records = listing
            .split_terminator('\0')
            .map(|record| record.split(BETWEEN_FIELDS));
        let Some(names) = records.next() else {
            return Ok(Vec::new());
        };
        Ok(records
            .map(|fields| names.clone().zip(fields).collect())
            .collect())
    }

    /// The row of a system catalog whose `column` is `name`.
    pub fn find(
        &self,
        machine: &Observe,
        select: &str,
        column: &str,
        name: &str,
    ) -> Result<Option<Map>> {
        let query = format!("{select} WHERE {column} = {}", literal(name));
        Ok(self.rows(machine, &query)?.pop())
    }
}

pub fn is_true(row: &Map, column: &str) -> bool {
    row.get_str(column) == Some("t")
}
