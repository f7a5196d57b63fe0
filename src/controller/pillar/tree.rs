//! The pillar from a tree of SLS files: its top files, includes and merging.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::Environment;
use super::settings::Settings;
use super::trail::Trail;
use crate::declare::FromValue;
use crate::diagnostic::Diagnostic;
use crate::fileserver::SourceFile;
use crate::map;
use crate::matcher::Subject;
use crate::render::{Outline, Session};
use crate::top::{self, Concerns, Item, OPTIONS, Section, Sections, Target, TopFile};
use crate::value::merge::Strategy;
use crate::value::suggest::did_you_mean;
use crate::value::{MAX_DEPTH, Map, Value};

/// The pillar in the files that `session` is served, as far as they compile, and their faults.
pub fn compile(
    session: &Session,
    settings: &Settings,
    environment: &Environment,
    trail: Option<&Trail>,
) -> (Map, Vec<Diagnostic>) {
    let (mut pillar, mut errors) = (Map::new(), Vec::new());
    let tops = top_files(session, settings, environment, &mut errors);
    for (saltenv, section) in own_sections(session, &tops, settings, environment) {
        // The option counts under any target, also one that is for other hosts.
        let for_any_host = LazyCell::new(|| {
            let all = sections(
                tops.iter().map(|it| it.sections.clone()),
                settings,
                environment,
            );
            all.get(&saltenv).map(optional_in).unwrap_or_default()
        });
        let own = optional_in(&section);
        let is_optional = &|sls: &str| own.contains(sls) || for_any_host.contains(sls);
        let wanted = wanted(session, &section, &mut errors);
        let mut reader = Reader {
            session,
            settings,
            saltenv: &saltenv,
            is_optional,
            rendered: HashMap::new(),
            chain: Vec::new(),
            errors: &mut errors,
            trail,
            target: None,
            includers: Vec::new(),
        };
        for (pattern, target) in wanted {
            reader.target = Some(target);
            for sls in session.files().expand_sls(&saltenv, pattern) {
                let data = reader.read(&sls, &Map::new(), &target.shown);
                pillar = settings.merging.apply(pillar, data);
            }
        }
    }
    (pillar, errors)
}

/// The names that `ignore_missing` covers.
fn optional_in(section: &Section) -> HashSet<String> {
    let is_set = |target: &&Arc<Target>| {
        target
            .option("ignore_missing")
            .is_some_and(Value::is_truthy)
    };
    let optional = section.values().filter(is_set);
    optional
        .flat_map(|target| target.names())
        .cloned()
        .collect()
}

/// The names that the top files give the host, as written, by environment.
pub fn show_top(
    session: &Session,
    settings: &Settings,
    environment: &Environment,
) -> Result<Map, Vec<Diagnostic>> {
    let (mut shown, mut errors) = (Map::new(), Vec::new());
    let tops = top_files(session, settings, environment, &mut errors);
    for (saltenv, section) in own_sections(session, &tops, settings, environment) {
        let names = Value::from_iter(wanted(session, &section, &mut errors).into_keys());
        shown.extend(names.is_truthy().then_some((saltenv, names)));
    }
    if errors.is_empty() {
        Ok(shown)
    } else {
        Err(errors)
    }
}

/// The names under the targets that match, each with the target that first asks for it.
fn wanted<'s>(
    session: &Session,
    section: &'s Section,
    errors: &mut Vec<Diagnostic>,
) -> IndexMap<&'s String, &'s Target> {
    let mut wanted = IndexMap::new();
    for target in section.values() {
        let verdict = target.matches(session);
        for name in target.names().filter(|_| verdict == Ok(true)) {
            wanted.entry(name).or_insert(&**target);
        }
        for fault in unknown_option(target).into_iter().chain(verdict.err()) {
            add_once(errors, fault);
        }
    }
    wanted
}

fn add_once(errors: &mut Vec<Diagnostic>, error: Diagnostic) {
    if !errors.contains(&error) {
        errors.push(error);
    }
}

