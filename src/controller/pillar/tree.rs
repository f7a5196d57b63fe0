//! The pillar from a tree of SLS files: its top files, includes and merging.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::Environment;
use super::settings::Settings;
use crate::declare::FromValue;
use crate::diagnostic::Diagnostic;
use crate::fileserver::SourceFile;
use crate::map;
use crate::render::Session;
use crate::top::{self, Item, Section, Target};
use crate::value::merge::Strategy;
use crate::value::suggest::did_you_mean;
use crate::value::{MAX_DEPTH, Map, Value};

/// The pillar in the files that `session` is served, as far as they compile, and their faults.
pub fn compile(
    session: &Session,
    settings: &Settings,
    environment: &Environment,
) -> (Map, Vec<Diagnostic>) {
    let (mut pillar, mut errors) = (Map::new(), Vec::new());
    for (saltenv, section) in sections(session, settings, environment, &mut errors) {
        let optional = section.values().filter(|target| {
            target
                .option("ignore_missing")
                .is_some_and(Value::is_truthy)
        });
        let mut reader = Reader {
            session,
            settings,
            saltenv: &saltenv,
            optional: optional.flat_map(Target::names).cloned().collect(),
            rendered: HashMap::new(),
            chain: Vec::new(),
            errors: &mut errors,
        };
        for (pattern, top_file) in reader.wanted(&section) {
            for sls in session.files().expand_sls(&saltenv, pattern) {
                let data = reader.read(&sls, &Map::new(), top_file);
                pillar = settings.merging.apply(pillar, data);
            }
        }
    }
    (pillar, errors)
}

/// All top files as one, in the order that their environments are merged.
fn sections(
    session: &Session,
    settings: &Settings,
    environment: &Environment,
    errors: &mut Vec<Diagnostic>,
) -> IndexMap<String, Section> {
    let with_top_files = match &environment.pillarenv {
        Some(only) => IndexSet::from([only.clone()]),
        None if settings.merging.strategy == Strategy::None => [environment.name().into()].into(),
        None => top::environments(session)
            .into_iter()
            .chain([environment.name().into()])
            .collect(),
    };
    let mut sections = IndexMap::<String, Section>::new();
    for saltenv in with_top_files {
        let tops = top::load(session, &saltenv, &settings.top_file, &|error| {
            settings.guard(error)
        });
        let tops = tops.map_err(|error| errors.push(error)).unwrap_or_default();
        for (name, section) in tops.into_iter().flat_map(|top| top.sections) {
            sections.entry(name).or_default().extend(section);
        }
    }
    sections.retain(|name, _| {
        environment
            .pillarenv
            .as_ref()
            .is_none_or(|only| only == name)
    });
    let rank = |name: &String| settings.env_order.iter().position(|listed| listed == name);
    sections.sort_by_cached_key(|name, _| rank(name).unwrap_or(usize::MAX));
    for section in sections.values_mut() {
        section.sort_by_cached_key(|_, target| {
            target
                .option("order")
                .and_then(|order| i64::from_value(order.clone()).ok())
                .unwrap_or(0)
        });
    }
    sections
}

/// Reads the files of one environment for one host.
struct Reader<'a> {
    session: &'a Session,
    settings: &'a Settings,
    saltenv: &'a str,
    /// The names that `ignore_missing` covers.
    optional: HashSet<String>,
    /// The variables that each file was rendered with, and its own data without its includes'.
    rendered: HashMap<String, (Map, Map)>,
    /// The files being read, outermost first.
    chain: Vec<String>,
    errors: &'a mut Vec<Diagnostic>,
}

struct Include {
    pattern: String,
    /// The `a:b` path to put its data under.
    key: Option<String>,
    defaults: Option<Map>,
}

