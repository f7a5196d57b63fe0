//! The form that the pillar's top file and the states' have in common.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use crate::config::Config;
use crate::declare::FromValue;
use crate::diagnostic::{self, Diagnostic};
use crate::fileserver::SourceFile;
use crate::map;
use crate::matcher::{self, DELIMITER, Kind, Matcher};
use crate::render::{Outline, Reading, Session, Stage};
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

/// Those that both top files take.
pub const OPTIONS: [&str; 3] = ["match", "order", "ignore_missing"];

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
pub type Section = IndexMap<String, Arc<Target>>;

/// By environment.
pub type Sections = IndexMap<String, Section>;

/// One serves all hosts for which the file renders the same.
#[derive(Default)]
pub struct TopFile {
    pub sections: Sections,
    includes: Vec<String>,
    /// The expressions of the targets that bear only on certain IDs, under each of those.
    for_ids: HashMap<String, Vec<String>>,
    /// Those of the others.
    for_any: Vec<String>,
}

/// The expressions that may bear on one host. With a target for each host, that is few of them.
pub struct Concerns<'a>(HashSet<&'a String>);

impl<'a> Concerns<'a> {
    /// `files` are all that will be merged, since a target in one replaces its namesake in another.
    pub fn of(id: &str, files: impl IntoIterator<Item = &'a Arc<TopFile>>) -> Self {
        let of_file = |file: &'a Arc<TopFile>| {
            (file.for_ids.get(id).into_iter().flatten()).chain(&file.for_any)
        };
        Self(files.into_iter().flat_map(of_file).collect())
    }

    /// The file's sections with just these targets. None becomes empty.
    pub fn within(&self, file: &TopFile) -> Sections {
        let narrow = |section: &Section| {
            let mut places =
                Vec::from_iter(self.0.iter().filter_map(|it| section.get_index_of(*it)));
            places.sort_unstable();
            let kept = places.into_iter().filter_map(|at| section.get_index(at));
            kept.map(|(key, target)| (key.clone(), target.clone()))
                .collect()
        };
        (file
            .sections
            .iter()
            .map(|(name, section)| (name.clone(), narrow(section))))
        .collect()
    }
}

#[derive(Clone)]
pub struct Target {
    pub expression: String,
    /// The file that it was written in.
    pub shown: String,
    pub items: Vec<Item>,
    /// That file as it rendered, and the environment under which the target stands.
    place: (Outline, String),
    parsed: OnceLock<Parsed>,
}

/// A target's matcher with what is malformed in it, or why its `match` names none.
type Parsed = Result<(Matcher, Vec<matcher::Error>), matcher::Error>;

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
            parsed: OnceLock::new(),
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

    /// The same target with these items too, bar those that it has.
    pub fn with_items(&self, more: &[Item]) -> Self {
        let more = more.iter().filter(|item| !self.items.contains(item));
        Self {
            items: self.items.iter().chain(more).cloned().collect(),
            parsed: OnceLock::new(),
            ..self.clone()
        }
    }

    /// `None` if its `match` names no matcher.
    pub fn matcher(&self, config: &Config) -> Option<&Matcher> {
        Some(&self.parsed(config).as_ref().ok()?.0)
    }

    fn parsed(&self, config: &Config) -> &Parsed {
        self.parsed.get_or_init(|| {
            let kind = self.option("match").map(|it| Kind::named(&it.to_string()));
            let kind = kind.transpose()?.unwrap_or_default();
            Ok(Matcher::lenient(kind, &self.expression, DELIMITER, config))
        })
    }

    /// The IDs outside which it has no effect, not even an error or a warning.
    fn only_ids(&self, config: &Config) -> Option<Vec<&str>> {
        let (matcher, faults) = self.parsed(config).as_ref().ok()?;
        let mut seen = HashSet::new();
        let is_usual = |item: &Item| match item {
            Item::Sls(_) => true,
            Item::Option(name, _) => OPTIONS.contains(&&**name) && seen.insert(name.clone()),
        };
        (faults.is_empty() && self.items.iter().all(is_usual)).then(|| matcher.only_ids())?
    }

    pub fn matches(&self, session: &Session) -> Result<bool, Diagnostic> {
        let target = format_args!("the target `{}` in {}", self.expression, self.shown);
        let malformed = |fault: &matcher::Error| Diagnostic::cannot("use", target, fault);
        let (matcher, faults) = self.parsed(session.config()).as_ref().map_err(malformed)?;
        let verdict = matcher.judge(session);
        match faults.first().map(malformed) {
            None => verdict.ok_or_else(|| unjudged(&target.to_string())),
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
) -> Result<Vec<Arc<TopFile>>, Diagnostic> {
    let read = |file: &SourceFile| {
        let reading = session
            .read(file, saltenv, "", &Map::new())
            .map_err(guard)?;
        reading.derived(|reading| parse(reading, &file.shown, session.config()).map(Arc::new))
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
pub fn load_all(session: &Session, path: &str) -> Vec<Arc<TopFile>> {
    let each = |saltenv: String| load(session, &saltenv, path, &|error| error).unwrap_or_default();
    environments(session).into_iter().flat_map(each).collect()
}

fn parse(reading: &Reading, shown: &str, config: &Config) -> Result<TopFile, Diagnostic> {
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
    for (saltenv, targets) in mapping(reading.document.value.clone(), "it")? {
        if saltenv == *"include" {
            top.includes = targets.as_items().iter().map(Value::to_string).collect();
            continue;
        }
        let mut section = Section::new();
        for (expression, items) in &mapping(targets, &format!("the environment `{saltenv}`"))? {
            let target = Target {
                place: (reading.outline.clone(), saltenv.to_string()),
                ..Target::parse(expression, items, shown)?
            };
            let expression = expression.to_string();
            // Whether a section is empty bears on merging, so its first target is always kept.
            match target.only_ids(config).filter(|_| !section.is_empty()) {
                Some(ids) => ids.into_iter().for_each(|id| {
                    (top.for_ids.entry(id.into()).or_default()).push(expression.clone());
                }),
                None => top.for_any.push(expression.clone()),
            }
            section.insert(expression, target.into());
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
