//! Arguments that stand for pillar, grains or a template, turned into what they stand for.

use super::scope::{Late, Scope};
use crate::map;
use crate::protocol::PackagedState;
use crate::render::{Session, Text};
use crate::states::test::{PILLAR_CHECKS, python_type};
use crate::value::arguments::Call;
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
    let Some(declared) = crate::states::find(&state.full_function()) else {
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
    pub fn has_inline_content(&self) -> bool {
        let has = |key: &str| {
            self.arguments
                .get(key)
                .is_some_and(|value| !value.is_null())
        };
        let has_template = self.template_language().is_some();
        match &*self.function {
            "file.managed" => {
                has("contents_pillar")
                    || has("contents_grains")
                    || (has("contents") && has_template)
            }
            "file.serialize" => has("dataset_pillar"),
            "cmd.run" | "cmd.wait" => has_template,
            function => function == "test.check_pillar",
        }
    }
}

pub fn ahead(session: &Session, scope: &Scope) -> Option<Result<Map, String>> {
    resolve(session, scope, None).transpose()
}

/// The arguments to lay over the state's own, or `None` if they cannot be known ahead.
pub fn resolve(
    session: &Session,
    scope: &Scope,
    late: Option<&Late>,
) -> Result<Option<Map>, String> {
    let arguments = &scope.arguments;
    let given = |key: &str| arguments.get(key).filter(|value| !value.is_null());
    let delimiter = arguments.get_str("contents_delimiter").unwrap_or(":");
    let look_up = |source: &str, key: &Value| {
        let missing = Value::Bytes(b"\0missing".to_vec());
        let mut call = Call::positional([key, &missing]);
        call.named.insert("delimiter", delimiter);
        let found = session.call(&format!("{source}.get"), call)?;
        Ok::<_, String>(Some(found).filter(|found| *found != missing))
    };
    let require = |source: &str, key: &Value| {
        let what = if source == "pillar" {
            "Pillar"
        } else {
            "Grain"
        };
        look_up(source, key)?.ok_or(format!("{what} {key} does not exist"))
    };

    let (key, value) = match &*scope.function {
        "test.check_pillar" => {
            let lists = PILLAR_CHECKS
                .iter()
                .filter_map(|check| arguments.get(*check));
            let mut found = Map::new();
            for key in lists.flat_map(Value::as_items) {
                found.insert(
                    key.to_string(),
                    look_up("pillar", key)?.as_ref().and_then(python_type),
                );
            }
            return Ok(Some(map! {"found" => found}));
        }
        "file.serialize" => {
            if given("dataset").is_some() {
                return Err("Only one of 'dataset' and 'dataset_pillar' is permitted".into());
            }
            let dataset = require("pillar", given("dataset_pillar").unwrap_or(&Value::Null))?;
            return Ok(Some(map! {"dataset" => dataset}));
        }
        "file.managed" => {
            let ways = ["contents", "contents_pillar", "contents_grains"];
            let ways: Vec<_> = ways
                .iter()
                .filter_map(|way| Some((*way, given(way)?)))
                .collect();
            let contents = match ways[..] {
                [("contents", contents)] => contents.clone(),
                [(way, Value::List(keys))] => {
                    let source = way.trim_start_matches("contents_");
                    let parts = keys.iter().map(|key| Ok(require(source, key)?.to_string()));
                    parts.collect::<Result<Vec<_>, String>>()?.join("\n").into()
                }
                [(way, key)] => require(way.trim_start_matches("contents_"), key)?,
                _ => {
                    return Err(
                        "Only one of 'contents', 'contents_pillar', and 'contents_grains' \
                                is permitted"
                            .into(),
                    );
                }
            };
            // A key that is there and holds nothing makes an empty file, not an unmanaged one.
            (
                "contents",
                if contents.is_null() {
                    "".into()
                } else {
                    contents
                },
            )
        }
        _ => ("name", given("name").cloned().unwrap_or_default()),
    };
    if scope.template_language().is_none() || matches!(value, Value::Map(_) | Value::Bytes(_)) {
        return Ok(Some(map! {key => value}));
    }

    let lines = value.as_items().iter().map(Value::to_string);
    let mut text = String::from_iter(lines.map(|l| if l.ends_with('\n') { l } else { l + "\n" }));
    if key == "name" {
        text.pop();
    }
    let name = format!("the `{key}` of a {} state", scope.function);
    let text = Text::Inline {
        name: &name,
        text: &text,
    };
    let rendered = scope.render(session, text, &scope.environment, None, late);
    Ok(rendered.transpose()?.map(|rendered| map! {key => rendered}))
}
