//! Extensions.

use super::Login;
use crate::arguments;
use crate::modules::Plan;
use crate::modules::postgres::{Server, identifier, is_true, literal};
use crate::modules::waiting::observed;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Map;

fn find(machine: &Observe, server: &Server, name: &str) -> Result<Option<Map>> {
    let select = "SELECT extversion, extrelocatable, nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace";
    server.find(machine, select, "extname", name)
}

fn numbers(version: &str) -> Vec<u64> {
    version
        .split(|c: char| !c.is_ascii_digit())
        .flat_map(str::parse)
        .collect()
}

arguments! {
    /// Installs an extension in the database that `maintenance_db` names, or upgrades or moves it.
    ///
    /// ```yaml
    /// pg_trgm:
    ///   postgres_extension.present:
    ///     - maintenance_db: shop
    /// ```
    pub struct Present {
        /// The extension.
        name: String,
        /// The schema for its objects.
        schema: Option<String>,
        /// Its version. A newer one is left alone.
        ext_version: Option<String>,
        /// The old-style module that it replaces, before PostgreSQL 13.
        from_version: Option<String>,
        login: Login as Included,
    }
    ignores ["if_not_exists"]
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, object) = (&state.name, state.login.object(&state.name));
    let quoted = identifier(name);
    let (schema, version) = (given(&state.schema), given(&state.ext_version));
    let found = find(machine, &object.server, name);
    let found = observed!(found, "Extension {name} is set to be installed");
    let mut sql = String::new();
    let change = if let Some(found) = found {
        let is_movable = is_true(&found, "extrelocatable");
        let schema = schema.filter(|schema| is_movable && found.get_str("nspname") != Some(schema));
        let version = version
            .filter(|version| found.get_str("extversion").map(numbers) < Some(numbers(version)));
        let alter = format!("ALTER EXTENSION {quoted}");
        sql.extend(schema.map(|schema| format!("{alter} SET SCHEMA {};", identifier(schema))));
        sql.extend(version.map(|version| format!("{alter} UPDATE TO {};", literal(version))));
        "Upgraded"
    } else {
        sql = format!("CREATE EXTENSION {quoted}");
        sql.extend(schema.map(|schema| format!(" SCHEMA {}", identifier(schema))));
        sql.extend(version.map(|version| format!(" VERSION {}", literal(version))));
        sql.extend(given(&state.from_version).map(|old| format!(" FROM {}", literal(old))));
        "Installed"
    };
    if sql.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Extension {name} is already present"
        )));
    }
    let verb = change.to_lowercase();
    let preview = format!("Extension {name} is set to be {verb}");
    let done = format!("The extension {name} has been {verb}");
    Ok(object.plan(sql, preview, done, change))
}

arguments! {
    /// Drops an extension from the database that `maintenance_db` names.
    ///
    /// ```yaml
    /// hstore:
    ///   postgres_extension.absent:
    ///     - maintenance_db: shop
    /// ```
    pub struct Absent {
        /// The extension.
        name: String,
        /// Fails if anything depends on it, whatever `cascade` says.
        restrict: bool = false,
        /// Drops what depends on it too. This is the default.
        cascade: Option<bool>,
        login: Login as Included,
    }
    ignores ["if_exists"]
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, object) = (&state.name, state.login.object(&state.name));
    let exists = find(machine, &object.server, name).map(|found| found.is_some());
    let exists = object.or_empty(machine, exists);
    let manner = if state.restrict || state.cascade == Some(false) {
        "RESTRICT"
    } else {
        "CASCADE"
    };
    let sql = format!("DROP EXTENSION {} {manner}", identifier(name));
    object.removal("Extension", exists, sql)
}
