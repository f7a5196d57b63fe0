//! The states' top files: which SLS files a host gets, from which environments.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::matcher::Subject;
use crate::protocol::python::{Kind, Work};
use crate::render::Session;
use crate::top::{self, Concerns, Item, Sections, Target};
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

/// The top files of each environment that was looked at.
type Tops = IndexMap<String, Vec<Sections>>;
type Matches = IndexMap<String, Vec<String>>;

/// The SLS names for this host in each environment, as written: with repeats and patterns.
pub fn matches(
    session: &Session,
    saltenv: Option<&str>,
    top_file: Option<&str>,
) -> Result<Matches, Vec<Diagnostic>> {
    let (matches, faults) = matches_partly(session, saltenv, top_file)?;
    super::unless_faulty(matches, faults)
}

/// What the sound files and targets give, and the faults of the others.
pub fn matches_partly(
    session: &Session,
    saltenv: Option<&str>,
    top_file: Option<&str>,
) -> Result<(Matches, Vec<Diagnostic>), Vec<Diagnostic>> {
    let (sections, mut errors) = sections(session, saltenv, top_file)?;
    let mut matches = Matches::new();
    for (environment, section) in &sections {
        let each = section
            .values()
            .map(|target| add(&mut matches, session, environment, target));
        errors.extend(each.filter_map(Result::err));
    }
    errors.extend(add_master_tops(session, saltenv, &mut matches).err());
    Ok((matches, errors))
}

/// The targets that give this host any of the `wanted` SLS files.
pub fn targets_giving(
    session: &Session,
    saltenv: Option<&str>,
    wanted: &[&str],
) -> Vec<Arc<Target>> {
    let (sections, _) = sections(session, saltenv, None).unwrap_or_default();
    let mut found = Vec::new();
    for (environment, section) in sections {
        found.extend(section.into_values().filter(|target| {
            let mut given = Matches::new();
            let is_wanted = |(environment, patterns): (&String, &Vec<String>)| {
                let expand = |pattern: &String| session.files().expand_sls(environment, pattern);
                (patterns.iter().flat_map(expand)).any(|name| wanted.contains(&&*name))
            };
            add(&mut given, session, &environment, target).is_ok() && given.iter().any(is_wanted)
        }));
    }
    found
}

/// All top files as one, as far as they bear on this host, and the faults of those that cannot be read.
fn sections(
    session: &Session,
    saltenv: Option<&str>,
    top_file: Option<&str>,
) -> Result<(Sections, Vec<Diagnostic>), Diagnostic> {
    let config = session.config();
    let path = top_file.map_or_else(|| config.setting("state_top"), |path| Ok(path.to_owned()))?;

    let (mut tops, mut errors) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
    for environment in environments(session, saltenv)? {
        match top::load(session, &environment, &path, &|error| error) {
            Ok(files) => tops.extend([(environment, files)]),
            Err(error) => errors.push(error),
        }
    }
    if top_file.is_some() && errors.is_empty() && tops.values().all(Vec::is_empty) {
        let roots = session.files().describe_roots(saltenv.unwrap_or("base"));
        errors.push(Diagnostic::new(
            format!("cannot find the top file {path}"),
            roots,
        ));
    }

    let concerns = Concerns::of(&session.id(), tops.values().flatten());
    let narrow = |files: &[Arc<_>]| files.iter().map(|file| concerns.within(file)).collect();
    let tops = tops
        .iter()
        .map(|(name, files)| (name.clone(), narrow(files)));
    let mut sections = merge(tops.collect(), config)?;
    sections.retain(|name, _| saltenv.is_none_or(|only| only == name));
    Ok((sections, errors))
}

/// Adds what the plug-ins of `master_tops` assign.
fn add_master_tops(
    session: &Session,
    saltenv: Option<&str>,
    matches: &mut Matches,
) -> Result<(), Diagnostic> {
    const SETTING: &str = "master_tops";
    let (config, plugins) = (session.config(), session.plugins());
    for name in config.setting::<Map>(SETTING)?.keys().map(Value::to_string) {
        let Some(plug_in) = plugins.find(
            &session.view(true),
            Kind::Tops,
            &format!("{name}.top"),
            false,
        ) else {
            let cause = format!(
                "no plug-in is called `{name}`, so the host would miss the states that it assigns"
            );
            let hint = format!("if it is Salt's, {}", plugins.install_hint(&name));
            return Err(config.complaint(SETTING, cause).hint(hint));
        };
        let assigned = session
            .run_here(Work::Tops { name }, &plug_in.shown)?
            .value
            .into_mapping();
        let unfit = |kind| {
            config.complaint(
                SETTING,
                format!("{} has to return a mapping, not {kind}", plug_in.shown),
            )
        };
        for (environment, names) in assigned.map_err(unfit)? {
            if saltenv.is_none_or(|only| environment == *only) {
                let own = matches.entry(environment.to_string()).or_default();
                let at = if config.opts.is_set("master_tops_first") {
                    0
                } else {
                    own.len()
                };
                own.splice(at..at, names.as_items().iter().map(Value::to_string));
            }
        }
    }
    Ok(())
}

