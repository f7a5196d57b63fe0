//! Privileges on objects, and membership of groups.

use indexmap::IndexSet;

use super::Login;
use crate::modules::Plan;
use crate::modules::postgres::{Server, identifier, is_true, literal};
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::Commas;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, refuse};

/// One role's privileges on one object, or on all of a kind in a schema.
struct Request<'a> {
    role: &'a str,
    object: &'a str,
    kind: String,
    schema: &'a str,
    /// In capitals.
    privileges: Vec<String>,
    /// How comments name the privileges.
    shown: String,
}

impl<'a> Request<'a> {
    fn new(grant: &'a Grant) -> Result<Self> {
        let (role, object, schema) = (&*grant.name, &*grant.object_name, &*grant.prepend);
        let role = if role == "PUBLIC" { "public" } else { role };
        let (kind, privileges) = (grant.object_type.to_lowercase(), &grant.privileges);
        let allowed = match kind.as_str() {
            "table" => "INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER MAINTAIN",
            "sequence" => "SELECT UPDATE USAGE",
            "schema" => "USAGE CREATE",
            "database" => "CREATE TEMPORARY CONNECT",
            "tablespace" => "CREATE",
            "language" => "USAGE",
            "function" => "EXECUTE",
            "group" if privileges.0.is_empty() => "",
            "group" => refuse!("The privileges option should not be set for object_type group"),
            _ => refuse!("Invalid object_type: {kind} provided"),
        };
        let shown = if kind == "group" {
            object.into()
        } else {
            privileges.0.join(",")
        };
        let privileges = Commas::from(privileges.0.join(",").to_uppercase().as_str()).0;
        let is_allowed =
            |wanted: &String| wanted == "ALL" || allowed.split(' ').any(|known| known == wanted);
        if kind != "group" && (privileges.is_empty() || !privileges.iter().all(is_allowed)) {
            refuse!("Invalid privilege(s): {shown} provided for object {kind}");
        }
        Ok(Self {
            role,
            object,
            kind,
            schema,
            privileges,
            shown,
        })
    }

    fn is_for_all(&self) -> bool {
        ["table", "sequence", "function"].contains(&self.kind.as_str())
            && self.object.eq_ignore_ascii_case("all")
    }

    /// A query for the objects: each one's quoted name, ACL and owner, and `acldefault`'s letter for it.
    fn objects(&self) -> String {
        let (object, schema) = (literal(self.object), literal(self.schema));
        let in_schema = |column: &str, condition: String| {
            let condition = if self.is_for_all() {
                "true".into()
            } else {
                condition
            };
            format!(
                "{column} = (SELECT oid FROM pg_namespace WHERE nspname = {schema}) AND {condition}"
            )
        };
        let relations = |letter: char, kinds: &str| {
            let filter = in_schema("relnamespace", format!("relname = {object}"));
            format!(
                "SELECT oid::regclass::text, relacl, relowner, '{letter}' FROM pg_class WHERE relkind IN ({kinds}) AND {filter}"
            )
        };
        let named = |letter: char, table: &str, prefix: &str, owner: &str| {
            format!(
                "SELECT quote_ident({prefix}name), {prefix}acl, {owner}, '{letter}' FROM {table} WHERE {prefix}name = {object}"
            )
        };
        match self.kind.as_str() {
            "table" => relations('r', "'r', 'p', 'v', 'm', 'f'"),
            "sequence" => relations('s', "'S'"),
            "schema" => named('n', "pg_namespace", "nsp", "nspowner"),
            "database" => named('d', "pg_database", "dat", "datdba"),
            "tablespace" => named('t', "pg_tablespace", "spc", "spcowner"),
            "language" => named('l', "pg_language", "lan", "lanowner"),
            _ => {
                let condition = match self.object.contains('(') {
                    true => {
                        format!("oid = to_regprocedure(quote_ident({schema}) || '.' || {object})")
                    }
                    false => format!("proname = {object}"),
                };
                let filter = in_schema("pronamespace", condition);
                format!(
                    "SELECT oid::regprocedure::text, proacl, proowner, 'f' FROM pg_proc WHERE prokind <> 'p' AND {filter}"
                )
            }
        }
    }

