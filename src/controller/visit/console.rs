//! The functions of `salina run` that give a value, which `saltutil.runner` may call too.

use std::fmt::Display;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::{Offline, Run, Trees, grain_cache, greet};
use crate::calls::console::{
    ClearGitLock, ClearPillarCache, Command, Envs, Hosts, Listing, ShowPillar, Update,
};
use crate::calls::{self, Caller, Site};
use crate::config::{self, Config};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::fileserver::git::{Gitfs, Remote};
use crate::matcher::{Kind, Matcher};
use crate::protocol::{Returned, python};
use crate::render::{Facts, Session};
use crate::roster::{Roster, Target};
use crate::value::{Map, Value};
use crate::{map, pillar, pool};

type Answer<T = Value> = Result<T, Vec<Diagnostic>>;

pub fn parse(name: &str, call: Call) -> Result<Command, Diagnostic> {
    let Ok(Site::Console(parse)) = calls::resolve(name, Caller::Console).map(|found| &found.site)
    else {
        let known = calls::signatures(Caller::Console).into_iter();
        let known = Vec::from_iter(known.map(|(name, _)| name)).join(", ");
        let fault = Diagnostic::cannot("run", name, format!("`salina run` has {known}"));
        return Err(fault.hint(calls::suggest(name, Caller::Console)));
    };
    parse(call).map_err(|error| Diagnostic::cannot("run", name, error))
}

/// A function of the tree's `_runners`. salina's own come first, since they mend a tree that cannot
/// be read.
pub fn run_plug_in(session: &Session, name: &str, call: &Call) -> Option<Answer> {
    calls::resolve(name, Caller::Console).err()?;
    let (plugins, kind) = (session.plugins(), python::Kind::Runners);
    let plug_in = plugins.find(&plugins.usual_view(true), kind, name, false)?;
    let work = python::Work::Call {
        kind,
        name: name.into(),
        call: call.clone(),
        caller: python::Caller::Job,
    };
    let failed = |why: &dyn Display| Diagnostic::new(format!("{name} failed"), why).into();
    Some(match session.run_here(work, &plug_in.shown) {
        Ok(Returned { value, retcode: 0 }) => Ok(value),
        Ok(Returned { value, .. }) => Err(failed(&value)),
        Err(error) => Err(failed(&error)),
    })
}

/// Gives back a command that needs more than the settings.
pub fn by_settings(config: &Config, command: Command) -> Result<Answer, Box<Command>> {
    Ok(match command {
        Command::ClearGitLock(asked) => clear_git_lock(config, asked),
        Command::ClearPillarCache(asked) => clear_pillar_cache(config, asked),
        Command::DirList(asked) => list(config, asked, FileServer::list_folders),
        Command::Envs(asked) => envs(config, asked),
        Command::FileList(asked) => list(config, asked, FileServer::list_files),
        Command::Update(asked) => update(config, asked),
        Command::UpdateGitPillar(_) => pillar::git_remotes(config)
            .map_err(Vec::from)
            .and_then(|all| fetch_all(&all)),
        Command::Nothing => Ok(Map::new().into()),
        other => return Err(other.into()),
    })
}

pub(super) fn by_run(run: &Arc<Run>, name: &str, command: Command) -> Answer {
    let answering = |hosts, wanted: &[bool]| -> Answer<Vec<Value>> {
        let targets = matching(run, hosts)?;
        let greet_all = || {
            pool::map_at_once(run.settings.max_procs, &targets, |it| {
                greet(run, it).is_ok()
            })
        };
        let answers = run.gate.aside(greet_all);
        let ids = |wanted| {
            targets
                .iter()
                .zip(&answers)
                .filter(|(_, is_up)| *is_up == wanted)
                .map(|(it, _)| &it.id)
                .collect()
        };
        Ok(wanted.iter().map(ids).collect())
    };
    Ok(
        match by_settings(&run.trees.config, command).map_err(|command| *command) {
            Ok(answer) => answer?,
            Err(Command::ShowPillar(asked)) => show_pillar(&run.trees, &run.roster, asked)?,
            Err(Command::Up(hosts)) => answering(hosts, &[true])?.remove(0),
            Err(Command::Down(hosts)) => answering(hosts, &[false])?.remove(0),
            Err(Command::Status(hosts)) => Map::from_iter(
                ["up", "down"]
                    .into_iter()
                    .zip(answering(hosts, &[true, false])?),
            )
            .into(),
            Err(Command::CachedGrains(hosts)) => {
                let cached = |target: &Target| {
                    Some((
                        target.id.clone(),
                        Offline::new(&run.trees, target).all_grains()?.clone(),
                    ))
                };
                Map::from_iter(matching(run, hosts)?.into_iter().filter_map(cached)).into()
            }
            Err(Command::Sleep(asked)) => {
                let started = Instant::now();
                while started.elapsed() < asked.s_time && !run.is_interrupted() {
                    run.gate.aside(|| thread::sleep(Duration::from_millis(20)));
                }
                true.into()
            }
            Err(_) => {
                return Err(Diagnostic::cannot("run", name, "it is only for `salina run`").into());
            }
        },
    )
}

