//! Databases.

use super::Login;
use crate::modules::Plan;
use crate::modules::postgres::{database, identifier, literal};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

/// Has the server write, then run, a statement for each of a database's own objects. A sequence
/// that belongs to a table follows it, and an extension's objects stay as they are.
const HAND_OVER_OBJECTS: &str = r"
    WITH own AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
    objects AS (
        SELECT oid, 'SCHEMA ' || quote_ident(nspname) AS name FROM own
        UNION ALL SELECT oid, 'TABLE ' || oid::regclass FROM pg_class
            WHERE relkind IN ('r', 'p', 'v', 'm', 'S') AND relnamespace IN (SELECT oid FROM own)
            AND NOT (relkind = 'S' AND oid IN (SELECT objid FROM pg_depend WHERE deptype IN ('a', 'i')))
        UNION ALL SELECT oid, 'ROUTINE ' || oid::regprocedure FROM pg_proc WHERE pronamespace IN (SELECT oid FROM own))
    SELECT format('ALTER %s OWNER TO %I', name, pg_get_userbyid(datdba)) FROM objects, pg_database
    WHERE datname = current_database() AND objects.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
    \gexec
";

arguments! {
    /// Creates a PostgreSQL database, or corrects its owner and tablespace.
    ///
    /// ```yaml
    /// shop:
    ///   postgres_database.present:
    ///     - owner: app
    /// ```
    pub struct Present {
        /// The database.
        name: String,
        /// Its tablespace.
        tablespace: Option<String>,
        /// Its encoding, which cannot change later.
        encoding: Option<String>,
        /// Its sort order, which cannot change later.
        lc_collate: Option<String>,
        /// Its character classes, which cannot change later.
        lc_ctype: Option<String>,
        /// The role that owns it.
        owner: Option<String>,
        /// When the owner changes, hands over its schemas, tables and functions too.
        owner_recurse: bool = false,
        /// The database that a new one is copied from.
        template: Option<String>,
        login: Login as Included,
    }
}

impl Present {
    fn creation(&self) -> String {
        let names = [
            ("TABLESPACE", &self.tablespace),
            ("OWNER", &self.owner),
            ("TEMPLATE", &self.template),
        ];
        let texts = [
            ("ENCODING", &self.encoding),
            ("LC_COLLATE", &self.lc_collate),
            ("LC_CTYPE", &self.lc_ctype),
        ];
        let names = names.map(|(key, value)| (key, given(value).map(identifier)));
        let texts = texts.map(|(key, value)| (key, given(value).map(literal)));
        let mut sql = format!("CREATE DATABASE {}", identifier(&self.name));
        let clauses = names.into_iter().chain(texts);
        sql.extend(clauses.filter_map(|(key, value)| Some(format!(" {key} {}", value?))));
        sql
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, object) = (&state.name, state.login.object(&state.name));
    let to_create = format!("Database {name} is set to be created");
    let Some(found) = observed!(database(machine, &object.server, name), "{to_create}") else {
        let done = format!("The database {name} has been created");
        return Ok(object.plan(state.creation(), to_create, done, "Present"));
    };
    // `UTF8`, `utf-8` and `UTF-8` are one.
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    for (column, wanted) in [
        ("encoding", &state.encoding),
        ("datcollate", &state.lc_collate),
        ("datctype", &state.lc_ctype),
    ] {
        if given(wanted)
            .is_some_and(|wanted| found.get_str(column).map(plain) != Some(plain(wanted)))
        {
            refuse!("Database {name} has wrong parameters which couldn't be changed on fly.");
        }
    }
    let alteration = |column: &str, wanted, action: &str| {
        let wanted = given(wanted).filter(|wanted| found.get_str(column) != Some(wanted))?;
        let [name, wanted] = [name, wanted].map(identifier);
        Some(format!("ALTER DATABASE {name} {action} {wanted};"))
    };
    let new_owner = alteration("owner", &state.owner, "OWNER TO");
    let new_place = alteration("tablespace", &state.tablespace, "SET TABLESPACE");
    let server = object.server;
    let inside = (state.owner_recurse && new_owner.is_some()).then(|| server.inside(name));
    let sql: String = new_owner.into_iter().chain(new_place).collect();
    if sql.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Database {name} is already present"
        )));
    }
    let preview = format!("Database {name} exists, but parameters need to be changed");
    let done = Outcome::succeeded(format!("Parameters for database {name} have been changed"));
    let done = done.with_changes(map! {name => "Parameters changed"});
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        server.execute(machine, &sql)?;
        inside
            .map(|inside| inside.execute(machine, HAND_OVER_OBJECTS))
            .transpose()?;
        Ok(done)
    }))
}

arguments! {
    /// Ends the sessions of a PostgreSQL database, and drops it.
    ///
    /// ```yaml
    /// scratch: postgres_database.absent
    /// ```
    pub struct Absent {
        /// The database.
        name: String,
        login: Login as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, object) = (&state.name, state.login.object(&state.name));
    let exists = database(machine, &object.server, name).map(|found| found.is_some());
    let sql = format!(
        "REVOKE CONNECT ON DATABASE {0} FROM public; \
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = {1} AND pid <> pg_backend_pid(); \
         DROP DATABASE {0}",
        identifier(name),
        literal(name)
    );
    object.removal("Database", exists, sql)
}
