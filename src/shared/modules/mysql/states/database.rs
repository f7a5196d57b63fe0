//! Databases.

use crate::modules::Plan;
use crate::modules::mysql::{Server, identifier, literal};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse};

/// Its `character_set` and `collate`.
fn find(machine: &Observe, server: &Server, name: &str) -> Result<Option<Map>> {
    let query = format!(
        "SELECT default_character_set_name AS character_set, default_collation_name AS `collate` \
         FROM information_schema.schemata WHERE schema_name = {}",
        literal(name)
    );
    Ok(server.query(machine, &query)?.pop())
}

arguments! {
    /// Creates a MySQL or MariaDB database, or corrects its defaults for text.
    ///
    /// ```yaml
    /// shop:
    ///   mysql_database.present:
    ///     - character_set: utf8mb4
    /// ```
    pub struct Present {
        /// The database.
        name: String,
        /// Its default character set.
        character_set: Option<String>,
        /// Its default collation.
        collate: Option<String>,
        server: Server as Included,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, server) = (state.name.clone(), state.server.clone());
    let wanted = [
        ("character_set", "character set", &state.character_set),
        ("collate", "collate", &state.collate),
    ];
    let wanted = wanted
        .into_iter()
        .filter_map(|(key, words, value)| Some((key, words, given(value)?)));
    let mut definition = format!("DATABASE {}", identifier(&name));
    for (_, words, value) in wanted.clone() {
        definition += &format!(" {words} {}", literal(value));
    }

    let to_create = format!("Database {name} is not present and needs to be created");
    let Some(before) = observed!(find(machine, &server, &name), "{to_create}") else {
        let done = format!("The database {name} has been created");
        let (sql, changes) = (format!("CREATE {definition}"), map! {name => "Present"});
        return Ok(server.plan(sql, to_create, done, changes));
    };
    // Newer servers list `utf8` under its full name.
    let plain = |text: &str| text.to_lowercase().replace("utf8mb3", "utf8");
    let differences = wanted.filter_map(|(key, words, value)| {
        let old = before
            .get_str(key)
            .filter(|old| plain(old) != plain(value))?;
        Some(format!(
            "Database {words} {value} != {old} needs to be updated"
        ))
    });
    let comment = differences.collect::<Vec<_>>().join("\n");
    if comment.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Database {name} is already present"
        )));
    }
    Ok(Plan::change(Outcome::pending(&comment), move |machine| {
        server.execute(machine, &format!("ALTER {definition}"))?;
        let after = find(machine, &server, &name)?.unwrap_or_default();
        let changed = after
            .iter()
            .filter(|(key, now)| before.get(*key) != Some(now));
        let changes =
            changed.map(|(key, now)| (key, map! {"before" => before.get(key), "now" => now}));
        Ok(Outcome::succeeded(comment).with_changes(changes.collect()))
    }))
}

arguments! {
    /// Drops a MySQL or MariaDB database.
    ///
    /// ```yaml
    /// test: mysql_database.absent
    /// ```
    pub struct Absent {
        /// The database.
        name: String,
        server: Server as Included,
    }
    ignores ["host"]
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, server) = (&state.name, state.server.clone());
    if ["mysql", "information_schema"].contains(&name.as_str()) {
        refuse!("Database {name} belongs to the server, and cannot be removed");
    }
    let preview = format!("Database {name} is present and needs to be removed");
    if observed!(find(machine, &server, name), "{preview}").is_none() {
        return Ok(Plan::unchanged(format!(
            "Database {name} is not present, so it cannot be removed"
        )));
    }
    let sql = format!("DROP DATABASE {}", identifier(name));
    let done = format!("Database {name} has been removed");
    Ok(server.plan(sql, preview, done, map! {name => "Absent"}))
}