/// Sorted by ID.
fn matching(run: &Run, Hosts { tgt, tgt_type }: Hosts) -> Result<Vec<&Target>, Diagnostic> {
    let expression = Vec::from_iter(tgt.as_items().iter().map(Value::to_string)).join(",");
    let unusable = |why: &dyn Display| Diagnostic::cannot("use the target", &expression, why);
    let kind = Kind::named(&tgt_type).map_err(|why| unusable(&why))?;
    let matcher =
        Matcher::new(kind, &expression, &run.trees.config).map_err(|why| unusable(&why))?;
    let mut targets = Vec::new();
    for target in run.roster.targets() {
        let unknown = || {
            unusable(&format!(
                "no grains are cached for {}; any run on it caches them",
                target.id
            ))
        };
        targets.extend(
            matcher
                .judge(&Offline::new(&run.trees, target))
                .ok_or_else(unknown)?
                .then_some(target),
        );
    }
    targets.sort_by_key(|target| &target.id);
    Ok(targets)
}

/// The state tree, or the part of it that the named back ends serve.
fn file_server(config: &Config, backends: Option<String>) -> Result<FileServer, Diagnostic> {
    let mut config = config.clone();
    if let Some(names) = backends {
        config
            .opts
            .insert("fileserver_backend", names.split(',').collect::<Value>());
    }
    FileServer::states(&config)
}

fn gitfs_remotes(config: &Config) -> Result<Vec<Remote>, Diagnostic> {
    Ok(Gitfs::all(config)?
        .into_iter()
        .map(|gitfs| gitfs.remote)
        .collect())
}

fn envs(config: &Config, asked: Envs) -> Answer {
    let files = file_server(config, asked.backend)?;
    let mut names = files.environments();
    names.sort();
    files.check("base")?;
    Ok(names.into())
}

fn list(config: &Config, asked: Listing, list: fn(&FileServer, &str) -> Vec<String>) -> Answer {
    let files = file_server(config, asked.backend)?;
    files.check(&asked.saltenv)?;
    if !files.has_environment(&asked.saltenv) {
        let cause = files.describe_roots(&asked.saltenv);
        return Err(Diagnostic::new("cannot list the state tree", cause).into());
    }
    Ok(list(&files, &asked.saltenv).into())
}

fn update(config: &Config, asked: Update) -> Answer {
    let wants_git = asked.backend.is_none_or(|names| names.contains("git"));
    fetch_all(&if wants_git {
        gitfs_remotes(config)?
    } else {
        Vec::new()
    })
}

fn fetch_all(remotes: &[Remote]) -> Answer {
    let errors: Vec<_> = remotes
        .iter()
        .filter_map(|remote| remote.mirror.update().err())
        .collect();
    if errors.is_empty() {
        Ok(true.into())
    } else {
        Err(errors)
    }
}

fn clear_git_lock(config: &Config, asked: ClearGitLock) -> Answer {
    let remotes = match asked.role.as_str() {
        "gitfs" => gitfs_remotes(config)?,
        "git_pillar" => pillar::git_remotes(config)?,
        other => {
            let cause = format!("the role must be gitfs or git_pillar, not `{other}`");
            return Err(Diagnostic::new("cannot run cache.clear_git_lock", cause).into());
        }
    };
    let mut cleared = Vec::new();
    for Remote { mirror, .. } in remotes
        .iter()
        .filter(|remote| remote.mirror.shown().contains(&asked.remote))
    {
        cleared.extend(mirror.clear_locks()?.iter().map(|path| config::shown(path)));
    }
    Ok(match cleared.is_empty() {
        true => "No locks were removed".into(),
        false => map! {"cleared" => cleared}.into(),
    })
}

fn clear_pillar_cache(config: &Config, asked: ClearPillarCache) -> Answer {
    let cleared = pillar::clear_cache_matching(config, &asked.minion);
    cleared.map_err(|error| Diagnostic::new("cannot clear the pillar cache", error))?;
    Ok(true.into())
}

pub fn show_pillar(trees: &Trees, roster: &Roster, asked: ShowPillar) -> Answer {
    let (config, id) = (&trees.config, asked.minion);
    let listed = roster.targets().iter().find(|target| target.id == id);
    let cached = listed.and_then(|target| grain_cache::load(config, target));
    let cached = cached.or_else(|| grain_cache::load_by_id(config, &id));
    let mut grains = cached.unwrap_or_else(|| {
        log::warn!("no grains are cached for {id}; any run on it caches them");
        map! {"fqdn" => &id}
    });
    grains.extend(asked.grains.0);
    grains.insert("id", &id);
    let opts: Map = asked.saltenv.iter().map(|name| ("saltenv", name)).collect();
    let facts = Facts {
        id,
        grains,
        opts,
        ..Facts::default()
    };
    let request = pillar::Request {
        pillarenv: asked.pillarenv,
        ..pillar::Request::offline()
    };
    let outside = super::offline_outside(trees.states.clone());
    Ok(trees.pillars.compile(facts, &request, outside)?.into())
}