impl Reader<'_> {
    /// The names under the targets that match, each with the top file that first asks for it.
    fn wanted<'s>(&mut self, section: &'s Section) -> IndexMap<&'s String, &'s str> {
        let mut wanted = IndexMap::new();
        for target in section.values() {
            if let Some(fault) = unknown_option(target) {
                self.fail(fault);
            }
            if target
                .matches(self.session)
                .map_err(|error| self.fail(error))
                == Ok(true)
            {
                for name in target.names() {
                    wanted.entry(name).or_insert(target.shown.as_str());
                }
            }
        }
        wanted
    }

    fn fail(&mut self, error: Diagnostic) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// A file's data with that of its includes. After an error, nothing, so that others are found.
    fn read(&mut self, sls: &str, variables: &Map, wanted_by: &str) -> Map {
        self.chain.push(sls.into());
        let data = self.try_read(sls, variables, wanted_by);
        self.chain.pop();
        data.map_err(|error| self.fail(error)).unwrap_or_default()
    }

    fn try_read(&mut self, sls: &str, variables: &Map, wanted_by: &str) -> Result<Map, Diagnostic> {
        let files = self.session.files();
        let Some(file) = files.find_sls(self.saltenv, sls) else {
            if self.optional.contains(sls) {
                return Ok(Map::new());
            }
            let headline =
                format!("cannot find the pillar SLS `{sls}`, which {wanted_by} asks for");
            let hint = did_you_mean(sls, files.list_states(self.saltenv).iter());
            return Err(Diagnostic::new(headline, files.describe_roots(self.saltenv)).hint(hint));
        };
        self.rendered
            .insert(sls.into(), (variables.clone(), Map::new()));
        let (own, includes) = self.render(&file, sls, variables)?;
        self.rendered
            .insert(sls.into(), (variables.clone(), own.clone()));

        let mut parts = Vec::new();
        // In Salt an include's `defaults` also reach the plain includes after it.
        let mut variables = variables.clone();
        for include in includes {
            variables = include.defaults.clone().unwrap_or(variables);
            for name in self.resolve(&include.pattern, sls, &file) {
                let data = self.include(&name, &include, &variables, &file.shown);
                parts.extend((!data.is_empty()).then(|| nest(data, include.key.as_deref())));
            }
        }
        let place = if self.settings.includes_override_sls {
            0
        } else {
            parts.len()
        };
        parts.insert(place, own);
        let merged = parts
            .into_iter()
            .reduce(|base, over| self.settings.merging.apply(base, over));
        Ok(merged.unwrap_or_default())
    }

    /// A file that has been read already gives only its own data again, which also ends a cycle.
    fn include(&mut self, sls: &str, include: &Include, variables: &Map, wanted_by: &str) -> Map {
        let has_other_defaults = |earlier: &Map| {
            include
                .defaults
                .as_ref()
                .is_some_and(|given| !given.is_empty() && given != earlier)
                && !self.chain.iter().any(|outer| outer == sls)
        };
        match self.rendered.get(sls) {
            Some((earlier, own)) if !has_other_defaults(earlier) => own.clone(),
            _ => self.read(sls, variables, wanted_by),
        }
    }

    fn render(
        &self,
        file: &SourceFile,
        sls: &str,
        variables: &Map,
    ) -> Result<(Map, Vec<Include>), Diagnostic> {
        let malformed =
            |cause: String| Diagnostic::new(format!("cannot use {}", file.shown), cause);
        if self.chain.len() > MAX_DEPTH {
            return Err(malformed(format!(
                "includes are nested more than {MAX_DEPTH} deep"
            )));
        }
        let document = self.session.render_sls(file, self.saltenv, sls, variables);
        let document = document.map_err(|error| self.settings.guard(error))?;
        let mut own = match document.value {
            Value::Map(own) => own,
            empty if !empty.is_truthy() => Map::new(),
            other => {
                return Err(malformed(format!(
                    "it must be a mapping, not {}",
                    other.kind()
                )));
            }
        };
        let includes = match own.remove("include").unwrap_or_default() {
            Value::List(items) => items.into_iter().map(Include::from_value).collect(),
            // A template may have left the list empty.
            Value::Null => Ok(Vec::new()),
            other => Err(format!("must be a list, not {}", other.kind())),
        };
        let line = document.key_lines.get("include").copied();
        let malformed = |problem| malformed(format!("`include` {problem}")).at_line(line);
        Ok((own, includes.map_err(malformed)?))
    }

    /// The SLS names that an include in `file`, whose own name is `sls`, stands for.
    fn resolve(&self, pattern: &str, sls: &str, file: &SourceFile) -> Vec<String> {
        let files = self.session.files();
        let below = pattern.trim_start_matches('.');
        let expand = |pattern: &str| files.expand_sls(self.saltenv, &pattern.replace('/', "."));
        let exists = |names: &[String]| {
            names
                .iter()
                .any(|name| files.find_sls(self.saltenv, name).is_some())
        };
        let dots = pattern.len() - below.len();
        if dots == 0 {
            // Salt goes through these names twice, and that decides which value wins.
            let names = expand(pattern);
            return if pattern.contains('/') {
                names
            } else {
                [names.clone(), names].concat()
            };
        }
        let parts: Vec<_> = sls.split(['.', '/']).collect();
        let is_init = file.path.ends_with("/init.sls") && parts.last() != Some(&"init");
        let kept = (parts.len() + usize::from(is_init)).saturating_sub(dots);
        let relative: Vec<_> = parts.into_iter().take(kept).chain([below]).collect();
        let (relative, from_root) = (expand(&relative.join(".")), expand(below));
        if !exists(&relative) && exists(&from_root) {
            from_root
        } else {
            relative
        }
    }
}