fn top_files(
    session: &Session,
    settings: &Settings,
    environment: &Environment,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Arc<TopFile>> {
    let with_top_files = match &environment.pillarenv {
        Some(only) => IndexSet::from([only.clone()]),
        None if settings.merging.strategy == Strategy::None => [environment.name().into()].into(),
        None => top::environments(session)
            .into_iter()
            .chain([environment.name().into()])
            .collect(),
    };
    let mut files = Vec::new();
    for saltenv in with_top_files {
        let tops = top::load(session, &saltenv, &settings.top_file, &|error| {
            settings.guard(error)
        });
        files.extend(tops.map_err(|error| errors.push(error)).unwrap_or_default());
    }
    files
}

/// The [`sections`] as far as they bear on this host.
fn own_sections(
    session: &Session,
    tops: &[Arc<TopFile>],
    settings: &Settings,
    environment: &Environment,
) -> Sections {
    let concerns = Concerns::of(&session.id(), tops);
    sections(
        tops.iter().map(|top| concerns.within(top)),
        settings,
        environment,
    )
}

/// All top files as one, in the order that their environments are merged.
fn sections(
    tops: impl Iterator<Item = Sections>,
    settings: &Settings,
    environment: &Environment,
) -> Sections {
    let mut sections = Sections::new();
    for (name, section) in tops.flatten() {
        sections.entry(name).or_default().extend(section);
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
    /// Whether `ignore_missing` covers a name.
    is_optional: &'a dyn Fn(&str) -> bool,
    /// The variables that each file was rendered with, and what it gave.
    rendered: HashMap<String, (Map, Own)>,
    /// The files being read, outermost first.
    chain: Vec<String>,
    errors: &'a mut Vec<Diagnostic>,
    trail: Option<&'a Trail<'a>>,
    /// For the trail: the target that led to the file being read.
    target: Option<&'a Target>,
    /// And the includes that did, outermost first: each one's place, and its `key`.
    includers: Vec<(String, Option<String>)>,
}

/// A file's own data, without that of its includes.
#[derive(Clone, Default)]
struct Own {
    data: Map,
    file: String,
    outline: Outline,
    line_of_includes: Option<usize>,
}

struct Include {
    pattern: String,
    /// The `a:b` path to put its data under.
    key: Option<String>,
    defaults: Option<Map>,
}

impl Reader<'_> {
    fn leave_trail(&self, own: &Own) {
        let Some(trail) = self.trail else {
            return;
        };
        let keys = Vec::from_iter(self.includers.iter().filter_map(|(_, key)| key.as_deref()));
        let above = keys.iter().flat_map(|key| key.split(':')).count();
        let nested = (keys.iter().rev()).fold(own.data.clone(), |data, key| nest(data, Some(key)));
        trail.note(&nested, |path| {
            let line = own.outline.line_of(path.get(above..).unwrap_or_default());
            let mut entry = map! {"at" => top::place(&own.file, line)};
            let includers = Value::from_iter(self.includers.iter().rev().map(|(place, _)| place));
            entry.extend(includers.is_truthy().then_some(("included_by", includers)));
            entry.extend(self.target.map(|target| ("top", target.to_value())));
            entry
        });
    }

    /// A file's data with that of its includes. After an error, nothing, so that others are found.
    fn read(&mut self, sls: &str, variables: &Map, wanted_by: &str) -> Map {
        self.chain.push(sls.into());
        let data = self.try_read(sls, variables, wanted_by);
        self.chain.pop();
        data.map_err(|error| add_once(self.errors, error))
            .unwrap_or_default()
    }

    fn try_read(&mut self, sls: &str, variables: &Map, wanted_by: &str) -> Result<Map, Diagnostic> {
        let files = self.session.files();
        let Some(file) = files.find_sls(self.saltenv, sls) else {
            if (self.is_optional)(sls) {
                return Ok(Map::new());
            }
            let headline =
                format!("cannot find the pillar SLS `{sls}`, which {wanted_by} asks for");
            let hint = did_you_mean(sls, files.list_states(self.saltenv).iter());
            return Err(Diagnostic::new(headline, files.describe_roots(self.saltenv)).hint(hint));
        };
        self.rendered
            .insert(sls.into(), (variables.clone(), Own::default()));
        let (own, includes) = self.render(&file, sls, variables)?;
        self.rendered
            .insert(sls.into(), (variables.clone(), own.clone()));

        let is_own_first = self.settings.includes_override_sls;
        if is_own_first {
            self.leave_trail(&own);
        }
        let mut parts = Vec::new();
        // In Salt an include's `defaults` also reach the plain includes after it.
        let mut variables = variables.clone();
        for include in includes {
            variables = include.defaults.clone().unwrap_or(variables);
            for name in self.resolve(&include.pattern, sls, &file) {
                let place = top::place(&own.file, own.line_of_includes);
                self.includers.push((place, include.key.clone()));
                let data = self.include(&name, &include, &variables, &file.shown);
                self.includers.pop();
                parts.extend((!data.is_empty()).then(|| nest(data, include.key.as_deref())));
            }
        }
        if is_own_first {
            parts.insert(0, own.data);
        } else {
            self.leave_trail(&own);
            parts.push(own.data);
        }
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
            Some((earlier, own)) if !has_other_defaults(earlier) => {
                self.leave_trail(own);
                own.data.clone()
            }
            _ => self.read(sls, variables, wanted_by),
        }
    }

    fn render(
        &self,
        file: &SourceFile,
        sls: &str,
        variables: &Map,
    ) -> Result<(Own, Vec<Include>), Diagnostic> {
        let malformed =
            |cause: String| Diagnostic::new(format!("cannot use {}", file.shown), cause);
        if self.chain.len() > MAX_DEPTH {
            return Err(malformed(format!(
                "includes are nested more than {MAX_DEPTH} deep"
            )));
        }
        let rendered = (self.session).render_outlined(file, self.saltenv, sls, variables);
        let (document, outline) = rendered.map_err(|error| self.settings.guard(error))?;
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
        let own = Own {
            data: own,
            file: file.shown.clone(),
            outline,
            line_of_includes: line,
        };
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
