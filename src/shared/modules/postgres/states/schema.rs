//! Schemas.

use super::Login;
use crate::arguments;
use crate::modules::Plan;
use crate::modules::postgres::{Server, identifier};
use crate::modules::waiting::observed;
use crate::system::text::given;
use crate::system::{Observe, Result};

fn exists(machine: &Observe, server: &Server, name: &str) -> Result<bool> {
    let found = server.find(machine, "SELECT nspname FROM pg_namespace", "nspname", name)?;
    Ok(found.is_some())
}

arguments! {
    /// Creates a schema in a PostgreSQL database.
    ///
    /// ```yaml
    /// sales:
    ///   postgres_schema.present:
    ///     - dbname: shop
    ///     - owner: app
    /// ```
    pub struct Present {
        /// The schema.
        name: String,
        /// The database, which takes the place of `maintenance_db`.
        dbname: String,
        /// The role that owns a new schema.
        owner: Option<String>,
        login: Login as Included,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let Present { name, dbname, .. } = &state;
    let mut schema = state.login.object(name);
    schema.server = schema.server.inside(dbname);
    let preview = format!("Schema {name} is set to be created in database {dbname}.");
    if observed!(exists(machine, &schema.server, name), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Schema {name} already exists in database {dbname}"
        )));
    }
    let mut sql = format!("CREATE SCHEMA {}", identifier(name));
    sql.extend(given(&state.owner).map(|owner| format!(" AUTHORIZATION {}", identifier(owner))));
    let done = format!("Schema {name} has been created in database {dbname}");
    Ok(schema.plan(sql, preview, done, "Present"))
}

arguments! {
    /// Drops an empty schema from a PostgreSQL database.
    ///
    /// ```yaml
    /// attic:
    ///   postgres_schema.absent:
    ///     - dbname: shop
    /// ```
    pub struct Absent {
        /// The schema.
        name: String,
        /// The database, which takes the place of `maintenance_db`.
        dbname: String,
        login: Login as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let Absent { name, dbname, .. } = &state;
    let mut schema = state.login.object(name);
    schema.server = schema.server.inside(dbname);
    let preview = format!("Schema {name} is set to be removed from database {dbname}");
    let found = exists(machine, &schema.server, name);
    if !observed!(schema.or_empty(machine, found), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Schema {name} is not present in database {dbname}, so it cannot be removed"
        )));
    }
    let sql = format!("DROP SCHEMA {}", identifier(name));
    let done = format!("Schema {name} has been removed from database {dbname}");
    Ok(schema.plan(sql, preview, done, "Absent"))
}