/// `wanted` without the SLS files that a `whitelist` leaves out.
pub fn only_listed(
    session: &Session,
    mut wanted: Matches,
    whitelist: Option<Vec<String>>,
) -> Matches {
    let Some(whitelist) = whitelist else {
        return wanted;
    };
    for (environment, patterns) in &mut wanted {
        let listed = |pattern: &String| {
            let mut names = session.files().expand_sls(environment, pattern);
            names.retain(|name| whitelist.contains(name) || whitelist.contains(pattern));
            names
        };
        *patterns = patterns.iter().flat_map(listed).collect();
    }
    wanted.retain(|_, names| !names.is_empty());
    wanted
}

fn environments(session: &Session, saltenv: Option<&str>) -> Result<Vec<String>, Diagnostic> {
    let config = session.config();
    if let Some(only) = saltenv
        .map(Into::into)
        .or(config.setting("state_top_saltenv")?)
    {
        return Ok(vec![only]);
    }
    let order: Vec<String> = config.setting("env_order")?;
    Ok(match order.is_empty() {
        true => top::environments(session).into_iter().collect(),
        false => order
            .into_iter()
            .filter(|name| session.files().has_environment(name))
            .collect(),
    })
}

fn merge(tops: Tops, config: &Config) -> Result<Sections, Diagnostic> {
    let name = "top_file_merging_strategy";
    match config.setting::<String>(name)?.as_str() {
        "merge" => Ok(base_first(tops)),
        "same" => Ok(each_its_own(
            &tops,
            &config.setting::<String>("default_top")?,
        )),
        "merge_all" => Ok(all_together(tops)),
        other => {
            let cause = format!("it must be merge, same or merge_all, not `{other}`");
            Err(config.complaint(name, cause))
        }
    }
}

/// `base` speaks for every environment that it names; the others, only for themselves.
fn base_first(mut tops: Tops) -> Sections {
    let mut merged = Sections::new();
    let of_base = tops.shift_remove("base").into_iter().flatten();
    for (name, section) in of_base.flatten() {
        if !section.is_empty() {
            merged.entry(name).or_default().extend(section);
        }
    }
    for (name, files) in tops {
        if let Some(section) = files.iter().find_map(|top| top.get(&name)) {
            merged.entry(name).or_insert_with(|| section.clone());
        }
    }
    merged
}

/// An environment with no top file takes its section from that of `default_top`.
fn each_its_own(tops: &Tops, default_top: &str) -> Sections {
    let section_of = |name: &String, own: &[Sections]| {
        let files = match tops.get(default_top) {
            Some(fallback) if own.iter().all(Sections::is_empty) => fallback,
            _ => own,
        };
        files
            .iter()
            .filter_map(|top| top.get(name).cloned())
            .flatten()
            .collect()
    };
    tops.iter()
        .map(|(name, own)| (name.clone(), section_of(name, own)))
        .collect()
}

/// Every section of every file counts, and a target in several of them gets all their states.
fn all_together(tops: Tops) -> Sections {
    let mut merged = Sections::new();
    for (name, section) in tops.into_values().flatten().flatten() {
        let targets = merged.entry(name).or_default();
        for (expression, target) in section {
            if let Some(earlier) = targets.get_mut(&expression) {
                *earlier = earlier.with_items(&target.items).into();
            } else {
                targets.insert(expression, target);
            }
        }
    }
    merged
}

fn add(
    matches: &mut Matches,
    session: &Session,
    environment: &str,
    target: &Target,
) -> Result<(), Diagnostic> {
    if !target.matches(session)? {
        return Ok(());
    }
    matches.entry(environment.into()).or_default();
    for item in &target.items {
        match item {
            Item::Sls(sls) => matches
                .entry(environment.into())
                .or_default()
                .push(sls.clone()),
            Item::Option(name, _) if name == "match" => {}
            Item::Option(name, Value::Map(narrower)) if name == "subfilter" => {
                for (expression, items) in narrower {
                    let narrower = Target::parse(expression, items, &target.shown)?;
                    add(matches, session, environment, &narrower)?;
                }
            }
            Item::Option(other, sls) if session.files().has_environment(other) => {
                let names = sls.as_items().iter().map(Value::to_string);
                matches.entry(other.clone()).or_default().extend(names);
            }
            // Salt takes these in the pillar's top file, and trees copy them here.
            Item::Option(name, _) if name == "order" || name == "ignore_missing" => {}
            Item::Option(name, _) => {
                let headline = format!(
                    "cannot use the target `{}` in {}",
                    target.expression, target.shown
                );
                let cause = format!("`{name}` is neither an option nor an environment");
                let hint = did_you_mean(name, ["match", "subfilter"]);
                return Err(Diagnostic::new(headline, cause).hint(hint));
            }
        }
    }
    Ok(())
}
