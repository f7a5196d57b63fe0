//! Roles, which is what both users and groups are.

use super::password::{Hashing, Password};
use super::{Server, identifier, is_true, literal};
use crate::arguments;
use crate::system::text::Commas;
use crate::system::{Observe, Result};
use crate::value::Map;

/// Each ability's argument, its SQL keyword, and its column in `pg_roles`.
const ABILITIES: [(&str, &str, &str); 6] = [
    ("createdb", "CREATEDB", "rolcreatedb"),
    ("inherit", "INHERIT", "rolinherit"),
    ("login", "LOGIN", "rolcanlogin"),
    ("createroles", "CREATEROLE", "rolcreaterole"),
    ("replication", "REPLICATION", "rolreplication"),
    ("superuser", "SUPERUSER", "rolsuper"),
];

/// What a role is to have. `None` leaves a thing as it is.
#[derive(Default)]
pub struct Role {
    pub name: String,
    /// In the order of `ABILITIES`.
    pub abilities: [Option<bool>; 6],
    /// Empty text takes the password away.
    pub password: Option<String>,
    pub hashing: Hashing,
    pub valid_until: Option<String>,
    pub connection_limit: Option<i32>,
    pub groups: Vec<String>,
}

arguments! {
    /// The arguments that describe a role.
    pub struct Description {
        /// Whether it may create databases.
        createdb: Option<bool>,
        /// Whether it may create roles.
        createroles: Option<bool>,
        /// Whether it is a superuser.
        superuser: Option<bool>,
        /// Whether it may replicate.
        replication: Option<bool>,
        /// Whether it has the privileges of its groups.
        inherit: Option<bool>,
        /// Whether it may log in. By default a new user may, and a new group may not.
        login: Option<bool>,
        /// How the password is hashed: `md5` or `scram-sha-256`. By default, as the server's
        /// `password_encryption` says. `False` sends it to the server as it is.
        encrypted: Option<Hashing>,
        /// When the password expires.
        valid_until: Option<String>,
        /// Roles to make it a member of. It stays in any others.
        groups: Commas,
    }
}

impl Description {
    pub fn role(&self, name: &str, password: Option<&str>) -> Role {
        Role {
            name: name.into(),
            abilities: [
                self.createdb,
                self.inherit,
                self.login,
                self.createroles,
                self.replication,
                self.superuser,
            ],
            password: password.map(Into::into),
            hashing: self.encrypted.unwrap_or_default(),
            valid_until: self.valid_until.clone().filter(|time| !time.is_empty()),
            connection_limit: None,
            groups: self.groups.0.clone(),
        }
    }
}

pub fn exists(machine: &Observe, server: &Server, name: &str) -> Result<bool> {
    let found = server.find(machine, "SELECT rolname FROM pg_roles", "rolname", name)?;
    Ok(found.is_some())
}

impl Role {
    fn password(&self) -> Option<Password<'_>> {
        let text = self.password.as_deref()?;
        Some(Password {
            role: &self.name,
            text,
            hashing: self.hashing,
        })
    }

    fn abilities(
        &self,
    ) -> impl Iterator<Item = ((&'static str, &'static str, &'static str), bool)> {
        ABILITIES
            .into_iter()
            .zip(self.abilities)
            .filter_map(|(names, wanted)| Some((names, wanted?)))
    }

    /// Where a server stores SCRAM it usually asks for it too, and an MD5 hash cannot answer.
    pub fn follow_server(&mut self, machine: &Observe, server: &Server) -> Result<()> {
        if self.hashing == Hashing::Usual {
            let setting = server.rows(machine, "SHOW password_encryption")?;
            if setting
                .iter()
                .any(|row| row.get_str("password_encryption") == Some("scram-sha-256"))
            {
                self.hashing = Hashing::Scram;
            }
        }
        Ok(())
    }

    /// Drops whatever the role has already. `false` if there is no such role.
    pub fn narrow(
        &mut self,
        machine: &Observe,
        server: &Server,
        refresh_password: bool,
    ) -> Result<bool> {
        let compares_password = self.password.is_some() && !refresh_password;
        // Only a superuser may read `pg_authid`.
        let table = if compares_password {
            "pg_authid"
        } else {
            "pg_roles"
        };
        let expiry = self.valid_until.as_deref().map_or("NULL".into(), literal);
        let select =
            format!("SELECT *, rolvaliduntil = {expiry}::timestamptz AS expires_then FROM {table}");
        let Some(found) = server.find(machine, &select, "rolname", &self.name)? else {
            return Ok(false);
        };
        for (wanted, (_, _, column)) in self.abilities.iter_mut().zip(ABILITIES) {
            wanted.take_if(|wanted| *wanted == is_true(&found, column));
        }
        let stored = found.get_str("rolpassword").unwrap_or_default();
        let is_stored = |password: Password| password.is_stored_as(stored);
        if compares_password && self.password().is_some_and(is_stored) {
            self.password = None;
        }
        self.valid_until
            .take_if(|_| is_true(&found, "expires_then"));
        if !self.groups.is_empty() {
            let query = format!(
                "SELECT pg_get_userbyid(roleid) AS name FROM pg_auth_members WHERE pg_get_userbyid(member) = {}",
                literal(&self.name)
            );
            let joined = server.rows(machine, &query)?;
            self.groups
                .retain(|group| joined.iter().all(|row| row.get_str("name") != Some(group)));
        }
        Ok(true)
    }

    /// What is set, as Salt reports it.
    pub fn describe(&self) -> Map {
        let mut set: Map = self
            .abilities()
            .map(|((argument, ..), wanted)| (argument, wanted))
            .collect();
        set.extend(self.password.as_ref().map(|_| ("password", true)));
        set.extend(self.valid_until.as_ref().map(|time| ("valid_until", time)));
        set.extend((!self.groups.is_empty()).then(|| ("groups", self.groups.clone())));
        set
    }

    /// One transaction. `command` is `CREATE USER`, `CREATE GROUP` or `ALTER ROLE`.
    pub fn sql(&self, command: &str) -> Result<String> {
        let name = identifier(&self.name);
        let mut sql = format!("BEGIN; {command} {name}");
        for ((_, keyword, _), wanted) in self.abilities() {
            sql += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
        }
        match self.password() {
            Some(Password { text: "", .. }) => sql += " PASSWORD NULL",
            Some(password) => sql += &format!(" PASSWORD {}", literal(&password.to_store()?)),
            None => {}
        }
        if let Some(time) = &self.valid_until {
            sql += &format!(" VALID UNTIL {}", literal(time));
        }
        if let Some(limit) = self.connection_limit {
            sql += &format!(" CONNECTION LIMIT {limit}");
        }
        for group in &self.groups {
            sql += &format!("; GRANT {} TO {name}", identifier(group));
        }
        Ok(sql + "; COMMIT")
    }
}
