//! `salina run`: what `salt-run` does. None of it contacts a host.

use super::{Exit, Invocation, Stop, reference};
use crate::calls::console::{
    ClearGitLock, ClearPillarCache, Command, Envs, ListJobs, Listing, ShowPillar, Update,
    WhoCanRead,
};
use crate::calls::{self, Caller, Site};
use crate::check;
use crate::config::{self, Config};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::fileserver::git::{Gitfs, Remote};
use crate::jobs::history::PastJob;
use crate::map;
use crate::pillar;
use crate::protocol::Returned;
use crate::protocol::python::{self, Kind};
use crate::render::Facts;
use crate::value::pattern::glob;
use crate::value::{Map, Value};
use crate::visit::{self, Trees, grain_cache};

type Answer<T = Value> = Result<T, Vec<Diagnostic>>;

pub(super) fn run(invocation: &Invocation, name: &str, call: Call) -> Result<Exit, Stop> {
    let misused = |error| Diagnostic::new(format!("cannot run {name}"), error);
    match calls::resolve(name, Caller::Console).map(|found| &found.site) {
        Ok(Site::Explain(_, parse)) => invocation.explain(parse(call).map_err(misused)?),
        _ => Ok(show(invocation, name, call).map(|()| Exit::Success)?),
    }
}

fn show(invocation: &Invocation, name: &str, call: Call) -> Answer<()> {
    let (config, output) = (&invocation.config, invocation.output);
    let refusal = |cause: String| Diagnostic::new(format!("cannot run {name}"), cause);
    let trees = Trees::load(config.clone());
    if let Some(value) = trees
        .as_ref()
        .ok()
        .and_then(|trees| run_plug_in(trees, name, &call))
    {
        output.value(&value?);
        return Ok(());
    }
    let Ok(Site::Console(parse)) = calls::resolve(name, Caller::Console).map(|found| &found.site)
    else {
        let known = calls::signatures(Caller::Console).into_iter();
        let known = Vec::from_iter(known.map(|(name, _)| name)).join(", ");
        let hint = calls::suggest(name, Caller::Console);
        return Err(refusal(format!("`salina run` has {known}"))
            .hint(hint)
            .into());
    };
    match parse(call).map_err(|error| refusal(error.to_string()))? {
        Command::ClearGitLock(asked) => output.value(&clear_git_lock(config, asked)?),
        Command::ClearPillarCache(asked) => output.value(&clear_pillar_cache(config, asked)?),
        Command::DirList(asked) => output.value(&list(config, asked, FileServer::list_folders)?),
        Command::Doc(asked) => output.text(&reference::doc(asked.name, trees.ok())?),
        Command::Envs(asked) => output.value(&envs(config, asked)?),
        Command::FileList(asked) => output.value(&list(config, asked, FileServer::list_files)?),
        Command::ListJobs(asked) => output.value(&list_jobs(config, asked, output.is_table())),
        Command::LookupJid(asked) => output.answers(&PastJob::find(config, &asked.jid)?.answers()),
        Command::ShowPillar(asked) => show_pillar(invocation, asked)?,
        Command::Update(asked) => output.value(&update(config, asked)?),
        Command::UpdateGitPillar(_) => output.value(&fetch_all(&pillar::git_remotes(config)?)?),
        Command::WhoCanRead(asked) => who_can_read(invocation, asked)?,
    }
    Ok(())
}

/// A function of the tree's `_runners`. salina's own come first, since they mend a tree that cannot
/// be read.
fn run_plug_in(trees: &Trees, name: &str, call: &Call) -> Option<Answer> {
    calls::resolve(name, Caller::Console).err()?;
    let plugins = trees.plugins();
    let plug_in = plugins.find(&plugins.usual_view(true), Kind::Runners, name, false)?;
    let (kind, caller) = (Kind::Runners, python::Caller::Job);
    let work = python::Work::Call {
        kind,
        name: name.into(),
        call: call.clone(),
        caller,
    };
    let failed =
        |why: &dyn std::fmt::Display| Diagnostic::new(format!("{name} failed"), why).into();
    Some(match trees.console().run_here(work, &plug_in.shown) {
        Ok(Returned { value, retcode: 0 }) => Ok(value),
        Ok(Returned { value, .. }) => Err(failed(&value)),
        Err(error) => Err(failed(&error)),
    })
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

fn show_pillar(invocation: &Invocation, asked: ShowPillar) -> Answer<()> {
    let (config, id) = (&invocation.config, asked.minion);
    let (trees, roster) = invocation.load()?;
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
    let outside = visit::offline_outside(trees.states);
    let pillar = trees.pillars.compile(facts, &request, outside)?;
    invocation.output.value(&pillar.into());
    Ok(())
}

fn who_can_read(invocation: &Invocation, asked: WhoCanRead) -> Answer<()> {
    let (trees, roster) = invocation.load()?;
    let readers = check::who_can_read(&trees, &roster, &asked.key, asked.expect.as_deref())?;
    invocation.output.value(&readers.hosts.into());
    if readers.faults.is_empty() {
        Ok(())
    } else {
        Err(readers.faults)
    }
}

fn list_jobs(config: &Config, asked: ListJobs, is_table: bool) -> Value {
    let fits = |summary: &Map, field, globs: &[String]| {
        globs.is_empty()
            || globs
                .iter()
                .any(|pattern| glob(pattern, summary.get_str(field).unwrap_or_default()))
    };
    let mut jobs = PastJob::all(config);
    jobs.retain(|job| {
        let summary = job.summary();
        fits(&summary, "Function", &asked.search_function)
            && fits(&summary, "Target", &asked.search_target)
    });
    match is_table {
        true => jobs.iter().map(PastJob::row).collect(),
        false => Map::from_iter(jobs.iter().map(|job| (&job.jid, job.summary()))).into(),
    }
}
