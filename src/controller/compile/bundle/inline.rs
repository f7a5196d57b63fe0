//! Arguments that stand for settings, pillar, grains or a template, turned into what they stand for.

use super::scope::{Late, Scope};
use crate::declare::Meaning::{self, Command, Content, FromGrains, FromPillar};
use crate::declare::{Call, Parameter, Signature};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::modules::functions;
use crate::render::Session;
use crate::value::{Map, Value};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Fills what is left out from the pillar or the configuration, such as a database's login.
pub fn add_settings(session: &Session, signature: &Signature, arguments: &mut Map) {
    for (name, setting) in signature.settings_for(arguments) {
        arguments.extend(look_up_setting(session, setting).map(|value| (name, value)));
    }
}

/// The settings that a state's guards, slots and `module.run` calls leave to be filled in.
pub fn settings_of(session: &Session, calls: &[(String, Call)]) -> Map {
    let needed = calls.iter().filter_map(|(function, call)| {
        let signature = functions::find(function)?.signature;
        Some(signature.settings_for(&signature.name_all(call)))
    });
    let with_value = |(_, setting)| Some((setting, look_up_setting(session, setting)?));
    needed.flatten().filter_map(with_value).collect()
}

fn look_up_setting(session: &Session, setting: &str) -> Option<Value> {
    let value = session.call("config.option", Call::positional([setting]));
    value.ok().filter(Value::is_truthy)
}

impl Scope {
    fn name_of(&self, meaning: Meaning) -> Option<&'static str> {
        self.signature
            .with_meaning(meaning)
            .next()
            .map(Parameter::name)
    }

    fn given(&self, meaning: Meaning) -> Option<&Value> {
        let given = self.signature.given(meaning, &self.arguments);
        given.filter(|value| !value.is_null())
    }

    /// Whether [`resolve`] has anything to do.
    pub fn has_inline_content(&self) -> bool {
        // A key that is null must fail the state, unless there is other content.
        let has_other = self
            .given(Content)
            .or(self.given(Meaning::SourceUrl))
            .is_some();
        let has_key = |meaning| {
            let key = self.signature.given(meaning, &self.arguments);
            key.is_some_and(|key| !key.is_null() || !has_other)
        };
        let has_text = self.given(Content).or(self.given(Command)).is_some();
        has_key(FromPillar)
            || has_key(FromGrains)
            || (has_text && self.template_language().is_some())
            || self.name_of(Meaning::PillarTypes).is_some()
    }

    fn look_up(&self, session: &Session, from: Meaning, key: &Value) -> Result<Option<Value>> {
        let missing = Value::Bytes(b"\0missing".to_vec());
        let mut call = Call::positional([key, &missing]);
        let delimiter = self.given(Meaning::Delimiter).and_then(Value::as_str);
        call.named.insert("delimiter", delimiter.unwrap_or(":"));
        let function = if from == FromGrains {
            "grains.get"
        } else {
            "pillar.get"
        };
        Ok(Some(session.call(function, call)?).filter(|found| *found != missing))
    }

    fn require(&self, session: &Session, from: Meaning, key: &Value) -> Result<Value> {
        let what = if from == FromGrains {
            "Grain"
        } else {
            "Pillar"
        };
        match self.look_up(session, from, key)? {
            None => refuse(format!("{what} {key} does not exist")),
            Some(Value::Null) => Err(Diagnostic::new(format!("{what} {key} has no value"), "")
                .hint("write `''` there if the file is to be empty".to_owned())),
            Some(value) => Ok(value),
        }
    }

    /// The one argument that gives the content.
    fn only_way(&self) -> Result<(Meaning, &Value)> {
        let ways = [Command, Content, FromPillar, FromGrains];
        let names = |ways: &[Meaning]| {
            let names = Vec::from_iter(ways.iter().filter_map(|way| self.name_of(*way)));
            match &names[..] {
                [first, second, third] => format!("'{first}', '{second}', and '{third}'"),
                names => format!("'{}'", names.join("' and '")),
            }
        };
        let given = Vec::from_iter(
            ways.into_iter()
                .filter_map(|way| Some((way, self.given(way)?))),
        );
        match given[..] {
            [(way, value)] if value.is_truthy() || matches!(way, Command | Content) => {
                Ok((way, value))
            }
            [] | [_] => refuse(format!(
                "{} must name a key, and none is given",
                names(&ways[2..]).replace(" and ", " or ")
            )),
            _ => refuse(format!("Only one of {} is permitted", names(&ways))),
        }
    }

    fn pillar_types(&self, session: &Session) -> Result<Map> {
        let lists = self.signature.with_meaning(Meaning::PillarKeys);
        let lists = lists.filter_map(|parameter| self.arguments.get(parameter.name()));
        let typed = |key: &Value| {
            let value = self.look_up(session, FromPillar, key)?;
            Ok((key.to_string(), value.as_ref().and_then(Value::python_type)))
        };
        lists.flat_map(Value::as_items).map(typed).collect()
    }
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(why, ""))
}

/// The arguments to lay over the state's own, or `None` if they cannot be known ahead.
pub fn resolve(session: &Session, scope: &Scope, late: Option<&Late>) -> Result<Option<Map>> {
    if let Some(name) = scope.name_of(Meaning::PillarTypes) {
        return Ok(Some(map! {name => scope.pillar_types(session)?}));
    }
    let (way, given) = scope.only_way()?;
    let key = scope
        .name_of(Content)
        .or(scope.name_of(Command))
        .unwrap_or_default();
    let (value, author) = match (way, given) {
        (FromPillar | FromGrains, Value::List(keys)) => {
            let parts = keys
                .iter()
                .map(|key| Ok(scope.require(session, way, key)?.to_string()));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            (
                parts.join("\n").into(),
                scope.author_of(session, &parts.into()),
            )
        }
        _ => {
            let value = match way {
                FromPillar | FromGrains => scope.require(session, way, given)?,
                _ => scope.filled(late).remove(key).unwrap_or_default(),
            };
            let author = scope.author_of(session, &value);
            (value, author)
        }
    };
    // A grain is data, whatever the state says of templates.
    let is_template = way != FromGrains && scope.template_language().is_some();
    if !is_template || matches!(value, Value::Map(_) | Value::Bytes(_)) {
        return Ok(Some(map! {key => value}));
    }

    let lines = value.as_items().iter().map(Value::to_string);
    let mut text = String::from_iter(lines.map(|l| if l.ends_with('\n') { l } else { l + "\n" }));
    if way == Command {
        text.pop();
    }
    let name = format!("the `{key}` of a {} state", scope.function);
    let rendered = scope.render(session, &scope.inline(&name, &text, author), None, late)?;
    Ok(rendered.map(|rendered| map! {key => rendered}))
}
