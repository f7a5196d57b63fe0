//! Tablespaces.

use super::Login;
use crate::modules::Plan;
use crate::modules::postgres::{Server, identifier, literal};
use crate::modules::waiting::observed;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, refuse};

fn find(machine: &Observe, server: &Server, name: &str) -> Result<Option<Map>> {
    let query = "SELECT spcname, pg_get_userbyid(spcowner) AS owner, pg_tablespace_location(oid) AS location, \
                 array_to_string(spcoptions, ',') AS options FROM pg_tablespace";
    server.find(machine, query, "spcname", name)
}

fn settings(options: &Map) -> String {
    let pairs = options.iter().map(|(k, v)| (k.to_string(), v.to_string()));
    let each = pairs.map(|(name, value)| format!("{} = {}", identifier(&name), literal(&value)));
    Vec::from_iter(each).join(", ")
}

arguments! {
    /// Creates a PostgreSQL tablespace, and sets its owner and options.
    ///
    /// ```yaml
    /// fast:
    ///   postgres_tablespace.present:
    ///     - directory: /mnt/ssd/postgres
    /// ```
    pub struct Present {
        /// The tablespace.
        name: String,
        /// Its folder, which must exist and belong to the server's account.
        directory: String,
        /// Such as `random_page_cost`.
        options: Map,
        /// The role that owns it.
        owner: Option<String>,
        login: Login as Included,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, directory) = (&state.name, &state.directory);
    let object = state.login.object(name);
    let (quoted, owner) = (identifier(name), given(&state.owner));
    let preview = format!("Tablespace {name} is set to be created");
    let Some(found) = observed!(find(machine, &object.server, name), "{preview}") else {
        let mut sql = format!("CREATE TABLESPACE {quoted}");
        sql.extend(owner.map(|owner| format!(" OWNER {}", identifier(owner))));
        sql += &format!(" LOCATION {}", literal(directory));
        if !state.options.is_empty() {
            sql += &format!(" WITH ({})", settings(&state.options));
        }
        let done = format!("The tablespace {name} has been created");
        return Ok(object.plan(sql, preview, done, "Present"));
    };
    let field = |column| found.get_str(column).unwrap_or_default();
    if field("location") != directory.trim_end_matches('/') {
        refuse!(
            "Tablespace {name} is in {}, and can only be moved by dropping it",
            field("location")
        );
    }

    let (mut sql, mut changes) = (String::new(), Map::new());
    if let Some(owner) = owner.filter(|owner| *owner != field("owner")) {
        sql += &format!("ALTER TABLESPACE {quoted} OWNER TO {};", identifier(owner));
        changes.insert("owner", owner);
    }
    let mut options = state.options.clone();
    let set = Vec::from_iter(field("options").split(','));
    options.retain(|name, value| !set.contains(&&*format!("{name}={value}")));
    if !options.is_empty() {
        sql += &format!("ALTER TABLESPACE {quoted} SET ({});", settings(&options));
        changes.insert("options", options);
    }
    if changes.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Tablespace {name} is already present"
        )));
    }
    let preview = format!("Tablespace {name} is set to be altered");
    let done = format!("Tablespace {name} has been altered");
    Ok(object.plan(sql, preview, done, changes))
}

arguments! {
    /// Drops an empty PostgreSQL tablespace.
    ///
    /// ```yaml
    /// slow: postgres_tablespace.absent
    /// ```
    pub struct Absent {
        /// The tablespace.
        name: String,
        login: Login as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, object) = (&state.name, state.login.object(&state.name));
    let exists = find(machine, &object.server, name).map(|found| found.is_some());
    let sql = format!("DROP TABLESPACE {}", identifier(name));
    object.removal("Tablespace", exists, sql)
}