impl FromValue for Include {
    fn from_value(item: Value) -> Result<Self, String> {
        let (name, options) = match item {
            Value::Map(entry) if entry.len() == 1 => entry.into_iter().next().unwrap_or_default(),
            name => (name, Value::Null),
        };
        let pattern = String::from_value(name).map_err(|_| "must list SLS names")?;
        if options.is_null() {
            let (key, defaults) = (None, None);
            return Ok(Self {
                pattern,
                key,
                defaults,
            });
        }
        let about = |what: &str, problem| format!("has `{pattern}`, whose {what} {problem}");
        let mut options = Map::from_value(options).map_err(|problem| about("options", problem))?;
        let mut option = |name| options.remove(name).filter(Value::is_truthy);
        let key = option("key").map(String::from_value).transpose();
        let key = key.map_err(|problem| about("`key`", problem))?;
        let defaults = option("defaults").map_or(Ok(Map::new()), Map::from_value);
        let defaults = Some(defaults.map_err(|problem| about("`defaults`", problem))?);
        if key
            .as_ref()
            .is_some_and(|key| key.split(':').count() > MAX_DEPTH)
        {
            return Err(about("`key`", "has too many parts".into()));
        }
        Ok(Self {
            pattern,
            key,
            defaults,
        })
    }
}

/// A mistyped `match` would leave a grain to be matched against host IDs.
fn unknown_option(target: &Target) -> Option<Diagnostic> {
    const OPTIONS: [&str; 3] = ["match", "order", "ignore_missing"];
    target.items.iter().find_map(|item| match item {
        Item::Option(name, _) if !OPTIONS.contains(&&**name) => {
            let headline = format!(
                "cannot use the target `{}` in {}",
                target.expression, target.shown
            );
            let fault = Diagnostic::new(headline, format!("there is no option `{name}`"));
            Some(fault.hint(did_you_mean(name, OPTIONS)))
        }
        _ => None,
    })
}

fn nest(data: Map, key: Option<&str>) -> Map {
    let parts = key.into_iter().flat_map(|key| key.rsplit(':'));
    parts.fold(data, |inner, part| map! {part => inner})
}