    /// A row for each object and privilege: `object`, and whether it is `held` and `grantable`.
    /// What `ALL` stands for, in this version of the server, is what an owner starts with.
    fn observe(&self, machine: &Observe, server: &Server) -> Result<Vec<Map>> {
        let role = match self.role {
            "public" => "0".into(),
            name => format!(
                "(SELECT oid FROM pg_roles WHERE rolname = {})",
                literal(name)
            ),
        };
        let query = if self.kind == "group" {
            format!(
                "SELECT quote_ident(rolname) AS object, count(member) > 0 AS held, bool_or(admin_option) AS grantable \
                 FROM pg_roles g LEFT JOIN pg_auth_members ON roleid = g.oid AND member = {role} \
                 WHERE rolname = {} GROUP BY rolname",
                literal(self.object)
            )
        } else {
            format!(
                "SELECT object, count(has.grantee) > 0 AS held, bool_or(has.is_grantable OR has.grantee = owner) AS grantable \
                 FROM ({}) AS objects (object, acl, owner, letter) \
                 CROSS JOIN acldefault(letter::\"char\", owner) AS initial \
                 JOIN aclexplode(initial) AS known ON known.grantee = owner \
                 LEFT JOIN aclexplode(coalesce(acl, initial)) AS has \
                 ON has.privilege_type = known.privilege_type AND has.grantee = {role} \
                 WHERE ARRAY['ALL', known.privilege_type] && '{{{}}}' GROUP BY object, known.privilege_type",
                self.objects(),
                self.privileges.join(",")
            )
        };
        server.rows(machine, &query)
    }

    /// What stands between `GRANT` and `TO`, for the objects in these rows.
    fn clause(&self, rows: &[Map]) -> String {
        let objects: IndexSet<_> = rows
            .iter()
            .filter_map(|row| row.get_str("object"))
            .collect();
        let objects = Vec::from_iter(objects).join(", ");
        match self.kind.as_str() {
            "group" => objects,
            kind => format!("{} ON {kind} {objects}", self.privileges.join(", ")),
        }
    }
}

arguments! {
    /// One role's privileges.
    struct Grant {
        /// The role, or `public`.
        name: String,
        /// The object. `ALL` means every table, sequence or function in the schema.
        object_name: String,
        /// `table`, `sequence`, `function`, `schema`, `database`, `tablespace`, `language` or `group`.
        object_type: String,
        /// Such as `SELECT`, or `ALL`. A group takes none.
        privileges: Commas,
        /// The schema of a table, sequence or function.
        prepend: String = "public",
    }
}

pub fn validate_present(state: &Present) -> Result<()> {
    Request::new(&state.grant).map(drop)
}

pub fn validate_absent(state: &Absent) -> Result<()> {
    Request::new(&state.grant).map(drop)
}

arguments! {
    /// Grants a PostgreSQL role privileges on an object, or membership of a group.
    ///
    /// ```yaml
    /// analyst:
    ///   postgres_privileges.present:
    ///     - object_name: orders
    ///     - object_type: table
    ///     - privileges: [SELECT]
    ///     - maintenance_db: shop
    /// ```
    pub struct Present {
        grant: Grant as Included,
        /// Lets the role pass them on.
        grant_option: bool = false,
        login: Login as Included,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let request = Request::new(&state.grant)?;
    let Request {
        role, shown, kind, ..
    } = &request;
    let (grantee, object) = (state.login.object(role), request.object);
    let preview = format!("The privilege(s): {shown} are set to be granted to {role}");
    let mut rows = observed!(request.observe(machine, &grantee.server), "{preview}");
    if rows.is_empty() && !request.is_for_all() {
        let failure = format!(
            "Failed to grant privilege(s): {shown} to {role}: there is no {kind} {object} that has them"
        );
        return Ok(Plan::waiting_for(Outcome::pending(preview), failure));
    }
    rows.retain(|row| !is_true(row, "held") || (state.grant_option && !is_true(row, "grantable")));
    if rows.is_empty() {
        return Ok(Plan::unchanged(
            "The requested privilege(s) are already set",
        ));
    }
    let option = match (state.grant_option, kind.as_str()) {
        (false, _) => "",
        (true, "group") => " WITH ADMIN OPTION",
        (true, _) => " WITH GRANT OPTION",
    };
    let clause = request.clause(&rows);
    let sql = format!("GRANT {clause} TO {}{option}", identifier(role));
    let done = format!("The privilege(s): {shown} have been granted to {role}");
    Ok(grantee.plan(sql, preview, done, "Present"))
}

arguments! {
    /// Revokes a PostgreSQL role's privileges on an object, or its membership of a group.
    ///
    /// ```yaml
    /// public:
    ///   postgres_privileges.absent:
    ///     - object_name: shop
    ///     - object_type: database
    ///     - privileges: [CONNECT]
    /// ```
    pub struct Absent {
        grant: Grant as Included,
        login: Login as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let request = Request::new(&state.grant)?;
    let Request { role, shown, .. } = &request;
    let grantee = state.login.object(role);
    let preview = format!("The privilege(s): {shown} are set to be revoked from {role}");
    let rows = request.observe(machine, &grantee.server);
    let mut rows = observed!(grantee.or_empty(machine, rows), "{preview}");
    rows.retain(|row| is_true(row, "held"));
    if rows.is_empty() {
        return Ok(Plan::unchanged(
            "The requested privilege(s) are not set so cannot be revoked",
        ));
    }
    let sql = format!("REVOKE {} FROM {}", request.clause(&rows), identifier(role));
    let done = format!("The privilege(s): {shown} have been revoked from {role}");
    Ok(grantee.plan(sql, preview, done, "Absent"))
}
