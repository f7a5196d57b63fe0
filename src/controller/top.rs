//! The form that the pillar's top file and the states' have in common.

use indexmap::{IndexMap, IndexSet};

use crate::declare::FromValue;
use crate::diagnostic::{self, Diagnostic};
use crate::fileserver::SourceFile;
use crate::map;
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::render::{Outline, Session, Stage};
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

/// For a target that asks about a grain which is not known.
pub fn unjudged(target: &str) -> Diagnostic {
    let cause = "what it asks about this host could not be found out";
    Diagnostic::cannot("match", target, cause).of_kind(diagnostic::Kind::NeedsHost)
}

/// A file and a line, as editors take them.
pub fn place(file: &str, line: Option<usize>) -> String {
    line.map_or(file.into(), |line| format!("{file}:{line}"))
}

/// The targets of one environment, by expression.
pub type Section = IndexMap<String, Target>;

#[derive(Clone, Default)]
pub struct TopFile {
    pub sections: IndexMap<String, Section>,
    includes: Vec<String>,
}

#[derive(Clone)]
pub struct Target {
    pub expression: String,
    /// The file that it was written in.
    pub shown: String,
    pub items: Vec<Item>,
    /// That file as it rendered, and the environment under which the target stands.
    place: (Outline, String),
}

#[derive(Clone, PartialEq)]
pub enum Item {
    Sls(String),
    /// Such as `match: grain`.
    Option(String, Value),
}

impl Target {
    pub fn parse(expression: &Value, items: &Value, shown: &str) -> Result<Self, Diagnostic> {
        let malformed = |found: &Value| {
            let cause = format!(
                "`{expression}` must list SLS names, and has {}",
                found.kind()
            );
            Diagnostic::cannot("use", shown, cause)
        };
        if items.as_map().is_some() {
            let hint = "start each line under a target with `- `";
            return Err(malformed(items).hint(hint.to_owned()));
        }
        let mut parsed = Vec::new();
        for item in items.as_items() {
            match item {
                Value::Map(options) => parsed.extend(
                    options
                        .iter()
                        .map(|(name, value)| Item::Option(name.to_string(), value.clone())),
                ),
                Value::Str(name) if !name.is_empty() => parsed.push(Item::Sls(name.clone())),
                Value::Int(_) => parsed.push(Item::Sls(item.to_string())),
                // A template may leave a `-` with no name after it.
                Value::Null => {}
                other => return Err(malformed(other)),
            }
        }
        Ok(Self {
            expression: expression.to_string(),
            shown: shown.into(),
            items: parsed,
            place: Default::default(),
        })
    }

    pub fn line(&self) -> Option<usize> {
        let (outline, environment) = &self.place;
        outline.line_of(&[environment, &self.expression])
    }

    /// For an explanation.
    pub fn to_value(&self) -> Value {
        map! {"target" => &self.expression, "at" => place(&self.shown, self.line())}.into()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.items.iter().filter_map(|item| match item {
            Item::Sls(name) => Some(name),
            Item::Option(..) => None,
        })
    }

    pub fn option(&self, wanted: &str) -> Option<&Value> {
        self.items.iter().rev().find_map(|item| match item {
            Item::Option(name, value) if name == wanted => Some(value),
            _ => None,
        })
    }

    pub fn matches(&self, session: &Session) -> Result<bool, Diagnostic> {
        let target = format!("the target `{}` in {}", self.expression, self.shown);
        let malformed = |fault| Diagnostic::cannot("use", &target, fault);
        let kind = self
            .option("match")
            .map(|name| Kind::named(&name.to_string()));
        let kind = kind.transpose().map_err(malformed)?.unwrap_or_default();
        let (matcher, faults) =
            Matcher::lenient(kind, &self.expression, DELIMITER, session.config());
        let verdict = matcher.judge(session);
        match faults.into_iter().next().map(malformed) {
            None => verdict.ok_or_else(|| unjudged(&target)),
            // A malformed target only warns in the states' top file, where it leaves states out. In
            // the pillar's it is an error, since missing data changes what states do.
            Some(fault) if session.stage() == Stage::States && verdict == Some(false) => {
                log::warn!("{}", fault.note("so it matches no host"));
                Ok(false)
            }
            Some(fault) if session.stage() == Stage::States && matcher.surely_matches(session) => {
                log::warn!("{}", fault.note("this host matches the rest of it"));
                Ok(true)
            }
            Some(fault) => Err(fault),
        }
    }
}

/// An environment's top file and then those that it includes, or none if it has no top file.
/// `guard` sees each error that may quote a file's text.
pub fn load(
    session: &Session,
    saltenv: &str,
    path: &str,
    guard: &dyn Fn(Diagnostic) -> Diagnostic,
) -> Result<Vec<TopFile>, Diagnostic> {
    let read = |file: &SourceFile| {
        let rendered = session.render_outlined(file, saltenv, "", &Map::new());
        let (document, outline) = rendered.map_err(guard)?;
        parse(document.value, &file.shown, &outline)
    };
    let files = session.files();
    let Some(file) = files.find(saltenv, path.trim_start_matches("salt://")) else {
        return Ok(Vec::new());
    };
    let top = read(&file)?;
    let included = top
        .includes
        .iter()
        .flat_map(|pattern| files.expand_sls(saltenv, pattern));
    let included: IndexSet<_> = included.collect();
    let mut tops = vec![top];
    for sls in included {
        match files.find_sls(saltenv, &sls) {
            Some(file) => tops.push(read(&file)?),
            None => {
                let cause = format!("it includes `{sls}`, which is not there");
                let hint = did_you_mean(&sls, files.list_states(saltenv).iter());
                return Err(Diagnostic::cannot("use", &file.shown, cause).hint(hint));
            }
        }
    }
    Ok(tops)
}

/// Every environment's top files, leaving out those that do not render.
pub fn load_all(session: &Session, path: &str) -> Vec<TopFile> {
    let each = |saltenv: String| load(session, &saltenv, path, &|error| error).unwrap_or_default();
    environments(session).into_iter().flat_map(each).collect()
}

fn parse(document: Value, shown: &str, outline: &Outline) -> Result<TopFile, Diagnostic> {
    let malformed = |cause: String| {
        let hint =
            "a top file has environments, their targets, and then lists: `base: {'*': [common]}`";
        Diagnostic::cannot("use", shown, cause).hint(hint.to_owned())
    };
    let mapping = |value: Value, what: &str| match value {
        Value::Null => Ok(Map::new()),
        other => Map::from_value(other).map_err(|problem| malformed(format!("{what} {problem}"))),
    };
    let mut top = TopFile::default();
    for (saltenv, targets) in mapping(document, "it")? {
        if saltenv == *"include" {
            top.includes = targets.as_items().iter().map(Value::to_string).collect();
            continue;
        }
        let mut section = Section::new();
        for (expression, items) in &mapping(targets, &format!("the environment `{saltenv}`"))? {
            let target = Target {
                place: (outline.clone(), saltenv.to_string()),
                ..Target::parse(expression, items, shown)?
            };
            section.insert(expression.to_string(), target);
        }
        top.sections.insert(saltenv.to_string(), section);
    }
    Ok(top)
}

/// The environments whose top files are read when none is asked for: `base` first.
pub fn environments(session: &Session) -> IndexSet<String> {
    std::iter::once("base".into())
        .chain(session.files().environments())
        .collect()
}
