//! What accounts may do.

use super::user::Account;
use crate::modules::Plan;
use crate::modules::mysql::privileges::{GRANT_OPTION, Privileges};
use crate::modules::mysql::{Server, identifier, literal};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

/// `database.table` as `SHOW GRANTS` writes it. In a grant on a whole database, `_` is a wildcard.
fn scope(text: &str, escape: bool) -> Result<String> {
    let Some((database, table)) = text.rsplit_once('.') else {
        refuse!("`database` must be like shop.* or shop.orders, not {text}");
    };
    let database = match escape && table == "*" {
        true => database.replace('_', "\\_"),
        false => database.into(),
    };
    let quoted = |name: &str| match name {
        "*" => name.into(),
        _ if escape => identifier(name),
        _ => identifier(name.trim_matches('`')),
    };
    Ok(format!("{}.{}", quoted(&database), quoted(table)))
}

/// `None` if there is no such account.
fn held(
    machine: &Observe,
    server: &Server,
    account: &Account,
    scope: &str,
) -> Result<Option<Privileges>> {
    if account.find(machine, server)?.is_none() {
        return Ok(None);
    }
    let grants = server.column(machine, &format!("SHOW GRANTS FOR {}", account.quoted()))?;
    Privileges::held(&grants, scope).map(Some)
}

arguments! {
    /// One account's privileges.
    struct Grant {
        /// A label.
        name: String,
        /// The privileges, with commas between them.
        grant: Vec<String>,
        /// What they are on: `*.*`, `shop.*` or `shop.orders`.
        database: String,
        /// The user.
        user: String,
        /// The hosts that it may connect from.
        host: String = "localhost",
        /// Includes the right to pass them on.
        grant_option: bool = false,
        /// `False` keeps `_` in a database's name as a wildcard, and takes backquotes as quotes.
        escape: bool = true,
    }
}

impl Grant {
    fn request(&self) -> Result<(Account<'_>, Privileges, String)> {
        let mut privileges = Privileges::parse(&self.grant.join(","))?;
        privileges
            .0
            .extend(self.grant_option.then(|| GRANT_OPTION.into()));
        let account = Account::new(&self.user, &self.host);
        Ok((account, privileges, scope(&self.database, self.escape)?))
    }

    fn subject(&self) -> String {
        format!("Grant {} on {}", self.grant.join(","), self.database)
    }
}

pub fn validate_present(state: &Present) -> Result<()> {
    state.grant.request().map(drop)
}

pub fn validate_absent(state: &Absent) -> Result<()> {
    state.grant.request().map(drop)
}

arguments! {
    /// Grants privileges to a MySQL or MariaDB account.
    ///
    /// ```yaml
    /// app-on-shop:
    ///   mysql_grants.present:
    ///     - grant: select, insert, update
    ///     - database: shop.*
    ///     - user: app
    /// ```
    pub struct Present {
        grant: Grant as Included,
        /// When something must be granted, first revokes all else that the account has there.
        revoke_first: bool = false,
        /// What its connections must have, set with the grant: `SSL`, `X509`, `SUBJECT`, `ISSUER`, `CIPHER`.
        ssl_option: Value = Value::Null,
        server: Server as Included,
    }
}

/// What follows `REQUIRE`.
fn requirements(ssl_option: &Value) -> Result<Vec<String>> {
    let mut requirements = Vec::new();
    let options = ssl_option
        .as_items()
        .iter()
        .filter_map(Value::as_map)
        .flatten();
    for (key, value) in options.filter(|(_, value)| value.is_truthy()) {
        requirements.push(match key.to_string().to_uppercase().as_str() {
            key @ ("SSL" | "X509") => key.into(),
            key @ ("SUBJECT" | "ISSUER" | "CIPHER") => {
                format!("{key} {}", literal(&value.to_string()))
            }
            _ => refuse!("Invalid SSL option : '{key}'"),
        });
    }
    Ok(requirements)
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let ((account, mut wanted, scope), server) = (state.grant.request()?, &state.server);
    let (subject, quoted) = (state.grant.subject(), account.quoted());
    let requirements = requirements(&state.ssl_option)?;
    let preview = format!("MySQL grant {} is set to be created", state.grant.name);
    let Some(held) = observed!(held(machine, server, &account, &scope), "{preview}") else {
        // Some servers would create the account, without a password.
        let failure = format!("{subject}: there is no user {account}");
        return Ok(Plan::waiting_for(Outcome::pending(preview), failure));
    };
    let is_held = |privilege: &String| privilege == "USAGE" || held.covers(privilege);
    if wanted.0.iter().all(is_held) {
        return Ok(Plan::unchanged(format!(
            "{subject} to {account} is already present"
        )));
    }
    let mut sql = String::from_iter(state.revoke_first.then(|| held.revocation(&scope, &quoted)));
    let option = if wanted.0.remove(GRANT_OPTION) {
        " WITH GRANT OPTION"
    } else {
        ""
    };
    let list = if wanted.0.is_empty() {
        "USAGE".into()
    } else {
        Vec::from_iter(wanted.0).join(", ")
    };
    if !requirements.is_empty() {
        sql += &format!(
            "ALTER USER {quoted} REQUIRE {};",
            requirements.join(" AND ")
        );
    }
    sql += &format!("GRANT {list} ON {scope} TO {quoted}{option}");
    let done = format!("{subject} to {account} has been added");
    let changes = map! {&state.grant.name => "Present"};
    Ok(server.plan(sql, preview, done, changes))
}

arguments! {
    /// Revokes privileges from a MySQL or MariaDB account.
    ///
    /// ```yaml
    /// app-never-drops:
    ///   mysql_grants.absent:
    ///     - grant: drop
    ///     - database: shop.*
    ///     - user: app
    /// ```
    pub struct Absent {
        grant: Grant as Included,
        server: Server as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let ((account, mut unwanted, scope), server) = (state.grant.request()?, &state.server);
    let subject = state.grant.subject();
    let preview = format!("MySQL grant {} is set to be revoked", state.grant.name);
    let held = observed!(held(machine, server, &account, &scope), "{preview}").unwrap_or_default();
    unwanted.0.retain(|privilege| held.would_lose(privilege));
    if unwanted.0.is_empty() {
        return Ok(Plan::unchanged(format!(
            "{subject} to {account} is not present, so it cannot be revoked"
        )));
    }
    let sql = unwanted.revocation(&scope, &account.quoted());
    let done = format!("{subject} for {account} has been revoked");
    let changes = map! {&state.grant.name => "Absent"};
    Ok(server.plan(sql.trim_end_matches(';').into(), preview, done, changes))
}
