//! Tablespaces.

use super::{Login, done, execute, removal};
use crate::arguments;
use crate::modules::Plan;
use crate::modules::postgres::{Server, identifier, literal};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{map, refuse};

fn find(machine: &Observe, server: &Server, name: &str) -> Result<Option<Map>> {
    let query = "SELECT spcname, pg_get_userbyid(spcowner) AS owner, pg_tablespace_location(oid) AS location, \
                 array_to_string(spcoptions, ',') AS options FROM pg_tablespace";
    server.find(machine, query, "spcname", name)
}

fn settings(options: &Map) -> String {
    let each = options.iter().map(|(name, value)| {
        format!(
            "{} = {}",
            identifier(&name.to_string()),
            literal(&value.to_string())
        )
    });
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
    let (
        Present {
            name, directory, ..
        },
        server,
    ) = (&state, state.login.server());
    let (quoted, owner) = (identifier(name), given(&state.owner));
    let preview = format!("Tablespace {name} is set to be created");
    let Some(found) = observed!(find(machine, &server, name), "{preview}") else {
        let owner = owner.map_or(String::new(), |owner| {
            format!(" OWNER {}", identifier(owner))
        });
        let mut sql = format!(
            "CREATE TABLESPACE {quoted}{owner} LOCATION {}",
            literal(directory)
        );
        sql.extend(
            (!state.options.is_empty()).then(|| format!(" WITH ({})", settings(&state.options))),
        );
        let done = done(
            format!("The tablespace {name} has been created"),
            name,
            "Present",
        );
        return Ok(execute(server, sql, Outcome::pending(preview), done));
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
    options.retain(|name, value| {
        !field("options")
            .split(',')
            .any(|set| set == format!("{name}={value}"))
    });
    if !options.is_empty() {
        sql += &format!("ALTER TABLESPACE {quoted} SET ({});", settings(&options));
        changes.extend(map! {"options" => options});
    }
    if changes.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Tablespace {name} is already present"
        )));
    }
    let done = done(format!("Tablespace {name} has been altered"), name, changes);
    Ok(execute(
        server,
        sql,
        Outcome::pending(format!("Tablespace {name} is set to be altered")),
        done,
    ))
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
    let (name, server) = (&state.name, state.login.server());
    let exists = find(machine, &server, name).map(|found| found.is_some());
    removal(
        server,
        "Tablespace",
        name,
        exists,
        format!("DROP TABLESPACE {}", identifier(name)),
    )
}
