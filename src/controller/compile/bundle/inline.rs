//! Arguments that stand for pillar, grains or a template, turned into what they stand for.

use super::scope::{Late, Scope};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::modules::test::states::PILLAR_CHECKS;
use crate::protocol::PackagedState;
use crate::render::Session;
use crate::value::{Map, Value};

/// A state's argument, and the setting that stands in when it is left out.
const DATABASE_SETTINGS: [(&str, &str, &str); 13] = [
    ("mysql_", "connection_host", "mysql.host"),
    ("mysql_", "connection_user", "mysql.user"),
    ("mysql_", "connection_pass", "mysql.pass"),
    ("mysql_", "connection_port", "mysql.port"),
    ("mysql_", "connection_db", "mysql.db"),
    ("mysql_", "connection_unix_socket", "mysql.unix_socket"),
    ("mysql_", "connection_default_file", "mysql.default_file"),
    ("mysql_", "connection_charset", "mysql.charset"),
    ("postgres_", "db_user", "postgres.user"),
    ("postgres_", "db_host", "postgres.host"),
    ("postgres_", "db_port", "postgres.port"),
    ("postgres_", "db_password", "postgres.pass"),
    ("postgres_", "maintenance_db", "postgres.maintenance_db"),
];

/// Gives a database state the login that the pillar or the configuration holds.
pub fn add_settings(session: &Session, state: &mut PackagedState) {
    let Some(declared) = crate::modules::states::find(&state.full_function()) else {
        return;
    };
    if state.arguments.is_set("connection_default_file") {
        return;
    }
    for (prefix, argument, setting) in DATABASE_SETTINGS {
        if state.module.starts_with(prefix)
            && declared.signature.declares(argument)
            && state.arguments.get(argument).is_none_or(Value::is_null)
            && let Ok(value) = session.call("config.option", Call::positional([setting]))
            && value.is_truthy()
        {
            state.arguments.insert(argument, value);
        }
    }
}

impl Scope {
    fn given(&self, key: &str) -> Option<&Value> {
        self.arguments.get(key).filter(|value| !value.is_null())
    }

    pub fn has_inline_content(&self) -> bool {
        let has_template = self.template_language().is_some();
        match &*self.function {
            "file.managed" => {
                let is_named = |key| self.arguments.contains_key(key);
                match (self.given("contents"), self.given("source")) {
                    (None, None) => is_named("contents_pillar") || is_named("contents_grains"),
                    (contents, _) => {
                        self.given("contents_pillar")
                            .or(self.given("contents_grains"))
                            .is_some()
                            || (contents.is_some() && has_template)
                    }
                }
            }
            "file.serialize" => self.given("dataset_pillar").is_some(),
            "cmd.run" | "cmd.wait" => has_template,
            function => function == "test.check_pillar",
        }
    }

    /// `source` is `pillar` or `grains`.
    fn look_up(&self, session: &Session, source: &str, key: &Value) -> Result<Option<Value>> {
        let missing = Value::Bytes(b"\0missing".to_vec());
        let mut call = Call::positional([key, &missing]);
        let delimiter = self.arguments.get_str("contents_delimiter");
        call.named.insert("delimiter", delimiter.unwrap_or(":"));
        let found = session.call(&format!("{source}.get"), call)?;
        Ok(Some(found).filter(|found| *found != missing))
    }

    fn require(&self, session: &Session, source: &str, key: &Value) -> Result<Value> {
        let what = if source == "pillar" {
            "Pillar"
        } else {
            "Grain"
        };
        match self.look_up(session, source, key)? {
            None => refuse(format!("{what} {key} does not exist")),
            Some(Value::Null) => Err(Diagnostic::new(format!("{what} {key} has no value"), "")
                .hint("write `''` there if the file is to be empty".to_owned())),
            Some(value) => Ok(value),
        }
    }

    /// The content of a `file.managed`, and the argument that gave it.
    fn contents(&self, session: &Session, late: Option<&Late>) -> Result<(&str, Value)> {
        let ways = ["contents", "contents_pillar", "contents_grains"].into_iter();
        let ways = Vec::from_iter(ways.filter_map(|way| Some((way, self.given(way)?))));
        let require = |way: &str, key| self.require(session, &way["contents_".len()..], key);
        match ways[..] {
            [(way @ "contents", _)] => Ok((way, self.filled(late).remove(way).unwrap_or_default())),
            [(way, Value::List(keys))] if !keys.is_empty() => {
                let parts = keys.iter().map(|key| Ok(require(way, key)?.to_string()));
                Ok((way, parts.collect::<Result<Vec<_>>>()?.into()))
            }
            [(way, key)] if key.is_truthy() => Ok((way, require(way, key)?)),
            [] | [_] => refuse("'contents_pillar' and 'contents_grains' need a key, and have none"),
            _ => refuse(
                "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted",
            ),
        }
    }
}

type Result<T> = std::result::Result<T, Diagnostic>;

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(why, ""))
}

/// The arguments to lay over the state's own, or `None` if they cannot be known ahead.
pub fn resolve(session: &Session, scope: &Scope, late: Option<&Late>) -> Result<Option<Map>> {
    let (key, mut value, mut is_template) = match &*scope.function {
        "test.check_pillar" => {
            let lists = PILLAR_CHECKS.iter().filter_map(|check| scope.given(check));
            let mut found = Map::new();
            for key in lists.flat_map(Value::as_items) {
                let value = scope.look_up(session, "pillar", key)?;
                found.insert(key.to_string(), value.as_ref().and_then(Value::python_type));
            }
            return Ok(Some(map! {"found" => found}));
        }
        "file.serialize" => {
            if scope.given("dataset").is_some() {
                return refuse("Only one of 'dataset' and 'dataset_pillar' is permitted");
            }
            let key = scope.given("dataset_pillar").unwrap_or(&Value::Null);
            return Ok(Some(
                map! {"dataset" => scope.require(session, "pillar", key)?},
            ));
        }
        "file.managed" => {
            let (way, contents) = scope.contents(session, late)?;
            // A grain is data, whatever the state says of templates.
            ("contents", contents, way != "contents_grains")
        }
        _ => (
            "name",
            scope.filled(late).remove("name").unwrap_or_default(),
            true,
        ),
    };
    let author = scope.author_of(session, &value);
    let keys = scope
        .given("contents_pillar")
        .or(scope.given("contents_grains"));
    if let (Some(Value::List(_)), Value::List(parts)) = (keys, &value) {
        value = Vec::from_iter(parts.iter().map(Value::to_string))
            .join("\n")
            .into();
    }
    is_template &= scope.template_language().is_some();
    if !is_template || matches!(value, Value::Map(_) | Value::Bytes(_)) {
        return Ok(Some(map! {key => value}));
    }

    let lines = value.as_items().iter().map(Value::to_string);
    let mut text = String::from_iter(lines.map(|l| if l.ends_with('\n') { l } else { l + "\n" }));
    if key == "name" {
        text.pop();
    }
    let name = format!("the `{key}` of a {} state", scope.function);
    let rendered = scope.render(session, &scope.inline(&name, &text, author), None, late)?;
    Ok(rendered.map(|rendered| map! {key => rendered}))
}
